//! Why the switch would refuse a flow or an action.

use crate::field::Field;
use crate::lex::ParseError;

/// Why something that was being built is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}; {}", .details.message, .details.help)]
pub struct BuildError {
    details: Box<Details>,
}

/// Boxed, because every step of encoding an action returns this error's `Result`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    help: String,
}

impl BuildError {
    #[cold]
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        let (message, help) = (message.into(), help.into());
        let details = Box::new(Details { message, help });
        Self { details }
    }

    pub(crate) fn about(field: Field, problem: &str, fix: impl Into<String>) -> Self {
        Self::new(format!("`{field}` {problem}"), fix)
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.details.message
    }

    /// The fix.
    pub fn help(&self) -> Option<&str> {
        Some(&self.details.help)
    }

    /// As an error about `token`.
    #[cold]
    pub(crate) fn at(self, token: &str) -> ParseError {
        ParseError::at(token, self.details.message).with_help(self.details.help)
    }
}
