//! Who may do what. The store asks [`judge`] inside every write, so no operation can forget to.

#[cfg(test)]
mod tests;

use std::fmt;

use jiff::Timestamp;

use crate::record::{Memory, Source, Status};
use crate::time::parse_time;

/// The metadata field in which one of aelfrice's locks has its end.
pub(crate) const LOCK_END: &str = "lock_expires_at";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    User,
    /// A coding agent, an application, or a run that nobody attends.
    Agent,
    /// Another person or their agent, through a shared database.
    Teammate,
    /// aelf's own capture and upkeep.
    Upkeep,
    /// Repeats what was judged where it was done: in a backup, or on the user's other machine.
    Replay,
}

impl Actor {
    /// Whose words it is when this actor states something.
    pub fn source(self) -> Source {
        match self {
            Self::User => Source::User,
            Self::Agent => Source::Agent,
            Self::Teammate => Source::Teammate,
            Self::Upkeep | Self::Replay => Source::Inferred,
        }
    }

    /// For an act outside any write.
    pub fn may(self, right: Right) -> Result<(), Refusal> {
        judge(self, Act::Use(right)).map(drop)
    }
}

#[derive(Clone, Copy)]
pub enum Act<'a> {
    Write {
        before: Option<&'a Memory>,
        after: &'a Memory,
        now: Timestamp,
    },
    Replace {
        old: &'a Memory,
        new: &'a Memory,
    },
    /// With each state that it has had, the present one first.
    Erase(&'a [Memory]),
    Use(Right),
}

/// What only the user may do, apart from what concerns one memory.
#[derive(Clone, Copy, Debug)]
pub enum Right {
    OtherProjects,
    OtherPersonas,
    AllNamespaces,
    /// To bring in text as the user's, and so rules and locks.
    SpeakAsUser,
    Exclude,
    LearnAgain,
    Share,
    Restore,
    EraseEarly,
    EraseAll,
    HideLocks,
    OpenPage,
    FetchSkills,
}

