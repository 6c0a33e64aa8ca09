//! Things that the user has to be told once, and not only in a log.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::record::Scope;
use crate::store::{Change, Reader};
use crate::text::hex_hash;

pub(crate) const FOLDER: &str = "notice";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    /// Where it may be shown; anywhere if it quotes no memory.
    pub scope: Option<Scope>,
}

impl Notice {
    fn key(&self) -> String {
        format!("{FOLDER}/{}", hex_hash(&[&self.text]))
    }
}

impl Reader<'_> {
    pub fn notices(&self, reach: &[Scope]) -> Result<Vec<Notice>> {
        let mut notices: Vec<Notice> = self.settings(FOLDER)?;
        notices.retain(|notice| notice.scope.as_ref().is_none_or(|scope| reach.contains(scope)));
        Ok(notices)
    }
}

impl Change<'_> {
    pub fn notify(&self, text: &str, scope: Option<Scope>) -> Result<()> {
        let notice = Notice { text: crate::redact::redact(text).into_owned(), scope };
        self.set(&notice.key(), &notice)
    }

    pub fn dismiss(&self, notice: &Notice) -> Result<()> {
        self.unset(&notice.key())
    }
}
