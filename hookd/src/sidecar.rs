//! The sidecar's shared state, and the threads that work behind its answers.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;
use std::{fs, thread};

use aelf_hook_client::hook::MISSED_SESSION_START;
use aelf_hook_client::{Home, platform};
use aelf_memory::capture::{Activity, ActivityKind};
use aelf_memory::embed::{ModelFiles, ModelState};
use aelf_memory::policy::Actor;
use aelf_memory::recall::{RecallLog, Via};
use aelf_memory::{Engine, Id, Memory, Scope};
use anyhow::Result;
use atomic_write_file::AtomicWriteFile;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::alerts::Alerts;
use crate::backups::{Backups, working_copies};
use crate::catch_up::Reading;
use crate::config::ConfigFile;
use crate::contexts::Contexts;
use crate::counters::{CAPTURED, Counters, FAILED, MISSED, OVERFLOWED};
use crate::event_filter::EventFilter;
use crate::gaps::Gaps;
use crate::projects::{Project, Projects, Site};
use crate::recovery;
use crate::scanning::watching::Watching;
use crate::sharing::Sharing;
use crate::web::Web;
use crate::worker::Worker;
use aelf_memory::redact::redact;
use aelf_memory::store::is_damage;
use aelf_memory::text::clip;

pub struct Sidecar {
    pub itself: Weak<Self>,
    pub home: Home,
    pub engine: Engine,
    pub config: ConfigFile,
    pub projects: Projects,
    pub gaps: Gaps,
    pub contexts: Contexts,
    pub counters: Counters,
    pub reading: Reading,
    /// Learns from what hooks deliver.
    pub capture: Worker,
    pub embedding: Worker,
    /// Transcripts and other long jobs.
    pub upkeep: Worker,
    /// SessionStart hooks that never got through.
    pub briefings_owed: AtomicUsize,
    /// The last job that failed, and why.
    pub last_failure: Mutex<Option<(Timestamp, String)>>,
    outdated_pages: Mutex<HashSet<Id>>,
    pub watching: Watching,
    /// Each is held by the one job of its sort that may run.
    page_turn: Mutex<()>,
    pub scan_turn: Mutex<()>,
    pub dream_turn: Mutex<()>,
    pub backup_turn: Mutex<()>,
    pub alerts: Alerts,
    pub sharing: Sharing,
    pub event_filter: EventFilter,
    pub web: Web,
    /// When the store last passed a whole check.
    pub checked_at: Mutex<Option<Timestamp>>,
    pub started: Instant,
    pub leave: Notify,
}

pub fn model_files(home: &Home) -> ModelFiles {
    ModelFiles { runtime: home.runtime(), model: home.model(), tokenizer: home.tokenizer() }
}

impl Sidecar {
    pub fn start(home: Home) -> Result<Arc<Self>> {
        let config = ConfigFile::new(home.config());
        working_copies(&home).into_iter().for_each(|folder| _ = fs::remove_dir_all(folder));
        let open = || {
            recovery::recover(&home, &config.get())?;
            let engine =
                Engine::open(&home.store(), ModelState::Loading, Box::new(Timestamp::now))?;
            let loaded = engine.read(|store| {
                Ok((Projects::load(store)?, Gaps::load(store, &home)?, Counters::load(store)?))
            })?;
            Ok((engine, loaded))
        };
        let (engine, (projects, gaps, counters)) = match open() {
            Err(cause) if is_damage(&cause) => {
                recovery::note_damage(&home, &cause.root_cause().to_string())
                    .and_then(|()| open())?
            }
            opened => opened?,
        };
        let sidecar = Arc::new_cyclic(|itself| Self {
            itself: itself.clone(),
            sharing: Sharing::default(),
            event_filter: EventFilter::default(),
            web: Web::default(),
            checked_at: Mutex::default(),
            config,
            home,
            engine,
            projects,
            gaps,
            counters,
            contexts: Contexts::default(),
            reading: Reading::default(),
            capture: Worker::default(),
            embedding: Worker::default(),
            upkeep: Worker::default(),
            briefings_owed: AtomicUsize::new(0),
            last_failure: Mutex::default(),
            outdated_pages: Mutex::default(),
            watching: Watching::default(),
            page_turn: Mutex::default(),
            scan_turn: Mutex::default(),
            dream_turn: Mutex::default(),
            backup_turn: Mutex::default(),
            alerts: Alerts::default(),
            started: Instant::now(),
            leave: Notify::new(),
        });
        sidecar.spawn("capture", |sidecar| {
            aelf_memory::compile_patterns();
            sidecar.capture.run(sidecar);
        })?;
        sidecar.spawn("embedding", |sidecar| {
            sidecar.load_model();
            platform::lower_thread_priority();
            sidecar.embedding.run(sidecar);
        })?;
        sidecar.spawn("upkeep", |sidecar| {
            platform::lower_thread_priority();
            sidecar.upkeep.run(sidecar);
        })?;
        sidecar.spawn("sharing", |sidecar| {
            platform::lower_thread_priority();
            sidecar.sharing.worker.run(sidecar);
        })?;
        sidecar.check_store_soon();
        sidecar.collect_misses();
        sidecar.catch_up_soon();
        Ok(sidecar)
    }

