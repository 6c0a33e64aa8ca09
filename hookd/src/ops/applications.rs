//! Memory before and after each call that an application makes to its model.

use aelf_memory::kinds::exchange::BLOCKS;
use aelf_memory::policy::Actor;
use aelf_memory::recall::RecallLog;
use aelf_memory::redact::redact;
use aelf_memory::text::{hex_hash, tail};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen};

impl Caller<'_> {
    pub(super) fn application_context(
        &self,
        said: &str,
        earlier: &[String],
        given: &str,
    ) -> Result<(String, RecallLog)> {
        let (text, log) = self.engine.context_for(
            &self.hook_reach()?,
            said,
            earlier,
            given,
            self.sidecar.config.get().budget_tokens,
        )?;
        Ok((text.unwrap_or_default(), log))
    }
}

/// Of all that a conversation kept by the provider has been given.
const CHAIN_BYTES: usize = 64_000;

/// What was added to a message.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Added {
    pub block: String,
    /// As a part of its own, and not at the end of the text.
    pub is_part: bool,
}

impl Caller<'_> {
    fn block_key(&self, mark: &str) -> String {
        format!("{BLOCKS}/{}", hex_hash(&[&self.base.key(), mark]))
    }
}

/// The proxy asks what to add to a call.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct BeforeCall {
    /// The last message, if it is the user's.
    pub said: Option<String>,
    pub earlier: Vec<String>,
    /// For each message that has been answered, what its block may be kept under, the surest first.
    #[arg(skip)]
    pub answered: Vec<Vec<String>>,
    /// The mark of what the provider holds of the conversation.
    pub continues: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Blocks {
    /// One for each that has been answered.
    pub earlier: Vec<Added>,
    pub new: String,
    /// All that the model will have been given, with the new one.
    pub chain: String,
    /// Whether what the call goes on from is known here.
    pub is_continued: bool,
}

impl Operation for BeforeCall {
    type Output = Blocks;
    const IS_JSON: bool = true;

    fn run(&self, caller: &Caller) -> Result<Blocks> {
        let (earlier, held) = caller.engine.read(|store| {
            let find = |marks: &[String]| {
                let found = marks
                    .iter()
                    .find_map(|mark| store.setting::<Added>(&caller.block_key(mark)).transpose());
                found.transpose()
            };
            let earlier = self
                .answered
                .iter()
                .map(|marks| Ok(find(marks)?.unwrap_or_default()))
                .collect::<Result<Vec<_>>>()?;
            Ok((earlier, find(self.continues.as_slice())?))
        })?;
        let is_continued = held.is_some();
        let mut chain = earlier
            .iter()
            .fold(held.unwrap_or_default().block, |chain, added| chain + &added.block);
        let mut new = String::new();
        if let Some(said) = &self.said {
            let (block, log) = caller.application_context(said, &self.earlier, &chain)?;
            caller.sidecar.log_later(log, &caller.site, None);
            // As it will be stored, so that it is the same when it comes back.
            new = redact(&block).into_owned();
            chain += &new;
        }
        Ok(Blocks { earlier, new, chain: tail(&chain, CHAIN_BYTES).to_owned(), is_continued })
    }

    fn show(&self, _: &Blocks, _: &mut Screen) {}
}

/// The proxy reports what it has added, and any exchange that is complete.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AfterCall {
    /// Each with its mark.
    #[arg(skip)]
    pub added: Vec<(String, Added)>,
    /// What was said, and the answer.
    #[arg(skip)]
    pub exchange: Option<(String, String)>,
}

impl Operation for AfterCall {
    type Output = ();

    fn run(&self, caller: &Caller) -> Result<()> {
        caller.engine.write("", |change| {
            self.added
                .iter()
                .try_for_each(|(mark, added)| change.set(&caller.block_key(mark), added))
        })?;
        let exchange = self.exchange.as_ref().filter(|_| !caller.is_in_a_gap());
        let Some((said, answered)) = exchange else { return Ok(()) };
        let scope = caller.scope_to_write()?;
        if caller.sidecar.gaps.cover(caller.engine.now(), scope.project, &caller.site) {
            return Ok(());
        }
        let memories = caller.engine.read_exchange(&scope, said, answered)?;
        caller.engine.write_as(Actor::Agent, "said in a chat", |change| {
            caller.engine.keep_exchange(change, memories)
        })?;
        caller.sidecar.after_write(&scope);
        Ok(())
    }

    fn show(&self, (): &(), _: &mut Screen) {}
}
