//! Keeps the shared scopes in step with PostgreSQL, on a thread of its own. No prompt waits for it.

mod connection;
mod database;

use std::time::{Duration, Instant};

use aelf_memory::policy::Actor;
use aelf_memory::sharing::Side;
use aelf_memory::text::hex_hash;
use aelf_memory::{LOAD_TIMEOUT, Scope};
use anyhow::{Context, Result, ensure};
use database::{BATCH, Database, Listed};
use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use crate::sidecar::Sidecar;
use crate::worker::Worker;

pub const SHARES: &str = "shares";
/// Those that have ended, and still hear of purges.
pub const FORMER_SHARES: &str = "former-shares";
pub const AUTHOR: &str = "author";
/// Between rounds while aelf is in use. After that it grows with the time since, up to the longest.
const PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// A laptop is often offline for a moment, which is nothing to be told of.
const TELL_AFTER_FAILURES: u32 = 60;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// `project:NAME`, `namespace:NAME` or `global:PERSON`.
    pub name: String,
    pub scope: Scope,
    /// When it began here.
    #[serde(default)]
    since: Timestamp,
    /// A hash of the address that it was last in step with.
    #[serde(default)]
    server: Option<String>,
}

#[derive(Default)]
pub struct Sharing {
    pub worker: Worker,
    /// With the settings that it was opened by. Held for a whole round.
    database: Mutex<Option<((String, String), Database)>>,
    /// How the last round went, and how many have failed in a row.
    last: Mutex<(Option<Result<Timestamp, String>>, u32)>,
    last_use: Mutex<Option<Instant>>,
    used: Condvar,
}

impl Sharing {
    /// Notes that aelf is in use, so that the next round comes soon.
    pub fn hasten(&self) {
        *self.last_use.lock() = Some(Instant::now());
        self.used.notify_one();
    }

    fn pause(&self, round_began: Instant) {
        std::thread::sleep(PAUSE);
        let mut last_use = self.last_use.lock();
        if last_use.is_none_or(|at| at < round_began) {
            let idle = last_use.map_or(LONGEST_PAUSE, |at| at.elapsed() / 2);
            self.used.wait_for(&mut last_use, idle.min(LONGEST_PAUSE));
        }
    }

    pub fn state(&self) -> Option<Result<Timestamp, String>> {
        self.last.lock().0.clone()
    }
}

impl Sidecar {
    fn is_sharing(&self) -> bool {
        !self.config.get().postgres_url.is_empty()
    }

    /// Starts the rounds unless they are going. They end at a failure, until this is called again.
    pub fn keep_sharing(&self) {
        if !self.is_sharing() {
            *self.sharing.last.lock() = Default::default();
        } else if self.sharing.worker.backlog().0 == 0 {
            self.sharing.worker.ensure("sharing", |sidecar| {
                let mut began = Instant::now();
                while sidecar.is_sharing() && sidecar.share_now().is_ok() {
                    sidecar.sharing.pause(began);
                    began = Instant::now();
                }
                drop(sidecar.sharing.database.lock().take());
                Ok(())
            });
        }
    }

    pub fn shares(&self) -> Result<Vec<Share>> {
        Ok(self.engine.read(|store| store.setting(SHARES))?.unwrap_or_default())
    }

    fn edit_shares(&self, edit: impl FnOnce(&mut Vec<Share>)) -> Result<()> {
        let mut shares = self.shares()?;
        let mut former = [self.former_shares()?, shares.clone()].concat();
        edit(&mut shares);
        former.retain(|old| shares.iter().all(|share| share.name != old.name));
        self.projects.save(&self.engine)?;
        self.engine.write("", |change| {
            change.set(SHARES, &shares).and_then(|()| change.set(FORMER_SHARES, &former))
        })
    }

    fn former_shares(&self) -> Result<Vec<Share>> {
        Ok(self.engine.read(|store| store.setting(FORMER_SHARES))?.unwrap_or_default())
    }

