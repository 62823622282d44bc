//! Validates desired state without a switch.

use std::fmt;
use std::sync::Arc;

use getset::Getters;

use crate::bridge::{Batch, elements, overridden_lines, undefined_in};
use crate::model::{Contents, Error, Place, Problem, Report, compare, needs};

/// A line that has no effect, because a later line of the same text has its table, priority and
/// match. ovs-ofctl does the same, but it is seldom meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Getters)]
pub struct Overridden {
    /// The line that has no effect.
    #[getset(get = "pub")]
    earlier: Place,
    /// The line that replaces it.
    #[getset(get = "pub")]
    later: Place,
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
    let pairs = overridden_lines(batch_of(scopes))?.into_iter();
    let mut lines: Vec<Overridden> = pairs
        .map(|(earlier, later)| Overridden { earlier, later })
        .collect();
    lines.sort();
    Ok(lines)
}

/// What would change on a bridge that has the scopes `before`, if it were given those `after`.
/// It fails as [`check`] does.
#[doc(hidden)]
pub fn difference<N: Into<Arc<str>>>(
    before: impl IntoIterator<Item = (N, Contents)>,
    after: impl IntoIterator<Item = (N, Contents)>,
) -> Result<Report, Error> {
    let before = Vec::from_iter(elements(batch_of(before))?.into_iter().map(|it| it.0));
    Ok(compare(&before, &elements(batch_of(after))?, usize::MAX))
}

fn batch_of<N: Into<Arc<str>>>(scopes: impl IntoIterator<Item = (N, Contents)>) -> Batch {
    let scopes = scopes.into_iter().map(|(name, it)| (name.into(), it));
    Batch {
        scopes: scopes.collect(),
        ..Batch::default()
    }
}

/// Lists the groups and meters that the named scopes use and do not define. A restart loses those,
/// and the switch then refuses what uses them.
pub fn undefined_resources<'a>(
    scopes: impl IntoIterator<Item = (&'a str, &'a Contents)>,
) -> Vec<Problem> {
    let users = |contents: &Contents| {
        let flows = contents
            .flows()
            .iter()
            .filter(|it| needs(it.view()).next().is_some());
        (flows.cloned().collect::<Contents>()).with_resources(contents.resources().iter().cloned())
    };
    undefined_in(Batch {
        scopes: scopes
            .into_iter()
            .map(|(name, it)| (name.into(), users(it)))
            .collect(),
        ..Batch::default()
    })
}
