//! Which persona is active. It belongs to a conversation, which starts with its project's persona
//! or else the default, and keeps that until it is switched there.

use aelf_memory::capture::Activity;
use aelf_memory::kinds::persona::Persona;
use aelf_memory::text::hex_hash;
use aelf_memory::{Id, Scope};
use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};

use crate::contexts;
use crate::sidecar::Sidecar;

/// The settings folder of each namespace's default persona.
pub const DEFAULTS: &str = "persona";
/// The transcript dates a prompt a little before its hook runs.
const GREETING_LEAD: SignedDuration = SignedDuration::from_millis(500);

fn default_key(scope: &Scope) -> String {
    format!("{DEFAULTS}/{}", hex_hash(&[&scope.widest().key()]))
}

impl Sidecar {
    /// What a scope calls the persona that someone has named.
    pub fn persona_named(&self, scope: &Scope, name: &str) -> Result<Option<String>> {
        let Some(own) = Persona::scope_name(name) else { return Ok(None) };
        let exists = self.engine.read(|store| store.persona(scope, &own))?.is_some();
        ensure!(
            exists,
            "there is no persona {name:?}; `aelf persona list` shows them, and `aelf persona create` makes one"
        );
        Ok(Some(own))
    }

    fn starting_persona(&self, scope: &Scope) -> Result<Option<String>> {
        let mapped = scope.project.and_then(|id| self.projects.get(id)?.persona);
        let default = self
            .engine
            .read(|store| store.setting::<Option<String>>(&default_key(scope)))?
            .flatten();
        Ok(mapped
            .into_iter()
            .chain(default)
            .find_map(|name| self.persona_named(scope, &name).ok().flatten()))
    }

    pub fn set_default_persona(&self, scope: &Scope) -> Result<()> {
        self.engine.write("", |change| change.set(&default_key(scope), &scope.persona))
    }

    /// `place` with the persona that is active there, for a command.
    pub fn active_scope(&self, conversation: Option<&str>, place: Scope) -> Result<Scope> {
        let Some(conversation) = conversation else {
            return Ok(Scope { persona: self.starting_persona(&place)?, ..place });
        };
        let context = self.contexts.get(&contexts::key(conversation, None), &self.engine);
        let latest = context.lock().personas.last().cloned();
        let persona = match latest {
            // It may have been deleted since.
            Some((_, name)) => {
                name.and_then(|name| self.persona_named(&place, &name).ok().flatten())
            }
            None => {
                let persona = self.starting_persona(&place)?;
                context.lock().personas.push((Timestamp::UNIX_EPOCH, persona.clone()));
                persona.inspect(|_| self.save_context_later(contexts::key(conversation, None)))
            }
        };
        Ok(Scope { persona, ..place })
    }

    /// As [`Sidecar::active_scope`], for a hook, whose namespace is the conversation's.
    pub fn scope_in(&self, conversation: &str, place: Scope) -> Result<Scope> {
        let context = self.contexts.get(&contexts::key(conversation, None), &self.engine);
        if std::mem::replace(&mut context.lock().namespace, place.namespace.clone())
            != place.namespace
        {
            self.save_context_later(contexts::key(conversation, None));
        }
        self.active_scope(Some(conversation), place)
    }

    /// Makes `scope`'s persona the conversation's. Its next prompt gets that persona's briefing.
    pub fn switch_persona(
        &self,
        conversation: &str,
        scope: &Scope,
        since: Timestamp,
    ) -> Result<()> {
        let introduction = scope
            .persona
            .as_ref()
            .map(|name| self.engine.read(|store| store.persona(scope, name)))
            .transpose()?;
        let context = self.contexts.get(&contexts::key(conversation, None), &self.engine);
        let mut context = context.lock();
        context.personas.push((since, scope.persona.clone()));
        introduction.flatten().inspect(|persona| context.seen.remove(persona.id));
        context.owed_briefing = true;
        self.save_context_later(contexts::key(conversation, None));
        Ok(())
    }

    pub fn heed_greeting(&self, conversation: &str, scope: &mut Scope, prompt: &str) -> Result<()> {
        let greeted = self.engine.read(|store| store.greeted_persona(scope, prompt))?;
        let name = greeted.and_then(|memory| Some(memory.persona()?.name.clone()));
        if name.is_some() && name != scope.persona {
            scope.persona = name;
            self.switch_persona(conversation, scope, self.engine.now() - GREETING_LEAD)?;
        }
        Ok(())
    }

    /// A transcript's activities, in runs that each had one persona.
    pub fn by_scope<'a>(
        &self,
        conversation: &str,
        project: Id,
        activities: &'a [Activity],
    ) -> Result<Vec<(Scope, &'a [Activity])>> {
        let context = self.contexts.peek(&contexts::key(conversation, None), &self.engine);
        let place = Scope { namespace: context.namespace, ..Scope::of_project(project) };
        let starting = self.starting_persona(&place)?;
        let at = |activity: &Activity| {
            context
                .personas
                .iter()
                .rfind(|(since, _)| *since <= activity.at)
                .map_or(&starting, |(_, name)| name)
        };
        let runs = activities.chunk_by(|one, next| at(one) == at(next));
        Ok(runs.map(|run| (Scope { persona: at(&run[0]).clone(), ..place.clone() }, run)).collect())
    }
}
