//! Holds up a call that breaks a rule of the user's: once by itself, and then by asking the user.

use aelf_agents::calls::{OWN_REFUSAL, Request};
use aelf_agents::event::{Decision, Reply, ToolCall};
use aelf_memory::Memory;
use aelf_memory::guards::Situation;
use aelf_memory::recall::quoted;
use aelf_memory::text::clip;
use aelf_memory::time::local_date;
use anyhow::Result;

use super::{Answer, Hook};
use crate::contexts::{self, Delegation};
use crate::git;
use crate::sidecar::Sidecar;

const QUOTE_BYTES: usize = 600;

impl Hook<'_> {
    pub(super) fn before_call(&self, call: &ToolCall) -> Result<Option<Answer>> {
        let Some(request) = self.request(call) else { return Ok(None) };
        if let Request::Subagent { role, task, .. } = &request {
            let (role, task) = (role.clone(), task.clone());
            self.context.lock().delegate(Delegation { call: call.id.clone(), role, task });
        }
        if !self.sidecar.config.get().guards {
            return Ok(None);
        }
        let Sidecar { engine, contexts, .. } = self.sidecar;
        let folder = self.site.place_of(&self.event.cwd);
        let situation = Situation {
            root: &self.site.root,
            folder: &folder,
            branch: &|| git::branch(&self.site.root),
        };
        // A subagent acts on what the user asked of the main agent.
        let requests =
            || contexts.peek(&contexts::key(&self.conversation, None), engine).requests.into();
        let reach = self.scope.reach();
        for call in request.into_calls(&call.tool) {
            if let Some(rule) = engine.rule_broken_by(&reach, &call, &situation, &requests)? {
                return Ok(Some(self.hold_up(&rule)));
            }
        }
        Ok(None)
    }

    fn hold_up(&self, rule: &Memory) -> Answer {
        let (id, date, words) =
            (rule.short_id(), local_date(rule.at), quoted(&clip(&rule.text, QUOTE_BYTES)));
        let to_user = format!("on {date} you said {words}");
        let way_out = format!("`aelf guard {id} --off` lets such calls pass.");
        let asks_user = self.agent.abilities().asks_user;
        if asks_user && self.context.lock().denied.contains(&rule.id) {
            let reason =
                format!("{OWN_REFUSAL} once already: {to_user}. Allow it this time? {way_out}");
            return Answer {
                output: self.encode(Reply::HoldUp {
                    decision: Decision::Ask,
                    reason,
                    message: None,
                }),
                on_printed: Box::new(|_| ()),
            };
        }
        let appeal = if asks_user {
            "or make the same call again and the user will be asked"
        } else {
            "and ask the user whether to make an exception"
        };
        let reason = format!(
            "{OWN_REFUSAL}, because on {date} the user said: {words} (rule {id}). Keep to that rule. If the \
             task cannot be done within it, say so, {appeal}."
        );
        let message = format!("{OWN_REFUSAL}: {to_user}. {way_out}");
        let (context, key, rule) = (self.context.clone(), self.context_key.clone(), rule.id);
        let on_printed = move |sidecar: &Sidecar| {
            context.lock().denied.insert(rule);
            sidecar.save_context_later(key);
        };
        Answer {
            output: self.encode(Reply::HoldUp {
                decision: Decision::Deny,
                reason,
                message: Some(message),
            }),
            on_printed: Box::new(on_printed),
        }
    }
}
