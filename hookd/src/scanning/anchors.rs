//! Marks a memory as possibly outdated when a file or symbol that it names is removed, renamed
//! or materially changed, and takes the mark off when that is as it was again.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use aelf_memory::store::{Action, Change, Reader};
use aelf_memory::text::file_name;
use aelf_memory::{Anchor, Id, Kind, Memory, Scope, Source, Status, pattern};
use aelf_scanner::Shape;
use aelf_scanner::history::History;
use anyhow::Result;

use super::inventory::{File, Inventory};

const ANCHORED: &str = "anchored";

pattern!(
    MENTION = r"(?P<tick>`)?(?P<name>[A-Za-z_.][A-Za-z0-9_./:-]*[A-Za-z0-9_])(?P<sign>\(| (?:function|method|class|struct|enum|trait|type|macro)\b)?"
);

/// The live memories in `reach` that are marked.
pub fn outdated(store: &Reader, reach: &[Scope]) -> Result<Vec<Memory>> {
    let mut found = Vec::new();
    for project in reach.iter().filter_map(|scope| scope.project) {
        for id in store.setting::<Vec<Id>>(&format!("{ANCHORED}/{project}"))?.unwrap_or_default() {
            found.extend(
                store
                    .get(id)?
                    .filter(|memory| memory.status == Status::Live && is_marked(&memory.anchors)),
            );
        }
    }
    Ok(found)
}

fn is_marked(anchors: &[Anchor]) -> bool {
    anchors.iter().any(|anchor| anchor.fate.is_some())
}

/// Where a name is defined, and what it looks like there.
type Place<'a> = (&'a File, Shape);

/// A project as the last scan saw it and as it is now.
pub struct Trees<'a> {
    root: &'a Path,
    before: Names<'a>,
    after: Names<'a>,
    history: Option<&'a History>,
}

struct Names<'a> {
    inventory: &'a Inventory,
    /// Symbols by name, and files by the last part of their path.
    places: OnceCell<HashMap<&'a str, Vec<Place<'a>>>>,
}

fn is_path(name: &str) -> bool {
    name.contains(['/', '.'])
}

fn named_in(file: &File) -> impl Iterator<Item = (&str, Shape)> {
    let symbols = file.symbols.iter().map(|symbol| (symbol.name.as_str(), symbol.shape));
    symbols.chain([(file_name(&file.path), file.shape)])
}

impl<'a> Names<'a> {
    fn find(&self, name: &str) -> Vec<Place<'a>> {
        let places = self.places.get_or_init(|| {
            let mut places: HashMap<&str, Vec<Place>> = HashMap::new();
            for file in self.inventory.files.values() {
                named_in(file)
                    .for_each(|(name, shape)| places.entry(name).or_default().push((file, shape)));
            }
            places
        });
        let found = places.get(file_name(name)).into_iter().flatten().copied();
        found
            .filter(|(file, _)| !name.contains('/') || Path::new(&file.path).ends_with(name))
            .collect()
    }
}

impl<'a> Trees<'a> {
    pub fn new(
        root: &'a Path,
        before: &'a Inventory,
        after: &'a Inventory,
        history: Option<&'a History>,
    ) -> Self {
        let [before, after] =
            [before, after].map(|inventory| Names { inventory, places: OnceCell::new() });
        Self { root, before, after, history }
    }

