//! Answers a tool's result: with what is known of a failure, or what bears on the next step.

use aelf_memory::capture::{Call, Outcome, Target, What};
use aelf_memory::cues::Step;
use aelf_memory::guards;
use aelf_memory::recall::Block;
use aelf_memory::text::head;
use anyhow::Result;
use jiff::Timestamp;
use serde_json::value::RawValue;

use super::{Answer, Hook};
use crate::claude::payload::{Event, Payload};
use crate::claude::tools::{self, Request, text_of};

impl Hook<'_> {
    pub(super) fn on_tools(&self, payload: &Payload) -> Result<Option<Answer>> {
        let calls = if self.event == Event::PostToolBatch {
            &payload.tool_calls[..]
        } else {
            std::slice::from_ref(payload)
        };
        let (mut activities, mut made) = (Vec::new(), None);
        for call in calls {
            if self.event != Event::PostToolBatch {
                self.note_secrets_later([call.tool_input, call.tool_response]);
            }
            let Some((request, turned_down)) = self.request_of(call, payload) else { continue };
            made = request.call().cloned().filter(|_| self.event == Event::PostToolUse);
            let whats = self.outcome_of(request, call, turned_down)?;
            self.note_answers(&whats);
            activities.extend(tools::activities(call.tool_use_id.as_deref(), self.now, whats));
        }
        let failure = match activities.first().map(|activity| &activity.what) {
            Some(What::Call(call, Outcome::Failed(output))) => Some((call, output.as_str())),
            _ => None,
        };
        let answer = self.answer_call(failure, made.as_ref(), payload);
        if !activities.is_empty() {
            self.learn_later(0, |_| activities);
        }
        answer
    }

    fn note_secrets_later(&self, parts: [Option<&RawValue>; 2]) {
        let parts: Vec<Box<RawValue>> = parts
            .into_iter()
            .flatten()
            .filter(|part| part.get().len() <= tools::SCREENED_BYTES)
            .map(ToOwned::to_owned)
            .collect();
        let (bytes, at) = (parts.iter().map(|part| part.get().len()).sum(), self.now);
        self.learn_later(bytes, move |_| {
            Vec::from_iter(tools::secrets_in(parts.iter().map(AsRef::as_ref), at))
        });
    }

    fn answer_call(
        &self,
        failure: Option<(&Call, &str)>,
        made: Option<&Call>,
        payload: &Payload,
    ) -> Result<Option<Answer>> {
        if failure.is_none() && made.is_none() {
            return Ok(None);
        }
        let (engine, context) = (&self.sidecar.engine, self.context.lock());
        let (seen, since) = (context.seen.clone(), context.since.unwrap_or(Timestamp::MIN));
        drop(context);
        let mut block = Block::new(&seen, self.sidecar.config.get().budget_tokens, self.now);
        if let Some((call, output)) = failure {
            engine.answer_failure(&self.scope, call, output, &mut block)?;
        } else if let Some(call) = made {
            let conversation =
                payload.agent_id.is_none().then_some((self.conversation.as_str(), since));
            let step =
                Step { call, reach: &self.scope.reach(), root: &self.site.root, conversation };
            engine.advise(&step, &mut block)?;
        }
        self.add_owed_task(payload, &mut block)?;
        self.deliver(block, None, false)
    }

    /// With its result, if it was turned down. `None` if the event tells nothing new.
    fn request_of(&self, call: &Payload, event: &Payload) -> Option<(Request, Option<String>)> {
        let tool = call.tool_name.as_deref()?;
        let mut context = self.context.lock();
        // A batch repeats every call. Only one that was turned down has had no event of its own.
        let was_run = call.tool_use_id.as_ref().is_some_and(|id| context.calls_run.contains(id));
        let turned_down = call.tool_response.filter(|response| {
            let start = head(response.get(), 60);
            start.contains("<tool_use_error>") || start.contains("The user ") && !was_run
        });
        let is_batch = self.event == Event::PostToolBatch;
        if self.event == Event::PostToolUseFailure || is_batch && !was_run {
            context.delegations.retain(|task| task.call != call.tool_use_id);
        }
        if !is_batch {
            context.note_run(call.tool_use_id.clone());
        }
        if is_batch && turned_down.is_none() || call.is_interrupt == Some(true) {
            return None;
        }
        let request =
            Request::read(tool, call.tool_input, event.agent_id.as_deref(), &self.site.root)?;
        if let Some(Target::Edit { path, .. } | Target::Look(path)) =
            request.call().map(|call| &call.target)
        {
            context.touch_file(path);
        }
        Some((request, turned_down.filter(|_| is_batch).map(text_of)))
    }

    fn outcome_of(
        &self,
        request: Request,
        call: &Payload,
        turned_down: Option<String>,
    ) -> Result<Vec<What>> {
        if let Some(result) = turned_down {
            // After a lost event the call may have run, and this be its output. The transcript
            // can tell.
            let is_credible = !self.sidecar.has_just_missed_a_hook();
            let refusal = request.refused(&result, self.speaker).filter(|_| is_credible);
            return Ok(refusal.or_else(|| request.failed(&result)).into_iter().collect());
        }
        if self.event == Event::PostToolUseFailure {
            return Ok(request
                .failed(call.error.as_deref().unwrap_or_default())
                .into_iter()
                .collect());
        }
        // Reading teaches nothing, unless the file was thought not to be there.
        if let Some(read @ Call { target: Target::Look(path), .. }) = request.call()
            && self.sidecar.engine.is_thought_missing(&self.scope.reach(), path)?
        {
            return Ok(vec![What::Call(read.clone(), Outcome::Passed(String::new()))]);
        }
        Ok(request.returned(call.tool_response, self.speaker))
    }

    /// An answer to the agent's question, or the reason for a refusal, is a request like any prompt.
    fn note_answers(&self, whats: &[What]) {
        for what in whats {
            if let What::Message(message) = what {
                let question = message.context.as_deref().filter(|_| message.way.is_answer());
                self.context.lock().note_request(guards::Request::new(
                    &message.text,
                    question,
                    self.now,
                ));
            }
        }
    }
}