    fn spawn(self: &Arc<Self>, name: &str, run: fn(&Self)) -> Result<()> {
        let sidecar = self.clone();
        thread::Builder::new().name(name.to_owned()).spawn(move || run(&sidecar))?;
        Ok(())
    }

    pub fn load_model(&self) {
        self.engine.load_model(&model_files(&self.home));
        // If it never worked, setup has said so.
        if let ModelState::Off(reason) = self.engine.model_state(Default::default())
            && self.engine.has_had_a_model()
        {
            self.alerts.raise(
                "model",
                format!("aelf recalls by keyword only: {reason}. `aelf setup` fetches the model."),
            );
        }
        platform::release_free_memory();
        self.embed_soon();
    }

    pub fn check_store_soon(&self) {
        self.upkeep.ensure("checking the store", |sidecar| sidecar.check_store().map(drop));
    }

    pub fn embed_soon(&self) {
        self.embedding.ensure("embedding", |sidecar| {
            let mut batches = 0;
            // Reading goes first, as keywords make all of it searchable much sooner.
            while !sidecar.reading.is_far_behind() && sidecar.engine.embed_backlog()? {
                batches += 1;
            }
            if batches > 1 {
                platform::release_free_memory();
            }
            Ok(())
        });
    }

    /// Queues work that holds `bytes` of text behind the hooks' earlier events.
    pub fn later(&self, bytes: usize, job: impl FnOnce(&Self) -> Result<()> + Send + 'static) {
        if !self.capture.push("capture", bytes, job) {
            self.count(OVERFLOWED, 1);
            self.catch_up_soon();
        }
    }

    /// Learns from activities, apart from those in a pause or an excluded project. A hook knows
    /// their `scope`; a transcript's follows from when they happened.
    pub fn learn(
        &self,
        site: &Site,
        conversation: &str,
        scope: Option<&Scope>,
        mut activities: Vec<Activity>,
    ) -> Result<()> {
        let known = self.projects.find(site);
        let is_in_gap = |activity: &mut Activity| self.gaps.cover(activity.at, known, site);
        let mut unheard: Vec<Activity> = activities.extract_if(.., is_in_gap).collect();
        // Of a pause, only the turns with a private part stay private after it.
        unheard.retain(|one| {
            !matches!(one.what, ActivityKind::Message(_)) || self.gaps.exclude(one.at, known, site)
        });
        if !unheard.is_empty() {
            self.engine.observe_excluded(conversation, &unheard)?;
        }
        if activities.is_empty() {
            return Ok(());
        }
        let project =
            known.unwrap_or_else(|| self.projects.find_or_create(site, self.engine.now()));
        if scope.is_none() && self.projects.get(project).is_some_and(|one| one.has_no_history()) {
            self.projects.refresh(project, site);
        }
        self.projects.save(&self.engine)?;
        let runs = match scope {
            Some(scope) => vec![(scope.clone(), &activities[..])],
            None => self.by_scope(conversation, project, &activities)?,
        };
        for (scope, activities) in runs {
            let mut keeping = self.config.get().keeping(self.engine.now());
            keeping.resumed = self.gaps.ends(known, site);
            let observed =
                self.engine.observe(&scope, conversation, activities.to_vec(), keeping)?;
            self.count(CAPTURED, observed.handled);
            observed.changed.iter().for_each(|scope| self.after_write(scope));
        }
        // Remarks and exchanges are for later conversations, so they wait until the turn is over.
        if activities.iter().any(|activity| matches!(activity.what, ActivityKind::Stopped { .. })) {
            self.embed_soon();
        }
        Ok(())
    }

    /// Has the vectors and MEMORY.md follow a change to `scope`.
    pub fn after_write(&self, scope: &Scope) {
        self.sharing.hasten();
        self.embed_soon();
        if scope.namespace.is_some() || scope.persona.is_some() {
            return;
        }
        let all = || {
            self.projects
                .all()
                .into_iter()
                .map(|project| project.id)
                .filter(|id| self.memory_md_path(*id).exists())
                .collect()
        };
        let outdated: Vec<Id> = scope.project.map_or_else(all, |id| vec![id]);
        self.outdated_pages.lock().extend(outdated);
        self.upkeep.ensure("writing MEMORY.md", Self::write_outdated_pages);
    }

    pub fn memory_md_path(&self, project: Id) -> PathBuf {
        self.home.dir.join("projects").join(project.to_string()).join("MEMORY.md")
    }

    fn write_outdated_pages(&self) -> Result<()> {
        let outdated = std::mem::take(&mut *self.outdated_pages.lock());
        let projects =
            self.projects.all().into_iter().filter(|project| outdated.contains(&project.id));
        projects.into_iter().try_for_each(|project| self.write_page(&project).map(drop))
    }