    /// The names of the files and symbols that are gone or look different.
    pub fn changed_names(&self) -> Vec<&'a str> {
        let mut names = BTreeSet::new();
        for old in self.before.inventory.files_unlike(self.after.inventory) {
            let now: Vec<_> = self
                .after
                .inventory
                .files
                .get(&old.path)
                .into_iter()
                .flat_map(|file| named_in(file))
                .collect();
            names.extend(named_in(old).filter(|named| !now.contains(named)).map(|(name, _)| name));
        }
        names.into_iter().collect()
    }

    /// Reviews the `concerned` memories and those anchored earlier. Tells how many are newly marked.
    pub fn review(
        &self,
        change: &mut Change,
        project: Id,
        mut concerned: Vec<Id>,
    ) -> Result<usize> {
        let key = format!("{ANCHORED}/{project}");
        concerned.extend(change.setting::<Vec<Id>>(&key)?.unwrap_or_default());
        let (mut anchored, mut flagged) = (Vec::new(), 0);
        for id in BTreeSet::from_iter(concerned) {
            // These tell what happened, which stays true.
            let is_record = |memory: &Memory| {
                memory.kind == Kind::Snapshot
                    || memory.kind == Kind::Error && memory.source == Source::Tool
            };
            let Some(memory) = change
                .get(id)?
                .filter(|memory| memory.status == Status::Live && !is_record(memory))
            else {
                continue;
            };
            let anchors = self.anchors_of(&memory);
            flagged += usize::from(is_marked(&anchors) && !is_marked(&memory.anchors));
            anchored.extend((!anchors.is_empty()).then_some(id));
            change.save_derived(&Memory { anchors, ..memory }, Action::Updated)?;
        }
        change.set(&key, &anchored)?;
        Ok(flagged)
    }

    fn anchors_of(&self, memory: &Memory) -> Vec<Anchor> {
        let mut anchors = memory.anchors.clone();
        for name in self.mentions(&memory.text) {
            let places = self.before.find(name);
            let Some(&(file, shape)) =
                places.first().filter(|_| anchors.iter().all(|anchor| anchor.name != name))
            else {
                continue;
            };
            // What was said after the change is about the code as it is now.
            let said_at = memory.confirmed_at.min(memory.at).as_nanosecond();
            let is_about_now =
                self.after.find(name).iter().any(|(file, _)| i128::from(file.modified) < said_at);
            if !is_about_now {
                anchors.push(Anchor {
                    name: name.to_owned(),
                    path: file.path.clone(),
                    shape: serde_json::json!(shape),
                    fate: None,
                });
            }
        }
        anchors.into_iter().filter_map(|anchor| self.followed(anchor)).collect()
    }

    /// What is written like a path or an identifier. A plain word is not taken for a symbol.
    fn mentions<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let mention = |found: regex::Captures<'t>| {
            let whole = found.name("name")?.as_str().trim_start_matches("./");
            if is_path(whole) && !self.before.find(whole).is_empty() {
                return Some(whole);
            }
            let name = whole.rsplit(['.', ':']).next().filter(|_| !whole.contains('/'))?;
            let is_spelled_as_code = name.contains('_')
                || name.get(1..)?.contains(char::is_uppercase) && name.contains(char::is_lowercase);
            let is_marked_as_code =
                found.name("tick").or(found.name("sign")).is_some() || whole.contains("::");
            (is_spelled_as_code || is_marked_as_code).then_some(name)
        };
        MENTION.captures_iter(text).filter_map(mention).collect()
    }

    /// The anchor with what became of its target; `None` if that is as the memory knew it.
    fn followed(&self, anchor: Anchor) -> Option<Anchor> {
        let then: Shape = serde_json::from_value(anchor.shape.clone()).ok()?;
        let places = self.after.find(&anchor.name);
        let fate = match places.as_slice() {
            // A file that git was told to ignore is still there.
            [] if self.root.join(&anchor.path).exists()
                && !self.after.inventory.has(&anchor.path) =>
            {
                return None;
            }
            [] => Some(
                self.new_name(&anchor, then)
                    .map_or("was removed".to_owned(), |name| format!("was renamed to `{name}`")),
            ),
            _ if places.iter().any(|(_, now)| *now == then) => return None,
            [(_, now)] if now.differs_materially(then) => Some("was changed".to_owned()),
            // A small change, to which later ones may add; or one of several of that name.
            _ => None,
        };
        let commit = || self.history?.commit_that_changed(&anchor.path);
        let fate = fate.map(|fate| {
            match anchor.fate.as_ref().filter(|known| known.starts_with(&format!("{fate} in "))) {
                Some(known) => known.clone(),
                None => commit().map_or(fate.clone(), |commit| format!("{fate} in {commit}")),
            }
        });
        Some(Anchor { fate, ..anchor })
    }

    /// The name of something that looks exactly as the anchor's target did, and is new.
    fn new_name(&self, anchor: &Anchor, then: Shape) -> Option<&'a str> {
        let was_said = |name: &str| {
            anchor.fate.as_ref().is_some_and(|fate| fate.contains(&format!("`{name}`")))
        };
        let files = self.after.inventory.files.values().filter(|_| !then.is_blank());
        if is_path(&anchor.name) {
            let mut moved = files.filter(|file| file.shape == then).map(|file| file.path.as_str());
            return moved.find(|path| !self.before.inventory.has(path) || was_said(path));
        }
        let mut renamed = files
            .flat_map(|file| &file.symbols)
            .filter(|symbol| symbol.shape == then)
            .map(|symbol| symbol.name.as_str());
        renamed.find(|name| self.before.find(name).is_empty() || was_said(name))
    }
}