impl Right {
    fn refusal(self) -> &'static str {
        match self {
            Self::OtherProjects => "an agent works in its own project only",
            Self::OtherPersonas => {
                "an agent sees the active persona only; `aelf persona switch` changes that"
            }
            Self::AllNamespaces => "an agent sees its own namespace only",
            Self::SpeakAsUser => {
                "only the user can import what names other projects, personas or namespaces"
            }
            Self::Exclude => {
                "that would turn off the user's rules too, so only the user can do it, in a terminal; `aelf pause` stops learning"
            }
            Self::LearnAgain => "only the user lets aelf learn again, in a terminal",
            Self::Share => "only the user sees and chooses what is shared",
            Self::Restore => "only the user can restore, as that changes every project",
            Self::EraseEarly => "only the user can erase what was retired so lately",
            Self::EraseAll => "only the user erases everything, in a terminal. Nothing was changed",
            Self::HideLocks => "it has locks, so only the user can delete it",
            Self::OpenPage => {
                "the page shows every project and can lock, so only the user opens it: run \
                 `aelf ui` in a terminal"
            }
            Self::FetchSkills => {
                "only the user names a repository: `aelf skill sync URL`, in a terminal"
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    Given,
    /// It takes away from what the user said, so they are told and can undo it.
    WithNotice,
}

/// Why something may not be done, and what to do instead.
#[derive(Debug)]
pub struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

fn refuse<T>(memory: &Memory, reason: &str) -> Result<T, Refusal> {
    Err(Refusal(reason.replace("{id}", &memory.short_id())))
}

pub fn judge(actor: Actor, act: Act) -> Result<Leave, Refusal> {
    match (actor, act) {
        (Actor::Replay, _) => Ok(Leave::Given),
        (_, Act::Write { before, after, now }) => judge_write(actor, before, after, now),
        (Actor::User, _) => Ok(Leave::Given),
        (_, Act::Use(right)) => Err(Refusal(right.refusal().to_owned())),
        (_, Act::Replace { old, new }) if old.is_users() && !new.is_users() => {
            refuse(old, "only the user's words replace the user's")
        }
        (_, Act::Replace { .. }) => Ok(Leave::Given),
        (_, Act::Erase(states)) => {
            let is_protected = |state: &&Memory| match actor {
                Actor::Upkeep => states[0].locked && states[0].status == Status::Live,
                Actor::Teammate => states[0].source != Source::Teammate,
                // An application's conversations are its own to erase.
                _ => state.is_users() || state.turn().is_some(),
            };
            states.iter().find(is_protected).map_or(Ok(Leave::Given), |state| {
                refuse(
                    state,
                    "that would erase {id}, which holds the user's own words, so only the user \
                     can do it, in a terminal",
                )
            })
        }
    }
}

fn judge_write(
    actor: Actor,
    before: Option<&Memory>,
    after: &Memory,
    now: Timestamp,
) -> Result<Leave, Refusal> {
    let is_outsider = matches!(actor, Actor::Agent | Actor::Teammate);
    let Some(before) = before else {
        return match after.locked && actor != Actor::User || is_outsider && after.is_users() {
            true => refuse(after, "only the user speaks in the user's name"),
            false => Ok(Leave::Given),
        };
    };
    let [was_live, is_live] = [before, after].map(|state| state.status == Status::Live);
    let has_expired = after.status == Status::Expired && !before.is_live(now);
    let is_narrowed = is_outsider && !after.place().is_empty() && before.place() != after.place();
    let is_reworded = before.text != after.text || before.kind != after.kind || is_narrowed;
    let is_retired = was_live && !is_live && !has_expired || before.expires_at != after.expires_at;
    let is_annotated = (before.priority, &before.metadata, &before.interpretation)
        != (after.priority, &after.metadata, &after.interpretation);
    if let Some(name) = before.owner().filter(|_| actor != Actor::Teammate)
        && (before.text != after.text || is_retired || actor == Actor::Agent && is_annotated)
    {
        let verb = if before.teammate_lock().is_some() { "locked" } else { "stated" };
        return refuse(
            before,
            &format!(
                "{name} has {verb} {{id}}, so it is theirs to change. `aelf feedback {{id}} harmful` \
                 keeps it from you, and `aelf purge {{id}}` erases your copy"
            ),
        );
    }
    if before.locked && after.locked && after.source != Source::User {
        return refuse(before, "{id} is locked, and only the user changes a lock");
    }
    if actor == Actor::User {
        return Ok(Leave::Given);
    }
    let has_lapsed = actor != Actor::Agent && before.lock_has_lapsed(now);
    let touches_lock = before.locked != after.locked && !has_lapsed
        || before.locked && (is_reworded || is_retired || !was_live && is_live)
        || before.locked
            && (actor == Actor::Agent && is_annotated
                || is_outsider && before.metadata != after.metadata);
    if touches_lock {
        return refuse(before, "{id} is locked, or would be, and only the user changes a lock");
    }
    if !is_outsider {
        return Ok(Leave::Given);
    }
    if after.is_users() && (!before.is_users() || is_reworded || !was_live && is_live) {
        return refuse(
            before,
            "only the user speaks in the user's name, or brings their words back",
        );
    }
    if before.turn().is_some() && !was_live && is_live {
        return refuse(before, "{id} holds the user's words, so only the user brings it back");
    }
    if after.is_users() && before.guards != after.guards {
        return refuse(before, "only the user changes what a rule guards, in a terminal");
    }
    let is_cleared = before.confidence.is_disputed() && !after.confidence.is_disputed();
    if actor == Actor::Agent && is_cleared && before.kind.is_plain() && !is_reworded {
        return refuse(before, "{id} was called harmful, and only the user takes that back");
    }
    let is_silenced =
        !before.locked && after.confidence.is_disputed() && !before.confidence.is_disputed();
    let is_weakened = is_reworded || is_retired || is_silenced || !after.is_users();
    if !before.is_users() || !was_live || !is_weakened {
        return Ok(Leave::Given);
    }
    match actor {
        // Records that a team keeps together, such as entities.
        Actor::Teammate if !before.kind.is_plain() => Ok(Leave::WithNotice),
        Actor::Teammate => refuse(before, "{id} is the user's own, and no teammate changes it"),
        _ if before.guard().is_empty() => Ok(Leave::WithNotice),
        _ => refuse(before, "{id} holds up calls, so only the user changes or drops it"),
    }
}

impl Memory {
    fn is_users(&self) -> bool {
        self.source == Source::User || self.locked
    }

    /// The teammate who has locked it for themselves.
    pub fn teammate_lock(&self) -> Option<&str> {
        self.authors.iter().find(|(_, voice)| voice.locked).map(|(name, _)| name.as_str())
    }

    /// The teammate whose own statement it is.
    pub(crate) fn owner(&self) -> Option<&str> {
        let stated = self.authors.iter().find(|(_, voice)| voice.source == Source::User);
        let stated = stated.filter(|_| self.kind.is_plain()).map(|(name, _)| name.as_str());
        self.teammate_lock().or(stated)
    }

    pub(crate) fn lock_has_lapsed(&self, now: Timestamp) -> bool {
        let end = self.metadata.get(LOCK_END).and_then(|end| parse_time(end.as_str()?).ok());
        self.locked && end.is_some_and(|end| end <= now)
    }

    /// Whether aelf may retire `other` for this unasked. Only the user replaces what the user said,
    /// nothing replaces a lock but another, and a project's exception leaves the rule standing elsewhere.
    pub(crate) fn may_supersede(&self, other: &Self) -> bool {
        let is_trusted = match self.source {
            Source::User => true,
            Source::Unattended => false,
            Source::Teammate => other.source == Source::Teammate,
            _ => !other.is_users(),
        };
        is_trusted
            && self.scope == other.scope
            && (self.locked || !other.locked)
            && (other.owner().is_none() || other.source == Source::User)
    }
}
