//! Things that the user has to be told once, and not only in a log.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::record::{Id, Kind, Memory, Scope, Status, short_id};
use crate::store::{Change, Reader};
use crate::text::{clip, hex_hash};

pub(crate) const FOLDER: &str = "notice";
const QUOTED_BYTES: usize = 80;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    /// Where it may be shown; anywhere if it quotes no memory.
    pub scope: Option<Scope>,
    /// The statement that it announces, and is untrue without.
    #[serde(default)]
    about: Option<Id>,
    #[serde(default)]
    key: Option<String>,
}

impl Notice {
    fn key(&self) -> String {
        self.key.clone().unwrap_or_else(|| format!("{FOLDER}/{}", hex_hash(&[&self.text])))
    }
}

pub(crate) fn quoted(memory: &Memory) -> String {
    crate::recall::quoted(&clip(&memory.text, QUOTED_BYTES))
}

impl Reader<'_> {
    pub fn notices(&self, reach: &[Scope]) -> Result<Vec<Notice>> {
        let stands = |one: Memory| one.status != Status::Deleted && one.kind != Kind::Remark;
        let mut notices = Vec::new();
        for notice in self.settings::<Notice>(FOLDER)? {
            let about = notice.about.map(|id| self.get(id)).transpose()?;
            if notice.scope.as_ref().is_none_or(|scope| reach.contains(scope))
                && about.is_none_or(|memory| memory.is_some_and(stands))
            {
                notices.push(notice);
            }
        }
        Ok(notices)
    }
}

impl Change<'_> {
    pub fn notify(&self, text: &str, scope: Option<Scope>) -> Result<()> {
        self.put_notice(text, scope, None)
    }

    pub(crate) fn notify_of(&self, statement: &Memory, text: &str) -> Result<()> {
        self.put_notice(text, Some(statement.scope.clone()), Some(statement.id))
    }

    /// One notice stands for all that a change takes away from what the user said.
    pub(crate) fn notify_of_loss(&self, said: &Memory) -> Result<()> {
        let key = format!("{FOLDER}/{}", self.id);
        let text = format!(
            "The {} has changed or dropped {}. `aelf undo {}` takes that back.",
            self.actor.source(),
            quoted(said),
            short_id(self.id)
        );
        if said.is_evidence() && self.setting::<Notice>(&key)?.is_some() {
            return Ok(());
        }
        let notice = Notice { text, scope: Some(said.scope.clone()), about: None, key: Some(key) };
        self.set(&notice.key(), &notice)
    }

    fn put_notice(&self, text: &str, scope: Option<Scope>, about: Option<Id>) -> Result<()> {
        let notice =
            Notice { text: crate::redact::redact(text).into_owned(), scope, about, key: None };
        self.set(&notice.key(), &notice)
    }

    pub fn dismiss(&self, notice: &Notice) -> Result<()> {
        self.unset(&notice.key())
    }
}
