//! The names of a scope's parts.

use std::fmt;
use std::sync::Arc;

/// A scope may have parts, which change one by one. Inside the library each is a scope of its own,
/// whose name has this between the whole's name and the part's.
const PART_MARK: &str = "\0part ";

pub(crate) fn part_name(scope: &str, part: impl fmt::Display) -> Arc<str> {
    format!("{scope}{PART_MARK}{part}").into()
}

pub(crate) fn is_part(scope: &str) -> bool {
    scope.contains(PART_MARK)
}

/// The scope as the caller knows it.
pub(crate) fn whole_of(scope: &str) -> &str {
    scope
        .split_once(PART_MARK)
        .map_or(scope, |(whole, _)| whole)
}
