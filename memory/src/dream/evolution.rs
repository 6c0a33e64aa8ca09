//! The passes that learn from scored interactions and from how skills and tools were used.

use std::collections::BTreeMap;
use std::slice::from_ref;

use anyhow::Result;

use super::{Night, Pass};
use crate::kinds::interaction::{Score, Scores};
use crate::kinds::persona::Persona;
use crate::kinds::skill::{Skill, USES_CONSIDERED, skill_set};
use crate::recall::Search;
use crate::record::{Edge, Kind, Memory, Relation, Scope, Source, Status};
use crate::remember::Occasion;
use crate::store::{Event, Filter, Reader};
use crate::text::clip;

pub(super) const PASSES: [Pass; 3] = [rules, discover_skills, close_gaps];

const RULE: &str = "evolved:";
const INTERACTIONS_CONSIDERED: usize = 30;
const ENOUGH_TIMES: usize = 3;
const GOOD: f64 = 4.0;
const BAD: f64 = 2.5;
/// How near in meaning a tool's description has to be to a need.
const COVERS: f32 = 0.55;
const GAPS_CONSIDERED: usize = 10;

const RULE_EVOLVED: &str = "made into an evolved rule";
const RULE_WITHDRAWN: &str = "withdrawn as evolved rules";
const PERSONA_ADAPTED: &str = "adapted in tone or skills";
const SKILL_FOUND: &str = "made into a skill";
const GAP_CLOSED: &str = "closed, as a known tool covers it";

impl Reader<'_> {
    pub fn evolved_rules(&self, reach: &[Scope]) -> Result<Vec<Memory>> {
        self.keyed_under(reach, RULE)
    }

    /// What these passes have done in `reach`, newest first.
    pub fn evolution_history(&self, reach: &[Scope], limit: usize) -> Result<Vec<Event>> {
        let found = Filter { source: Some(Source::Inferred), ..Filter::of_kinds(&[Kind::Skill]) };
        let mut touched = self.list(reach, &found.first(limit))?;
        touched.extend(self.list(reach, &Filter::of_kinds(&[Kind::Gap]).first(USES_CONSIDERED))?);
        touched.extend(
            reach[0]
                .persona
                .as_ref()
                .map(|name| self.persona(&reach[0], name))
                .transpose()?
                .flatten(),
        );
        for scope in reach {
            touched.extend(
                self.with_key_prefix(scope, RULE)?
                    .into_iter()
                    .filter(|rule| rule.status != Status::Deleted),
            );
        }
        let steps = [RULE_EVOLVED, RULE_WITHDRAWN, PERSONA_ADAPTED, SKILL_FOUND, GAP_CLOSED];
        let mut history = Vec::new();
        for memory in touched {
            let is_ours = |event: &Event| {
                matches!(event.after, Some(crate::store::State::Memory(_)))
                    && steps.iter().any(|step| event.cause.ends_with(step))
            };
            history.extend(self.history(memory.id)?.into_iter().filter(is_ours));
        }
        history.sort_by_key(|event| std::cmp::Reverse(event.at));
        history.truncate(limit);
        Ok(history)
    }
}

impl Night<'_> {
    /// Plans to store what `evidence` shows, unless that is known or was forgotten.
    fn infer(&mut self, what: &'static str, evidence: &Memory, inferred: Memory) -> Result<()> {
        let known =
            self.store.keyed(from_ref(self.scope), inferred.key.as_deref().unwrap_or_default())?;
        let is_settled = known
            .is_some_and(|known| known.text == inferred.text || known.source != Source::Inferred);
        if !is_settled && !self.store.was_forgotten(&inferred)? {
            self.plan(what, &[evidence], &inferred.text.clone(), move |change, _| {
                change.remember(inferred.clone(), Occasion::Noticed).map(drop)
            })?;
        }
        Ok(())
    }
}