    /// A scope that is shared under another name now keeps its purges on record for that one.
    fn send_purges_to_former_shares(&self, database: &Database, listed: &[Listed]) -> Result<()> {
        let (former, current) = (self.former_shares()?, self.shares()?);
        let mut sent = Vec::new();
        for share in former.iter().filter(|share| listed.iter().any(|one| one.name == share.name)) {
            let purges = self.side(database, share).purges()?;
            if !purges.is_empty() {
                let version = database.lock(&share.name)?;
                let known = database.known(&share.name, &purges)?;
                let there: Vec<_> =
                    purges.iter().filter(|purge| known.contains(&purge.id)).cloned().collect();
                database.commit(&share.name, version, &there)?;
                sent.extend(
                    current.iter().all(|one| one.scope != share.scope).then_some((share, purges)),
                );
            }
        }
        sent.into_iter()
            .try_for_each(|(share, purges)| self.side(database, share).purges_sent(&purges))
    }

    /// The configured name, or else the one that git had when it was first needed.
    fn author(&self) -> Result<String> {
        let configured =
            Some(self.config.get().author.trim().to_owned()).filter(|name| !name.is_empty());
        if let Some(name) = configured.or(self.engine.read(|store| store.setting(AUTHOR))?) {
            return Ok(name);
        }
        let name = git2::Config::open_default()
            .and_then(|git| git.get_string("user.name"))
            .unwrap_or_default();
        self.engine.write("", |change| change.set(AUTHOR, &name)).map(|()| name)
    }

    /// After a failure the connection is dropped, which rolls back whatever it had begun.
    fn with_database<T>(&self, work: impl Fn(&Database) -> Result<T>) -> Result<T> {
        ensure!(
            self.is_sharing(),
            "no database is set; put postgres_url in {}",
            self.home.config().display()
        );
        let (mut held, settings) = (
            self.sharing.database.lock(),
            (self.config.get().postgres_url.clone(), self.author()?),
        );
        // The server may have restarted since this connection was last used.
        if let Some((_, database)) = held.as_ref().filter(|(opened_by, _)| *opened_by == settings)
            && let Ok(done) = work(database)
        {
            return Ok(done);
        }
        *held = None;
        let database = Database::open(&settings.0, &settings.1)?;
        work(&database).inspect(|_| *held = Some((settings, database)))
    }

    /// Takes in all that is new and sends all that is unsent, and gives my name there.
    pub fn share_now(&self) -> Result<String> {
        let done =
            self.with_database(|database| self.round(database).map(|()| database.me.clone()));
        let mut last = self.sharing.last.lock();
        match &done {
            _ if !self.is_sharing() => {}
            Ok(_) => *last = (Some(Ok(self.engine.now())), 0),
            Err(cause) => {
                let problem = aelf_memory::redact::redact(&format!("{cause:#}")).into_owned();
                if last.1 == 0 {
                    tracing::warn!("sharing has stopped: {problem}");
                } else if last.1 == TELL_AFTER_FAILURES {
                    self.alerts.raise(
                        "sharing",
                        format!("aelf is not sharing for now: {problem}. Nothing is lost."),
                    );
                }
                *last = (Some(Err(problem)), last.1.saturating_add(1));
            }
        }
        done
    }

    fn round(&self, database: &Database) -> Result<()> {
        let mut listed = database.shares()?;
        if self.agree_on_shares(database, &listed)? {
            listed = database.shares()?;
        }
        self.send_purges_to_former_shares(database, &listed)?;
        // Vectors are only taken if they are of the model here, which is known once it has loaded.
        self.engine.model_state(LOAD_TIMEOUT);
        for share in self.shares()? {
            let there = listed
                .iter()
                .find(|one| one.name == share.name)
                .context("a share was removed just now")?;
            self.exchange(database, &share, there)?;
        }
        Ok(())
    }

