//! Answers a tool's result: with what is known of a failure, or what bears on the next step.

use aelf_agents::calls::{self, Request};
use aelf_agents::event::{BatchedCall, Ending, FinishedCall, ToolCall};
use aelf_memory::capture::{Activity, ActivityKind, Call, Outcome, Target};
use aelf_memory::cues::Step;
use aelf_memory::guards;
use aelf_memory::recall::Block;
use anyhow::Result;
use jiff::Timestamp;
use serde_json::value::RawValue;

use super::{Answer, Hook};

impl Hook<'_> {
    pub(super) fn request(&self, call: &ToolCall) -> Option<Request> {
        self.agent.request(call, self.event.subagent.as_deref(), &self.site.root)
    }

    pub(super) fn after_call(&self, finished: &FinishedCall) -> Result<Option<Answer>> {
        let FinishedCall { call, response, ending } = finished;
        self.note_secrets_later([call.input, *response]);
        self.context.lock().note_run(call.id.clone());
        let has_passed = matches!(ending, Ending::Passed);
        if !has_passed {
            self.context.lock().delegations.retain(|task| task.call != call.id);
        }
        let Some(request) = self.request(call) else { return Ok(None) };
        let made = request.calls().first().filter(|_| has_passed).cloned();
        let activities = self.activities_of(request, finished)?;
        self.answer_and_learn(activities, made.as_ref())
    }

    /// A batch repeats every call. Only one that was turned down has had no event of its own.
    pub(super) fn after_batch(&self, batch: &[BatchedCall]) -> Result<Option<Answer>> {
        let mut activities = Vec::new();
        for BatchedCall { call, refusal, is_certain } in batch {
            let was_run =
                call.id.as_ref().is_some_and(|id| self.context.lock().calls_run.contains(id));
            if !was_run {
                self.context.lock().delegations.retain(|task| task.call != call.id);
            }
            let Some(result) = refusal.clone().filter(|_| *is_certain || !was_run) else {
                continue;
            };
            // After a lost event the call may have run, and this be its output. The transcript
            // can tell.
            let ending = match self.sidecar.has_just_missed_a_hook() {
                true => Ending::Failed(result),
                false => Ending::TurnedDown(result),
            };
            if let Some(request) = self.request(call) {
                let finished = FinishedCall { call: call.clone(), response: None, ending };
                activities.extend(self.activities_of(request, &finished)?);
            }
        }
        self.answer_and_learn(activities, None)
    }

    fn answer_and_learn(
        &self,
        activities: Vec<Activity>,
        made: Option<&Call>,
    ) -> Result<Option<Answer>> {
        let failure = match activities.first().map(|activity| &activity.what) {
            Some(ActivityKind::Call(call, Outcome::Failed(output))) => {
                Some((call, output.as_str()))
            }
            _ => None,
        };
        let answer = self.answer_call(failure, made);
        if !self.agent.abilities().identifies_calls {
            self.read_later(self.event.transcript.as_deref());
        } else if !activities.is_empty() {
            self.learn_later(0, |_| activities);
        }
        answer
    }

    fn note_secrets_later(&self, parts: [Option<&RawValue>; 2]) {
        let parts: Vec<Box<RawValue>> = parts
            .into_iter()
            .flatten()
            .filter(|part| part.get().len() <= calls::SCREENED_BYTES)
            .map(ToOwned::to_owned)
            .collect();
        let (bytes, at) = (parts.iter().map(|part| part.get().len()).sum(), self.now);
        self.learn_later(bytes, move |_| {
            Vec::from_iter(calls::secrets_in(parts.iter().map(AsRef::as_ref), at))
        });
    }

    fn answer_call(
        &self,
        failure: Option<(&Call, &str)>,
        made: Option<&Call>,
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
                self.event.subagent.is_none().then_some((self.conversation.as_str(), since));
            let step =
                Step { call, reach: &self.scope.reach(), root: &self.site.root, conversation };
            engine.advise(&step, &mut block)?;
        }
        self.add_owed_task(&mut block)?;
        self.deliver(block, None, false)
    }

    fn activities_of(&self, request: Request, finished: &FinishedCall) -> Result<Vec<Activity>> {
        for call in request.calls() {
            if let Target::Edit { path, .. } | Target::Look(path) = &call.target {
                self.context.lock().touch_file(path);
            }
        }
        let whats = match (request.calls(), &finished.ending) {
            // Reading teaches nothing, unless the file was thought not to be there.
            ([read @ Call { target: Target::Look(path), .. }], Ending::Passed)
                if self.sidecar.engine.is_thought_missing(&self.scope.reach(), path)? =>
            {
                vec![ActivityKind::Call(read.clone(), Outcome::Passed(String::new()))]
            }
            _ => self.agent.outcome(request, finished, self.speaker),
        };
        self.note_answers(&whats);
        Ok(calls::activities(finished.call.id.as_deref(), self.now, whats).collect())
    }

    /// An answer to the agent's question, or the reason for a refusal, is a request like any prompt.
    fn note_answers(&self, whats: &[ActivityKind]) {
        for what in whats {
            if let ActivityKind::Message(message) = what {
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
