//! Links each memory to the entities and the code that it calls by name, as it is written.

use anyhow::Result;

use crate::record::{Details, Edge, Id, Kind, Memory, Relation, Scope, Source, Status};
use crate::store::Change;
use crate::text::file_name;
use crate::text::names::{Name, Names};
use crate::{Engine, pattern};

/// A new entity is linked to this many of the latest memories that name it; `auto-link` does all.
const MAX_LINKED_BACK: u32 = 10_000;

pattern!(DEPENDENCIES = r"^(?:Dependencies|(?:Development|Optional) dependencies)[^:]*: (.*)");
pattern!(PACKAGE = r"(?:^|, )([@A-Za-z][\w@./-]*)");

impl Memory {
    /// What other texts call it.
    pub(crate) fn names(&self) -> Vec<Name> {
        match &self.details {
            Some(Details::Entity(entity)) => vec![Name::of(&entity.name)],
            Some(Details::Finding { path, .. }) => {
                if let Some((symbol, what)) =
                    self.text.strip_prefix('`').and_then(|text| text.split_once("` "))
                {
                    let file = what.starts_with("module").then(|| file_name(path));
                    return [Some(symbol), file]
                        .into_iter()
                        .flatten()
                        .filter(|_| self.is_definition())
                        .map(Name::of_code)
                        .collect();
                }
                let listed = DEPENDENCIES.captures(&self.text).and_then(|found| found.get(1));
                let packages =
                    listed.into_iter().flat_map(|listed| PACKAGE.captures_iter(listed.as_str()));
                packages
                    .map(|found| {
                        if found[1].len() > 4 {
                            Name::of(&found[1])
                        } else {
                            Name::of_code(&found[1])
                        }
                    })
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether the names in its text are worth a link. A fact has its own edge.
    fn may_mention(&self) -> bool {
        self.status == Status::Live
            && self.source != Source::Repository
            && self.kind.may_mention()
            && !self.is_evidence()
    }
}

impl Kind {
    fn may_mention(self) -> bool {
        !self.is_bookkeeping()
            && !matches!(
                self,
                Self::Entity | Self::Fact | Self::Finding | Self::Snapshot | Self::Skill
            )
    }
}

impl Engine {
    pub(crate) fn link_worded(&self, change: &mut Change) -> Result<()> {
        for (scope, worded) in std::mem::take(&mut change.worded) {
            for (id, _) in worded.iter().filter(|(_, kind)| *kind == Kind::Entity) {
                change.link_back(*id)?;
            }
            let ids: Vec<Id> = worded
                .into_iter()
                .filter(|(_, kind)| kind.may_mention())
                .map(|(id, _)| id)
                .collect();
            if !ids.is_empty() {
                let texts = ids.iter().filter_map(|id| change.get(*id).transpose());
                let texts =
                    texts.filter(|memory| memory.as_ref().map_or(true, Memory::may_mention));
                let named = self.named_in(
                    &scope.reach(),
                    texts.map(|memory| memory.map(|one| (one.id, one.text))),
                )?;
                change.put_mentions(named)?;
            }
        }
        Ok(())
    }

    /// Links all memories of `scopes` anew, and tells how many links that added.
    pub fn auto_link(&self, scopes: &[Scope]) -> Result<usize> {
        let mut named = Vec::new();
        for scope in scopes {
            let mut texts = Vec::new();
            self.read(|store| {
                store.each_memory(Some(scope), |memory| {
                    texts.extend(memory.may_mention().then(|| Ok((memory.id, memory.text))));
                    Ok(())
                })
            })?;
            named.extend(self.named_in(&scope.reach(), texts.into_iter())?);
        }
        self.write("linked", |change| change.put_mentions(named))
    }

    /// The entity of this name, or else the code that the scanner knows by it.
    pub fn node(&self, reach: &[Scope], name: &str) -> Result<Option<Memory>> {
        if let Some(entity) = self.read(|store| store.entity(reach, name))? {
            return Ok(Some(entity));
        }
        let named = self.named_in(reach, std::iter::once(Ok(((), format!("`{name}`")))))?;
        let is_it = |found: &Memory| {
            found.kind == Kind::Finding
                && found
                    .names()
                    .iter()
                    .any(|one| [Name::of(name), Name::of_code(name)].contains(one))
        };
        for id in named.into_iter().flat_map(|((), ids)| ids) {
            if let Some(code) = self.read(|store| store.get(id))?.filter(is_it) {
                return Ok(Some(code));
            }
        }
        Ok(None)
    }
}

impl Change<'_> {
    fn put_mentions(&mut self, named: Vec<(Id, Vec<Id>)>) -> Result<usize> {
        let mut added = 0;
        for (memory, targets) in named {
            for target in targets {
                added +=
                    usize::from(self.put_edge(&Edge::new(memory, Relation::Mentions, target))?);
            }
        }
        Ok(added)
    }

    fn link_back(&mut self, id: Id) -> Result<()> {
        let Some(memory) = self.get(id)? else { return Ok(()) };
        let Some(entity) = memory.entity() else { return Ok(()) };
        let mut names = Names::default();
        names.insert(&Name::of(&entity.name), id);
        let mut holders = self.holding_words(&entity.name, MAX_LINKED_BACK)?;
        holders
            .retain(|holder| holder.may_mention() && holder.scope.reach().contains(&memory.scope));
        self.put_mentions(
            holders.iter().map(|holder| (holder.id, names.found_in(&holder.text))).collect(),
        )
        .map(drop)
    }
}