    /// What I share or stop sharing on one machine holds on all of mine. Tells whether the
    /// database had to be told of any.
    fn agree_on_shares(&self, database: &Database, listed: &[Listed]) -> Result<bool> {
        let (known, mut told) = (self.shares()?, false);
        let server = Some(self.server());
        for share in &known {
            match listed.iter().find(|one| one.name == share.name).and_then(|one| one.is_mine) {
                Some(true) if share.server == server => {}
                Some(true) => self.edit_shares(|shares| {
                    for one in shares.iter_mut().filter(|one| *one == share) {
                        one.server.clone_from(&server);
                    }
                })?,
                Some(false) => self.edit_shares(|shares| shares.retain(|one| one != share))?,
                // Another database may be other people's.
                None if share.server.is_some() && share.server != server => {
                    self.edit_shares(|shares| shares.retain(|one| one != share))?;
                    let advice = format!(
                        "aelf no longer shares {}, as postgres_url names another database. `aelf share` shares it there.",
                        share.name
                    );
                    self.alerts.raise(&share.name, advice);
                }
                None => told = self.join(database, share).map(|()| true)?,
            }
        }
        for there in listed.iter().filter(|one| {
            one.is_mine == Some(true) && known.iter().all(|share| share.name != one.name)
        }) {
            let former = self.former_shares()?.into_iter().rfind(|one| one.name == there.name);
            let scope = match (there.name.split_once(':'), there.project.clone()) {
                _ if let Some(former) = former.filter(|one| one.server == server) => former.scope,
                (Some(("project", _)), Some(identity)) => {
                    Scope::of_project(self.projects.admit(identity, self.engine.now()))
                }
                (Some(("namespace", name)), _) => {
                    Scope { namespace: Some(name.to_owned()), ..Scope::default() }
                }
                (Some(("global", person)), _) if person == database.me => Scope::default(),
                _ => continue,
            };
            if self.shares()?.iter().all(|share| share.scope != scope) {
                self.edit_shares(|shares| shares.push(self.new_share(there.name.clone(), scope)))?;
            }
        }
        Ok(told)
    }

    fn new_share(&self, name: String, scope: Scope) -> Share {
        Share { name, scope, since: self.engine.now(), server: Some(self.server()) }
    }

    /// Tells databases apart, whatever the account and the options.
    fn server(&self) -> String {
        let config = self.config.get();
        let address = config.postgres_url.rsplit('@').next().unwrap_or_default();
        hex_hash(&[address.split('?').next().unwrap_or_default().trim()])
    }

    fn join(&self, database: &Database, share: &Share) -> Result<()> {
        let identity = share.scope.project.and_then(|id| Some(self.projects.get(id)?.identity()));
        database.set_member(&share.name, identity.as_ref(), true)
    }

    /// Starts sharing a scope. A project joins the share called `label`, if there is one.
    pub fn start_sharing(&self, scope: Scope, label: Option<&str>, folder: &str) -> Result<Share> {
        let share = self.with_database(|database| {
            let name = match (&scope.namespace, scope.project, label) {
                (Some(namespace), ..) => format!("namespace:{namespace}"),
                (None, None, _) => format!("global:{}", database.me),
                (None, Some(_), Some(label)) => format!("project:{}", label.trim()),
                (None, Some(_), None) => self.usual_name(database, &scope, folder)?,
            };
            let current =
                self.shares()?.into_iter().find(|one| one.name == name && one.scope == scope);
            let share = current.unwrap_or(self.new_share(name, scope.clone()));
            self.join(database, &share)?;
            for left in self
                .shares()?
                .iter()
                .filter(|one| one.scope == share.scope && one.name != share.name)
            {
                database.set_member(&left.name, None, false)?;
            }
            self.edit_shares(|shares| {
                shares.retain(|one| one.name != share.name && one.scope != share.scope);
                shares.push(share.clone());
            })?;
            Ok(share)
        })?;
        self.share_now().map(|_| share)
    }

    /// The share that a project is in, else that of its remote, else one called as its folder is.
    fn usual_name(&self, database: &Database, scope: &Scope, folder: &str) -> Result<String> {
        let remote = scope.project.and_then(|id| self.projects.get(id)?.identity().remote);
        let is_clone =
            |one: &Listed| one.project.as_ref().and_then(|there| there.remote.clone()) == remote;
        let listed = database.shares()?;
        let current = self.shares()?.into_iter().find(|share| share.scope == *scope);
        let cloned = listed.iter().find(|one| remote.is_some() && is_clone(one));
        if let Some(name) = current.map(|share| share.name).or(cloned.map(|one| one.name.clone())) {
            return Ok(name);
        }
        let name = format!("project:{folder}");
        ensure!(
            listed.iter().all(|one| one.name != name || is_clone(one)),
            "another repository is shared as {name}. `aelf share --as NAME` gives this one its \
             own name, or joins that one"
        );
        Ok(name)
    }

    pub fn stop_sharing(&self, scope: &Scope) -> Result<Share> {
        let share = self.shares()?.into_iter().find(|share| share.scope == *scope);
        let share = share.context("this is not shared; `aelf shares` lists what is")?;
        self.with_database(|database| {
            database.set_member(&share.name, None, false)?;
            self.edit_shares(|shares| shares.retain(|one| *one != share))
        })?;
        Ok(share)
    }

