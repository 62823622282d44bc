//! The promises that a run is held to.

use super::knowledge::{Horizon, Tick};
use super::wanted::State;

/// What a write may leave on the bridge, as of when it was sent.
#[derive(Debug)]
pub(super) struct Promise {
    pub(super) states: Vec<State>,
    pub(super) process: u32,
    pub(super) horizon: Horizon,
    pub(super) planned: Horizon,
    /// Another owner's flow that was written by now must survive.
    pub(super) warned_until: Tick,
    pub(super) may_spare: bool,
}

/// A promise that was not kept.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Broken {
    #[error("the bridge holds neither an old state nor a new one: {0}")]
    Mixture(String),
    /// Another owner's flow, group or port was overwritten or deleted.
    #[error("what is not ours was touched: {0}")]
    Trespass(String),
    #[error("success was reported, but {0}")]
    FalseHealth(String),
    #[error("a transaction was rejected for no fault of its own: {0}")]
    WrongRejection(String),
    #[error("the faults are over, but {0}")]
    Divergence(String),
    #[error("the guard did not restore {0}")]
    Forgotten(String),
    #[error("what was deleted on purpose, or has expired, is back: {0}")]
    Revived(String),
    #[error("the guard wrote what it should not have remembered: {0}")]
    Invented(String),
    #[error("the guard restored something wrongly: {0}")]
    Altered(String),
    #[error("one bundle made {0} deletions, which is over the limit")]
    OverLimit(usize),
    #[error("it never rests")]
    BusyLoop,
    #[error("an intact bridge was written to")]
    NeedlessWrite,
    #[error("a sound connection was dropped: {0}")]
    NeedlessDisconnect(String),
}

pub(super) type Verdict = Result<(), Broken>;
