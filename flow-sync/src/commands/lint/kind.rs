//! The kinds of finding.

use std::str::FromStr;

use anyhow::{Error, anyhow};

use crate::output::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Shadowed,
    Ambiguous,
    EmptyTable,
    Unreachable,
    Undefined,
}

impl Kind {
    const ALL: [Self; 5] = [
        Self::Shadowed,
        Self::Ambiguous,
        Self::EmptyTable,
        Self::Unreachable,
        Self::Undefined,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Shadowed => "shadowed",
            Self::Ambiguous => "ambiguous",
            Self::EmptyTable => "empty_table",
            Self::Unreachable => "unreachable",
            Self::Undefined => "undefined",
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == word);
        found.ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            let word = one_line(word);
            anyhow!("`{word:.40}` is not a kind of finding; use one of {known}")
        })
    }
}
