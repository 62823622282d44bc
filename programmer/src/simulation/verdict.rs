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
    #[error("what is not ours was touched: {0}")]
    Trespass(String),
    #[error("success was reported, but {0}")]
    FalseHealth(String),
    #[error("a transaction was rejected for no fault of its own: {0}")]
    Injustice(String),
    #[error("the faults are over, but {0}")]
    Divergence(String),
    #[error("it never rests")]
    BusyLoop,
    #[error("an intact bridge was written to")]
    NeedlessWrite,
    #[error("a sound connection was dropped: {0}")]
    Quarrel(String),
}

pub(super) type Verdict = Result<(), Broken>;
