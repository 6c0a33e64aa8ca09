//! Holds up a call that breaks a rule of the user's: once by itself, and then by asking the user.

use aelf_memory::Memory;
use aelf_memory::guards::Situation;
use aelf_memory::recall::quoted;
use aelf_memory::text::clip;
use aelf_memory::time::local_date;
use anyhow::Result;

use super::{Answer, Hook};
use crate::claude::payload::{self, Decision, Payload};
use crate::claude::tools::{OWN_REFUSAL, Request};
use crate::contexts::{self, Delegation};
use crate::git;
use crate::sidecar::Sidecar;

const QUOTE_BYTES: usize = 600;

impl Hook<'_> {
    pub(super) fn before_tool(&self, payload: &Payload) -> Result<Option<Answer>> {
        let (tool, agent) =
            (payload.tool_name.as_deref().unwrap_or_default(), payload.agent_id.as_deref());
        let Some(request) = Request::read(tool, payload.tool_input, agent, &self.site.root) else {
            return Ok(None);
        };
        if let Request::Subagent { kind, task, .. } = &request {
            let call = payload.tool_use_id.clone();
            self.context.lock().delegate(Delegation {
                call,
                kind: kind.clone(),
                task: task.clone(),
            });
        }
        if !self.sidecar.config.get().guards {
            return Ok(None);
        }
        let Sidecar { engine, contexts, .. } = self.sidecar;
        let folder = self.site.place_of(&self.cwd);
        let situation = Situation {
            root: &self.site.root,
            folder: &folder,
            branch: &|| git::branch(&self.site.root),
        };
        // A subagent acts on what the user asked of the main agent.
        let requests =
            || contexts.peek(&contexts::key(&self.conversation, None), engine).requests.into();
        let rule = engine.rule_broken_by(
            &self.scope.reach(),
            &request.into_call(tool),
            &situation,
            &requests,
        )?;
        Ok(rule.map(|rule| self.hold_up(&rule)))
    }

    fn hold_up(&self, rule: &Memory) -> Answer {
        let (id, date, words) =
            (rule.short_id(), local_date(rule.at), quoted(&clip(&rule.text, QUOTE_BYTES)));
        let to_user = format!("on {date} you said {words}");
        let way_out = format!("`aelf guard {id} --off` lets such calls pass.");
        if self.context.lock().denied.contains(&rule.id) {
            let reason =
                format!("{OWN_REFUSAL} once already: {to_user}. Allow it this time? {way_out}");
            return Answer {
                output: payload::decision(Decision::Ask, &reason, None),
                on_printed: Box::new(|_| ()),
            };
        }
        let reason = format!(
            "{OWN_REFUSAL}, because on {date} the user said: {words} (rule {id}). Keep to that rule. If the \
             task cannot be done within it, say so, or make the same call again and the user will be asked."
        );
        let message = format!("{OWN_REFUSAL}: {to_user}. {way_out}");
        let (context, key, rule) = (self.context.clone(), self.context_key.clone(), rule.id);
        let on_printed = move |sidecar: &Sidecar| {
            context.lock().denied.insert(rule);
            sidecar.save_context_later(key);
        };
        Answer {
            output: payload::decision(Decision::Deny, &reason, Some(&message)),
            on_printed: Box::new(on_printed),
        }
    }
}
