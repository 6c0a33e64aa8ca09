//! Learns from transcripts: the past on day one, and later whatever the hooks could not deliver.
//!
//! Each file has a cursor, so reading resumes where it stopped. Capture skips what it has
//! already handled, so reading a part twice does no harm.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{BufReader, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use aelf_agents::transcript::{Bookmark, Origin, Surroundings, read_line};
use aelf_agents::{AGENTS, Agent, agent_named};
use aelf_memory::capture::Activity;
use aelf_memory::text::hex_hash;
use anyhow::{Result, anyhow};
use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use crate::contexts;
use crate::counters::MALFORMED;
use crate::projects::Site;
use crate::sidecar::Sidecar;

pub const CURSORS: &str = "cursor";
pub const WATCHED: &str = "watched";
/// One transaction's worth.
const BATCH_ACTIVITIES: usize = 500;
const BATCH_BYTES: u64 = 8 << 20;

/// A folder of an agent's transcripts that setup was run for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    #[serde(default = "default_agent")]
    pub agent: String,
    pub folder: PathBuf,
    /// If aelf is wired for one project only.
    pub only: Option<PathBuf>,
}

fn default_agent() -> String {
    AGENTS[0].name().to_owned()
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Cursor {
    offset: u64,
    /// The file's size when it was last read to the end.
    size: u64,
    launch_dir: Option<PathBuf>,
    #[serde(flatten)]
    bookmark: Bookmark,
}

#[derive(Default)]
pub struct Reading {
    pub bytes_done: AtomicU64,
    pub bytes_due: AtomicU64,
    /// The files being read. A second reader of one would only repeat the first.
    busy: Mutex<HashSet<PathBuf>>,
    done: Condvar,
}

impl Reading {
    pub fn is_far_behind(&self) -> bool {
        let [done, due] =
            [&self.bytes_done, &self.bytes_due].map(|bytes| bytes.load(Ordering::Relaxed));
        due.saturating_sub(done) > 4 * BATCH_BYTES
    }
}

impl Sidecar {
    pub fn catch_up_soon(&self) {
        self.upkeep.ensure("reading transcripts", Self::catch_up);
    }

    fn catch_up(&self) -> Result<()> {
        let watched: Vec<Watched> =
            self.engine.read(|store| store.setting(WATCHED))?.unwrap_or_default();
        let (mut due, mut launched) = (Vec::new(), BTreeMap::<PathBuf, Vec<PathBuf>>::new());
        let mut has_lost_folders = false;
        for Watched { agent, folder, only } in &watched {
            let Some(agent) = agent_named(Some(agent)) else { continue };
            for (path, file) in transcripts_under(folder, 4) {
                let (cursor, changed) =
                    (self.cursor(&path)?, Timestamp::try_from(file.modified()?)?);
                let is_due =
                    cursor.size != file.len() && !self.gaps.decline_all(agent.name(), changed);
                let folder = cursor
                    .launch_dir
                    .clone()
                    .or_else(|| Some(is_due.then(|| agent.header(&path))??.launch_dir));
                // Another project's is left unread, for when that is set up too.
                let is_inside = |only: &PathBuf| {
                    folder.as_ref().is_some_and(|folder| {
                        folder.starts_with(only)
                            || Site::of(folder, None).main_checkout().starts_with(only)
                    })
                };
                let is_due = is_due && only.as_ref().is_none_or(is_inside);
                if let Some(folder) = folder.filter(|_| agent.parent_transcript(&path).is_none()) {
                    has_lost_folders |= is_due
                        && only.is_none()
                        && !folder.exists()
                        && self.projects.find(&Site::of(&folder, None)).is_none();
                    launched.entry(folder).or_default().push(path.clone());
                }
                if is_due {
                    due.push((changed, file.len().saturating_sub(cursor.offset), path, agent));
                }
            }
        }
        if has_lost_folders {
            self.place_lost_folders(&launched)?;
        }
        due.sort_by(|a, b| (a.0, &a.2).cmp(&(b.0, &b.2)));
        due.dedup_by(|a, b| a.2 == b.2);
        self.reading.bytes_done.store(0, Ordering::Relaxed);
        self.reading
            .bytes_due
            .store(due.iter().map(|(_, bytes, ..)| bytes).sum(), Ordering::Relaxed);
        let due = Mutex::new(due.into_iter());
        let read_while = |goes_on: &dyn Fn() -> bool| {
            while let Some((_, bytes, path, agent)) = goes_on().then(|| due.lock().next()).flatten()
            {
                if let Err(cause) = self.read_transcript(agent, &path) {
                    self.report("reading a transcript", &cause.context(path.display().to_string()));
                }
                self.reading.bytes_done.fetch_add(bytes, Ordering::Relaxed);
            }
        };
        // One parses and classifies while the other writes.
        std::thread::scope(|threads| {
            threads.spawn(|| read_while(&|| self.reading.is_far_behind()));
            read_while(&|| true);
        });
        self.embed_soon();
        aelf_hook_client::platform::release_free_memory();
        Ok(())
    }

    /// Forgets the place in transcripts that their agent has since deleted.
    pub fn drop_orphaned_cursors(&self) -> Result<()> {
        let watched: Vec<Watched> =
            self.engine.read(|store| store.setting(WATCHED))?.unwrap_or_default();
        let existing: HashSet<String> = watched
            .iter()
            .flat_map(|one| transcripts_under(&one.folder, 4))
            .map(|(path, _)| cursor_key(&path))
            .collect();
        // A folder that is away for now must not make all of it new when it is back.
        if watched.is_empty() || watched.iter().any(|one| !one.folder.is_dir()) {
            return Ok(());
        }
        self.engine.write("", |change| {
            change
                .setting_keys(CURSORS)?
                .iter()
                .filter(|key| !existing.contains(*key))
                .try_for_each(|key| change.unset(key))
        })
    }

    fn cursor(&self, path: &Path) -> Result<Cursor> {
        Ok(self.engine.read(|store| store.setting(&cursor_key(path)))?.unwrap_or_default())
    }

    /// Reads what is new in one transcript. One that does not exist has nothing new.
    pub fn read_transcript(&self, agent: &dyn Agent, path: &Path) -> Result<()> {
        let Reading { busy, done, .. } = &self.reading;
        // Only the conversation's own transcript tells whether a subagent's task was private.
        if let Some(main) = agent.parent_transcript(path) {
            self.read_transcript(agent, &main)?;
            done.wait_while(&mut busy.lock(), |busy| busy.contains(&main));
        }
        if !path.is_file() || !busy.lock().insert(path.to_owned()) {
            return Ok(());
        }
        let read = catch_unwind(AssertUnwindSafe(|| self.read_from_cursor(agent, path)));
        busy.lock().remove(path);
        done.notify_all();
        read.unwrap_or_else(|_| Err(anyhow!("a bug in aelf")))
    }

    fn read_from_cursor(&self, agent: &dyn Agent, path: &Path) -> Result<()> {
        let (file, config) = (File::open(path)?, self.config.get());
        let (size, changed) =
            (file.metadata()?.len(), Timestamp::try_from(file.metadata()?.modified()?)?);
        // A file that shrank was written anew.
        let mut cursor = Some(self.cursor(path)?)
            .filter(|cursor| cursor.size.max(cursor.offset) <= size)
            .unwrap_or_default();
        if cursor.size == size {
            return Ok(());
        }
        let mut rows = BufReader::with_capacity(1 << 18, file);
        let mut offset = rows.seek(SeekFrom::Start(cursor.offset))?;
        let mut reader = agent.reader(path, cursor.bookmark.clone());
        let (mut line, mut batch) = (Vec::new(), Batch::default());
        let (mut batch_start, mut attendance) = (offset, None);
        loop {
            let (length, has_ended) = read_line(&mut rows, &mut line)?;
            let mut locate = |origin: Origin| {
                let cwd = origin.cwd.map(PathBuf::from).or(cursor.launch_dir.clone())?;
                let first = cursor.launch_dir.get_or_insert(cwd.clone());
                let launch_dir = Some(first.as_path()).filter(|_| !origin.is_users_choice);
                let conversation = origin.conversation.map_or_else(|| stem(path), String::from);
                // Hooks have seen more of the client than its transcript tells.
                let is_attended = *attendance.get_or_insert_with(|| {
                    let key = contexts::key(&conversation, None);
                    self.contexts.peek(&key, &self.engine).is_attended
                });
                let run = batch.move_to(cwd, launch_dir, conversation);
                Some(Surroundings {
                    root: run.site.root.clone(),
                    checkout: run.checkout.clone(),
                    folder: run.folder.clone(),
                    speaker: config.speaker(is_attended.unwrap_or(origin.is_for_people)),
                    changed,
                    now: self.engine.now(),
                })
            };
            let activities = reader.read(&String::from_utf8_lossy(&line), offset, &mut locate);
            match activities {
                Ok(activities) => batch.extend(activities),
                // A last line without its end is still being written.
                Err(_) => self.count(MALFORMED, usize::from(has_ended)),
            }
            offset += if has_ended { length } else { 0 };
            if !has_ended || batch.len >= BATCH_ACTIVITIES || offset - batch_start >= BATCH_BYTES {
                for Run { site, conversation, mut activities, .. } in batch.take() {
                    activities.retain(|one| !self.gaps.decline(agent.name(), one.at, &site));
                    self.learn(&site, &conversation, None, activities)?;
                }
                cursor.offset = reader.earliest_unanswered().unwrap_or(offset);
                cursor.bookmark = reader.bookmark();
                cursor.size = if has_ended { cursor.offset } else { offset + length };
                self.engine.write("", |change| change.set(&cursor_key(path), &cursor))?;
                batch_start = offset;
            }
            if !has_ended {
                return Ok(());
            }
        }
    }
}

/// Activities of one conversation in one project.
struct Run {
    cwd: PathBuf,
    /// `cwd` as seen from the top of the work tree.
    folder: Option<String>,
    site: Site,
    checkout: String,
    conversation: String,
    activities: Vec<Activity>,
}

#[derive(Default)]
struct Batch {
    runs: Vec<Run>,
    len: usize,
}

impl Batch {
    /// Says where the next activities happen, and gives their run.
    fn move_to(&mut self, cwd: PathBuf, launch_dir: Option<&Path>, conversation: String) -> &Run {
        let last = self.runs.last_mut().filter(|run| run.conversation == conversation);
        if last.as_ref().is_none_or(|run| run.cwd != cwd) {
            let site = Site::of(&cwd, launch_dir);
            let (folder, checkout) = (site.folder_of(&cwd), site.checkout());
            match last.filter(|run| run.site.root == site.root) {
                Some(run) => (run.cwd, run.folder) = (cwd, folder),
                None => {
                    let activities = Vec::new();
                    self.runs.push(Run { cwd, folder, site, checkout, conversation, activities })
                }
            }
        }
        &self.runs[self.runs.len() - 1]
    }

    fn extend(&mut self, activities: Vec<Activity>) {
        if let Some(run) = self.runs.last_mut() {
            self.len += activities.len();
            run.activities.extend(activities);
        }
    }

    fn take(&mut self) -> Vec<Run> {
        std::mem::take(self).runs
    }
}

fn cursor_key(path: &Path) -> String {
    format!("{CURSORS}/{}", hex_hash(&[&path.to_string_lossy()]))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A subagent's is the deepest: `<project>/<session>/subagents/<agent>.jsonl`.
fn transcripts_under(folder: &Path, depth: usize) -> Vec<(PathBuf, fs::Metadata)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        match path.metadata() {
            Ok(file) if file.is_dir() && depth > 1 => {
                found.extend(transcripts_under(&path, depth - 1))
            }
            Ok(file) if file.is_file() && path.extension().is_some_and(|end| end == "jsonl") => {
                found.push((path, file))
            }
            _ => {}
        }
    }
    found
}