    fn side<'a>(&'a self, database: &'a Database, share: &'a Share) -> Side<'a> {
        Side { engine: &self.engine, scope: &share.scope, me: &database.me, since: share.since }
    }

    /// Takes in all that is `there`, and gives the last version taken.
    fn catch_up_with(&self, database: &Database, side: Side, there: &Listed) -> Result<i64> {
        let version = side.position(&there.epoch, there.version)?.version;
        let catch_up = || self.take_in(database, side, &there.name, version..there.version);
        let is_far_behind = there.version - version > i64::from(BATCH);
        if is_far_behind { self.engine.in_bulk(catch_up) } else { catch_up() }
    }

    fn exchange(&self, database: &Database, share: &Share, there: &Listed) -> Result<()> {
        let side = self.side(database, share);
        let mut version = self.catch_up_with(database, side, there)?;
        loop {
            let mut outgoing = side.outgoing(BATCH)?;
            if !outgoing.records.is_empty() {
                let latest = database.lock(&there.name)?;
                if latest != version {
                    version = self.take_in(database, side, &there.name, version..latest)?;
                    outgoing = side.outgoing(BATCH)?;
                }
                let known = database.known(&there.name, &outgoing.records)?;
                outgoing.withhold_the_past(|id| known.contains(&id));
                version = database.commit(&there.name, version.max(latest), &outgoing.records)?;
            }
            side.sent(&outgoing, version)?;
            if !outgoing.is_partial {
                return Ok(());
            }
        }
    }

    /// Takes in at least these versions, and gives the last one taken.
    fn take_in(
        &self,
        database: &Database,
        side: Side,
        share: &str,
        mut versions: std::ops::Range<i64>,
    ) -> Result<i64> {
        while !versions.is_empty() {
            let (numbers, records): (Vec<_>, Vec<_>) =
                database.after(share, versions.start)?.into_iter().unzip();
            versions.start = numbers.last().copied().unwrap_or(versions.end);
            for actor in [Actor::Replay, Actor::Teammate] {
                let doomed = side.doomed(&records, actor)?;
                if !doomed.is_empty()
                    && let Err(cause) = self.purge(actor, &doomed)
                {
                    // If only a backup is left holding it, that is tried again each night.
                    ensure!(side.doomed(&records, actor)?.is_empty(), "{cause:#}");
                }
            }
            side.take_in(records, versions.start)?;
            self.after_write(side.scope);
        }
        Ok(versions.start)
    }

    /// The shares that no other machine is dreaming over, with what the last dreamer did taken in.
    fn claim(&self, database: &Database, shares: &[Share]) -> Result<Vec<Share>> {
        database.begin_dream()?;
        let mut claimed = Vec::new();
        for share in shares {
            claimed.extend(database.claim_dream(&share.name)?.then(|| share.clone()));
        }
        for there in database.shares()? {
            if let Some(share) = claimed.iter().find(|share| share.name == there.name) {
                self.catch_up_with(database, self.side(database, share), &there)?;
            }
        }
        Ok(claimed)
    }

    /// Runs `dream` with the shared scopes that it has to leave alone: those that another machine is
    /// dreaming over, and all of them while the database cannot be asked.
    pub fn dreaming_alone<T>(&self, dream: impl FnOnce(&[Scope]) -> Result<T>) -> Result<T> {
        let shares = if self.is_sharing() { self.shares()? } else { Vec::new() };
        if shares.is_empty() {
            return dream(&[]);
        }
        let is_reachable = self.share_now().is_ok();
        // One connection does it all, as a pooler may have no second to give.
        let mut held = self.sharing.database.lock();
        let database = held.as_ref().map(|(_, database)| database).filter(|_| is_reachable);
        let claimed =
            database.and_then(|database| self.claim(database, &shares).ok()).unwrap_or_default();
        let except = shares.into_iter().filter(|share| !claimed.contains(share));
        let dreamt = dream(&except.map(|share| share.scope).collect::<Vec<_>>());
        // What this dream did goes out before it lets go.
        if database.is_some_and(|database| {
            self.round(database).and_then(|()| database.end_dream()).is_err()
        }) {
            *held = None;
        }
        dreamt
    }
}