/// Which tone and which skills have scored well lately, and which tones badly.
fn rules(night: &mut Night) -> Result<()> {
    let latest = Filter::of_kinds(&[Kind::Interaction]).first(INTERACTIONS_CONSIDERED);
    let interactions = night.store.list(from_ref(night.scope), &latest)?;
    let Some(last) = interactions.first() else { return Ok(()) };
    let scores = Scores::of(&interactions);
    let is_good =
        |(_, score): &(&String, &Score)| score.times >= ENOUGH_TIMES && score.mean >= GOOD;
    let tone = scores
        .tones
        .iter()
        .filter(is_good)
        .max_by(|a, b| a.1.mean.total_cmp(&b.1.mean))
        .map(|(tone, _)| tone.clone());
    let skills: Vec<String> =
        scores.skills.iter().filter(is_good).map(|(skill, _)| skill.clone()).collect();
    let bad = scores.tones.iter().filter(|(_, score)| score.times >= 2 && score.mean <= BAD);
    let bad: Vec<String> = bad.map(|(tone, _)| tone.clone()).collect();
    for (name, found, finding) in [
        ("tone", Vec::from_iter(tone.clone()), "The tone that has scored best here"),
        ("avoid", bad, "Tones that have scored badly here"),
        ("skills", skills.clone(), "Skills that have scored well here"),
    ] {
        let key = format!("{RULE}{name}");
        if !found.is_empty() {
            let text = clip(&format!("{finding}: {}.", found.join(", ")), 300);
            let rule = Memory::new(
                night.scope.clone(),
                Kind::Preference,
                Source::Inferred,
                &text,
                night.now,
            );
            night.infer(RULE_EVOLVED, last, Memory { key: Some(key), ..rule })?;
        } else if let Some(rule) = night
            .store
            .keyed(from_ref(night.scope), &key)?
            .filter(|rule| rule.source == Source::Inferred)
        {
            night.revise(RULE_WITHDRAWN, &rule, &last.id.to_string(), |rule| {
                rule.status = Status::Expired
            })?;
        }
    }
    let persona = night
        .scope
        .persona
        .as_ref()
        .map(|name| night.store.persona(night.scope, name))
        .transpose()?
        .flatten();
    if let Some((memory, was)) =
        persona.as_ref().and_then(|memory| Some((memory, memory.persona()?)))
    {
        let learned_skills = skill_set(was.learned_skills.iter().chain(&skills));
        let adapted = Persona {
            adapted_tone: tone.or(was.adapted_tone.clone()),
            learned_skills,
            ..was.clone()
        };
        if adapted != *was {
            night.revise(PERSONA_ADAPTED, memory, &last.id.to_string(), move |memory| {
                memory.details = Some(adapted.clone().into())
            })?;
        }
    }
    Ok(())
}

/// Skills that keep doing well together become one.
fn discover_skills(night: &mut Night) -> Result<()> {
    let uses = Filter::of_kinds(&[Kind::Usage, Kind::Interaction]).first(USES_CONSIDERED);
    let mut combinations: BTreeMap<Vec<String>, Vec<(Memory, String)>> = BTreeMap::new();
    for memory in night.store.list(from_ref(night.scope), &uses)? {
        let usage = memory
            .usage()
            .filter(|usage| usage.went_well())
            .map(|usage| (usage.skills(), usage.context.clone()));
        let interaction = memory.interaction().filter(|one| f64::from(one.score) >= GOOD);
        if let Some((skills, context)) =
            usage.or(interaction.map(|one| (skill_set(&one.skills), one.summary.clone())))
        {
            combinations.entry(skills).or_default().push((memory, context));
        }
    }
    for (skills, uses) in combinations
        .into_iter()
        .filter(|(skills, uses)| skills.len() > 1 && uses.len() >= ENOUGH_TIMES)
    {
        let Some((first, context)) = uses.last() else { continue };
        let description = format!(
            "Using {} together has worked well, as for: {}",
            skills.join(" and "),
            clip(context, 200)
        );
        let skill = Skill { name: skills.join("+"), description, path: None, body: String::new() };
        night.infer(
            SKILL_FOUND,
            first,
            Memory::composed(night.scope.clone(), Source::Inferred, skill, night.now),
        )?;
    }
    Ok(())
}

/// A gap closes once the tool that it suggests is known, or a manual, recipe or skill covers its need.
fn close_gaps(night: &mut Night) -> Result<()> {
    let is_open = |memory: &Memory| memory.gap().is_some_and(|gap| !gap.resolved);
    let (open, reach) =
        (Filter::of_kinds(&[Kind::Gap]).first(GAPS_CONSIDERED), night.scope.reach());
    for memory in night.store.list_where(from_ref(night.scope), &open, is_open)? {
        let Some(gap) = memory.gap() else { continue };
        let mut cover = gap
            .suggested
            .as_ref()
            .map(|tool| night.store.manual(&reach, tool))
            .transpose()?
            .flatten();
        if cover.is_none() {
            let search = Search {
                kinds: &[Kind::Manual, Kind::Recipe, Kind::Skill],
                ..Search::new(&gap.need, &reach, 1)
            };
            cover = night
                .engine
                .search(search)?
                .hits
                .pop()
                .filter(|hit| hit.signals.semantic >= COVERS)
                .map(|hit| hit.memory);
        }
        if let Some(cover) = cover.filter(|cover| !cover.confidence.is_disputed()) {
            night.plan(GAP_CLOSED, &[&memory, &cover], "", |change, mut pair| {
                change.link(Edge::new(pair[1].id, Relation::Resolves, pair[0].id))?;
                change.close(pair.remove(0)).map(drop)
            })?;
        }
    }
    Ok(())
}
