//! Where a piece of desired state came from.

use std::fmt;
use std::sync::Arc;

use super::whole_of;

/// A scope and, for what was parsed from text, the line. It prints as `scope:line`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub(crate) scope: Arc<str>,
    pub(crate) line: Option<u32>,
}

impl Place {
    /// The scope's name.
    pub fn scope(&self) -> &str {
        whole_of(&self.scope)
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scope())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
