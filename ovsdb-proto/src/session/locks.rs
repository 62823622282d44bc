//! The locks that a session wants, and which of them it holds.

use std::collections::{BTreeMap, VecDeque};

use bytes::BytesMut;
use serde::Deserialize;

use super::connection::{IGNORED_ID, Reply};
use super::{Event, RequestError, SessionError, State};
use crate::error::abridged;
use crate::{EncodeError, ServerError, rpc};

#[derive(Debug, Default)]
pub(super) struct Lock {
    /// Whether a steal has yet to be sent. It is sent only once, or two clients would take the lock
    /// from each other at every reconnect.
    will_steal: bool,
    /// Whether the latest request was a steal.
    stole: bool,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Unasked,
    /// Notifications that come before this request's reply concern an earlier request.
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
            _ => rpc::encode_call(IGNORED_ID, "unlock", [name], out),
        }
    }
}

/// Queues for a lock, or steals it. Without `out`, the request waits for the next sync.
pub(super) fn acquire(
    state: &mut State,
    name: &str,
    steals: bool,
    out: Option<&mut BytesMut>,
) -> Result<(), RequestError> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || name.chars().next().is_none_or(|c| c.is_ascii_digit()) {
        return Err(RequestError::LockName(abridged(name)));
    }
    if let Some(lock) = state.locks.get(name)
        && (!steals || lock.is_held())
    {
        return Ok(());
    }
    state.locks.entry(name.to_owned()).or_default().will_steal = steals;
    if let Some(out) = out {
        request(state, name, out)?;
    }
    Ok(())
}

pub(super) fn release(state: &mut State, name: &str, out: Option<&mut BytesMut>) {
    if let Some(mut lock) = state.locks.remove(name) {
        // The name was checked when the lock was wanted, so it can be sent.
        _ = out.map(|out| lock.withdraw(name, out));
        lock.enter(Stage::Unasked, name, &mut state.events);
    }
}

pub(super) fn request_all(state: &mut State, out: &mut BytesMut) -> Result<(), EncodeError> {
    let unasked = state
        .locks
        .iter()
        .filter(|(_, lock)| lock.stage == Stage::Unasked || lock.will_steal);
    let names: Vec<_> = unasked.map(|(name, _)| name.clone()).collect();
    names.iter().try_for_each(|name| request(state, name, out))
}

fn request(state: &mut State, name: &str, out: &mut BytesMut) -> Result<(), EncodeError> {
    let id = state.next_request();
    let Some(lock) = state.locks.get_mut(name) else {
        return Ok(());
    };
    lock.withdraw(name, out)?;
    lock.enter(Stage::Asked(id), name, &mut state.events);
    lock.stole = std::mem::take(&mut lock.will_steal);
    let method = if lock.stole { "steal" } else { "lock" };
    rpc::encode_call(id, method, [name], out)
}

/// Returns whether the reply was about a lock.
pub(super) fn handle_reply(state: &mut State, id: u64, reply: Reply) -> Result<bool, SessionError> {
    #[derive(Deserialize)]
    struct LockResult {
        locked: bool,
    }
    let mut locks = state.locks.iter_mut();
    let Some((name, lock)) = locks.find(|(_, lock)| lock.stage == Stage::Asked(id)) else {
        return Ok(false);
    };
    let json = reply.map_err(|error| SessionError::Refused {
        method: "lock",
        error: ServerError::from_json(error),
    })?;
    let LockResult { locked } = rpc::parse(json.get())?;
    let stage = if locked { Stage::Held } else { Stage::Waiting };
    lock.enter(stage, name, &mut state.events);
    Ok(true)
}

/// Handles a `locked` notification or, if `locked` is false, a `stolen` one.
pub(super) fn handle_notification(
    state: &mut State,
    name: &str,
    locked: bool,
    out: &mut BytesMut,
) -> Result<(), EncodeError> {
    let answered = |lock: &&mut Lock| matches!(lock.stage, Stage::Waiting | Stage::Held);
    let Some(lock) = state.locks.get_mut(name).filter(answered) else {
        return Ok(());
    };
    let stage = if locked { Stage::Held } else { Stage::Waiting };
    lock.enter(stage, name, &mut state.events);
    // An owner whose lock is stolen stays in the queue, unless it had stolen the lock itself.
    if !locked && lock.stole {
        request(state, name, out)?;
    }
    Ok(())
}

pub(super) fn lose_all(state: &mut State) {
    for (name, lock) in &mut state.locks {
        lock.enter(Stage::Unasked, name, &mut state.events);
    }
}
