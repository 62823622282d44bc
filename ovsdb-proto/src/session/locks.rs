//! The locks that a session wants, and which of them it holds.

use std::collections::{BTreeMap, VecDeque};

use bytes::BytesMut;
use serde::Deserialize;

use super::connection::{Reply, UNHEEDED};
use super::{Event, RequestError, SessionError, State};
use crate::error::abridged;
use crate::{EncodeError, ServerError, rpc};

#[derive(Debug, Default)]
pub(super) struct Lock {
    /// A steal that has yet to be sent. It is sent once only, or two clients would rob each other
    /// at every reconnect.
    will_steal: bool,
    /// Whether the latest request was a steal.
    stole: bool,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Unasked,
    /// Notices that come before this request's reply concern an earlier request.
    Asked(u64),
    Waiting,
    Held,
}

pub(super) type Locks = BTreeMap<String, Lock>;

impl Lock {
    pub(super) fn is_held(&self) -> bool {
        self.stage == Stage::Held
    }

    fn enter(&mut self, stage: Stage, name: &str, events: &mut VecDeque<Event>) {
        match (self.is_held(), stage == Stage::Held) {
            (false, true) => events.push_back(Event::Locked(name.to_owned())),
            (true, false) => events.push_back(Event::Unlocked(name.to_owned())),
            _ => {}
        }
        self.stage = stage;
    }

    /// The server takes no second request for a lock until the first is withdrawn.
    fn withdraw(&self, name: &str, out: &mut BytesMut) -> Result<(), EncodeError> {
        match self.stage {
            Stage::Unasked => Ok(()),
            _ => rpc::encode_call(UNHEEDED, "unlock", [name], out),
        }
    }
}

/// In these methods, `out` is absent while the request cannot be sent.
impl State {
    pub(super) fn want_lock(
        &mut self,
        name: &str,
        steals: bool,
        out: Option<&mut BytesMut>,
    ) -> Result<(), RequestError> {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || name.chars().next().is_none_or(|c| c.is_ascii_digit()) {
            return Err(RequestError::LockName(abridged(name)));
        }
        if self
            .locks
            .get(name)
            .is_some_and(|lock| !steals || lock.is_held())
        {
            return Ok(());
        }
        self.locks.entry(name.to_owned()).or_default().will_steal = steals;
        Ok(out.map_or(Ok(()), |out| self.ask_for_lock(name, out))?)
    }

    pub(super) fn release_lock(&mut self, name: &str, out: Option<&mut BytesMut>) {
        if let Some(mut lock) = self.locks.remove(name) {
            // The name was checked when the lock was wanted, so it can be sent.
            _ = out.map(|out| lock.withdraw(name, out));
            lock.enter(Stage::Unasked, name, &mut self.events);
        }
    }

    pub(super) fn ask_for_locks(&mut self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let unasked = self
            .locks
            .iter()
            .filter(|(_, lock)| lock.stage == Stage::Unasked || lock.will_steal);
        let names: Vec<_> = unasked.map(|(name, _)| name.clone()).collect();
        names
            .iter()
            .try_for_each(|name| self.ask_for_lock(name, out))
    }

    fn ask_for_lock(&mut self, name: &str, out: &mut BytesMut) -> Result<(), EncodeError> {
        let request = self.next_request();
        let Some(lock) = self.locks.get_mut(name) else {
            return Ok(());
        };
        lock.withdraw(name, out)?;
        lock.enter(Stage::Asked(request), name, &mut self.events);
        lock.stole = std::mem::take(&mut lock.will_steal);
        let method = if lock.stole { "steal" } else { "lock" };
        rpc::encode_call(request, method, [name], out)
    }

    /// Returns whether the reply was about a lock.
    pub(super) fn lock_replied(&mut self, id: u64, reply: Reply) -> Result<bool, SessionError> {
        #[derive(Deserialize)]
        struct Verdict {
            locked: bool,
        }
        let mut locks = self.locks.iter_mut();
        let Some((name, lock)) = locks.find(|(_, lock)| lock.stage == Stage::Asked(id)) else {
            return Ok(false);
        };
        let json = reply.map_err(|error| SessionError::Refused {
            method: "lock",
            error: ServerError::from_json(error),
        })?;
        let Verdict { locked } = rpc::parse(json.get())?;
        let stage = if locked { Stage::Held } else { Stage::Waiting };
        lock.enter(stage, name, &mut self.events);
        Ok(true)
    }

    /// Handles `locked`, or else `stolen`.
    pub(super) fn lock_noticed(
        &mut self,
        name: &str,
        locked: bool,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        let answered = |lock: &&mut Lock| matches!(lock.stage, Stage::Waiting | Stage::Held);
        let Some(lock) = self.locks.get_mut(name).filter(answered) else {
            return Ok(());
        };
        let stage = if locked { Stage::Held } else { Stage::Waiting };
        lock.enter(stage, name, &mut self.events);
        // The server keeps a robbed owner in the queue, unless that owner had stolen the lock.
        if !locked && lock.stole {
            self.ask_for_lock(name, out)?;
        }
        Ok(())
    }

    pub(super) fn lose_locks(&mut self) {
        for (name, lock) in &mut self.locks {
            lock.enter(Stage::Unasked, name, &mut self.events);
        }
    }
}
