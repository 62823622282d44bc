//! What an operator can have a guard forget.

/// What a guard should stop remembering; see [`Programmer::forget`](crate::Programmer::forget).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Forget {
    /// What it cannot restore, such as the flows of a port that has gone for good.
    Held,
    /// The restored flows that their owner has not written since. They are not restored again.
    Unconfirmed,
    /// Everything. It starts again from what the bridge holds.
    All,
    /// For a rollback. It drops the lost flows that wait for no port, and marks the rest as confirmed.
    #[doc(hidden)]
    Doubts,
}