    pub fn write_page(&self, project: &Project) -> Result<PathBuf> {
        // One at a time, so that a page from before a purge cannot land after it.
        let _turn = self.page_turn.lock();
        let page = self.engine.memory_md(&Scope::of_project(project.id).reach(), &project.name)?;
        let path = self.memory_md_path(project.id);
        // Not `create_dir_all`, which would bring back a home that was just deleted.
        for folder in path.ancestors().skip(1).take(2).collect::<Vec<_>>().into_iter().rev() {
            let _ = fs::create_dir(folder);
        }
        let mut file = AtomicWriteFile::open(&path)?;
        file.write_all(page.as_bytes())?;
        file.commit()?;
        Ok(path)
    }

    /// Erases memories from the store and from every file that is made from it.
    pub fn purge(&self, actor: Actor, memories: &[Memory]) -> Result<Vec<Id>> {
        let (_turn, purged) = (self.backup_turn.lock(), self.engine.purge(actor, memories)?);
        fs::write(self.unpurged_marker(), "")?;
        // These copies cannot be edited.
        if matches!(actor, Actor::User | Actor::Replay) {
            let _ = fs::remove_dir_all(recovery::set_aside_folder(&self.home));
            let _ = fs::remove_file(self.home.store().with_extension("db.before-upgrade"));
        }
        let paged = self
            .projects
            .all()
            .into_iter()
            .filter(|project| self.memory_md_path(project.id).exists());
        paged.into_iter().try_for_each(|project| self.write_page(&project).map(drop))?;
        self.purge_backups(&purged.versions)?;
        Ok(purged.ids)
    }

    /// There for as long as some backup may still hold what was purged.
    pub fn unpurged_marker(&self) -> PathBuf {
        self.home.dir.join("backups-to-purge")
    }

    /// The caller holds `backup_turn`.
    pub fn purge_backups(&self, versions: &[Memory]) -> Result<()> {
        if self.unpurged_marker().exists() {
            Backups { home: &self.home, config: &self.config.get() }
                .apply_tombstones(&self.engine.read(|store| store.tombstones())?, versions)?;
            fs::remove_file(self.unpurged_marker())?;
        }
        Ok(())
    }

    /// Logs a recall, without its query if that was not to be learned from.
    pub fn log_later(&self, mut log: RecallLog, site: &Site, conversation: Option<String>) {
        if self.gaps.cover(log.at, log.scope.project, site) {
            log.query.clear();
        }
        self.later(0, move |sidecar| {
            if let Some(conversation) = conversation {
                let privacy = sidecar.engine.privacy_of(&conversation)?;
                let is_agents = log.via != Via::Prompt && privacy.covers(log.at);
                log.query = if is_agents { String::new() } else { privacy.mask_prompt(&log.query) };
            }
            sidecar.projects.save(&sidecar.engine)?;
            sidecar.engine.write("", |change| change.log_recall(&log))
        });
    }

    pub fn refresh_project_later(&self, project: Option<Id>, site: Site) {
        self.later(0, move |sidecar| {
            project.inspect(|&id| sidecar.projects.refresh(id, &site));
            sidecar.projects.save(&sidecar.engine)
        });
    }

    pub fn save_context_later(&self, key: String) {
        self.later(0, move |sidecar| {
            let context = sidecar.contexts.peek(&key, &sidecar.engine);
            sidecar.engine.write("", |change| change.set(&key, &context))
        });
    }

    pub fn count(&self, what: &str, amount: usize) {
        self.counters.add(what, amount, self.engine.now());
        if amount > 0 {
            self.upkeep.ensure("saving counters", |sidecar| {
                sidecar.engine.write("", |change| sidecar.counters.save(change))
            });
        }
    }

    /// Takes in the hooks that went unanswered. Their events are in the transcripts.
    pub fn collect_misses(&self) {
        let Ok(misses) = fs::read(self.home.misses()) else { return };
        // Before the file goes, so that a prompt arriving meanwhile finds one or the other.
        let session_starts = misses.iter().filter(|&&miss| miss == MISSED_SESSION_START).count();
        self.briefings_owed.fetch_max(session_starts.min(4), Ordering::Relaxed);
        if fs::remove_file(self.home.misses()).is_ok() {
            self.count(MISSED, misses.len());
            self.catch_up_soon();
        }
    }

    pub fn has_just_missed_a_hook(&self) -> bool {
        self.collect_misses();
        let missed = self.counters.all().remove(MISSED);
        missed.is_some_and(|count| self.engine.now().duration_since(count.last).as_mins() < 10)
    }

    /// Notes a failure that nobody is waiting to hear of.
    pub fn report(&self, doing: &str, cause: &anyhow::Error) {
        let message = format!("{doing} failed: {cause:#}");
        tracing::error!("{message}");
        self.counters.add(FAILED, 1, self.engine.now());
        if is_damage(cause) && doing != "checking the store" {
            self.check_store_soon();
        } else if matches!(doing, "capture" | "answering a hook") {
            self.alerts.raise(
                doing,
                format!(
                    "aelf has a fault: {} `aelf health` tells more.",
                    clip(&redact(&format!("{message}.")), 300)
                ),
            );
        }
        *self.last_failure.lock() = Some((self.engine.now(), message));
    }
}
