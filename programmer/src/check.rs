//! Validates desired state without a switch.

use std::fmt;
use std::sync::Arc;

use crate::desired::{Batch, Contents, Desired};
use crate::error::Error;
use crate::place::Place;
use crate::resource::Resources;

/// A line that has no effect, because a later line of the same text has its table, priority and
/// match. ovs-ofctl does the same, but it is seldom meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overridden {
    earlier: Place,
    later: Place,
}

impl Overridden {
    /// The line that has no effect.
    pub fn earlier(&self) -> &Place {
        &self.earlier
    }

    /// The line that replaces it.
    pub fn later(&self) -> &Place {
        &self.later
    }
}

impl fmt::Display for Overridden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { earlier, later } = self;
        write!(
            f,
            "{earlier}: this flow has no effect, as {later} has the same table, priority and match"
        )
    }
}

/// Checks that the named scopes can be desired together, and lists the lines that have no effect.
///
/// # Errors
///
/// [`Error::Collision`] if two different things want one place on the switch, and
/// [`Error::Refused`] if a value is longer than the tunnel option that the scopes map for it.
pub fn check<N: Into<Arc<str>>>(
    scopes: impl IntoIterator<Item = (N, Contents)>,
) -> Result<Vec<Overridden>, Error> {
    let scopes = scopes
        .into_iter()
        .map(|(name, contents)| (name.into(), contents))
        .collect();
    let mut desired = Desired::default();
    desired.apply(Batch {
        scopes,
        ..Batch::default()
    })?;
    if let Some(error) = desired.overlong_option(&Resources::new()) {
        return Err(error);
    }
    let place = |at| desired.table.versions.place(at);
    let overridden = desired.table.overridden();
    let mut lines: Vec<Overridden> = overridden
        .map(|(earlier, later)| Overridden {
            earlier: place(earlier),
            later: place(later),
        })
        .collect();
    lines.sort();
    Ok(lines)
}
