//! Counts the memory of rows as they are read. A row can take a hundred times its text.

use std::cell::Cell;

use serde::de::Error;

/// The memory that reading one message may take.
#[derive(Debug)]
pub(crate) struct Budget {
    /// The most that a replica may take.
    limit: usize,
    left: Cell<usize>,
}

impl Budget {
    /// `held` is what earlier rows take. They stay until the message has been read in full, so the
    /// two together get half as much again as the limit.
    pub(crate) fn new(limit: usize, held: usize) -> Self {
        let left = Cell::new(with_headroom(limit).saturating_sub(held));
        Self { limit, left }
    }

    pub(crate) fn unlimited() -> Self {
        Self::new(usize::MAX, 0)
    }

    pub(crate) fn left(&self) -> usize {
        self.left.get()
    }

    /// Takes back all that was spent since this much was [left](Self::left).
    pub(crate) fn rewind(&self, left: usize) {
        self.left.set(left);
    }

    pub(crate) fn spend<E: Error>(&self, bytes: usize) -> Result<(), E> {
        let left = self.left().checked_sub(bytes).ok_or_else(|| {
            let limit = amount(with_headroom(self.limit));
            E::custom(format!(
                "the old and new rows pass the limit of {limit} in memory"
            ))
        })?;
        self.left.set(left);
        Ok(())
    }

    pub(crate) fn check_replica<E: Error>(&self, bytes: usize) -> Result<(), E> {
        if bytes > self.limit {
            let limit = amount(self.limit);
            return Err(E::custom(format!(
                "the rows pass the limit of {limit} in memory"
            )));
        }
        Ok(())
    }

    /// The parser may hold two more copies of a string while it undoes the escapes.
    pub(crate) fn check_string<E: Error>(&self, text: &str) -> Result<(), E> {
        if text.len() > self.limit / 2 {
            let limit = amount(self.limit / 2);
            return Err(E::custom(format!("a string passes the limit of {limit}")));
        }
        Ok(())
    }

    /// A list is copied as it grows and as it is sorted.
    pub(crate) fn check_members<E: Error>(&self, count: usize) -> Result<(), E> {
        let limit = self.limit / 128;
        if count > limit {
            return Err(E::custom(format!(
                "a set or a map passes the limit of {limit} members"
            )));
        }
        Ok(())
    }
}

fn with_headroom(limit: usize) -> usize {
    limit.saturating_add(limit / 2)
}

pub(crate) fn amount(bytes: usize) -> String {
    match bytes % (1 << 20) {
        0 => format!("{} MiB", bytes >> 20),
        _ => format!("{bytes} bytes"),
    }
}
