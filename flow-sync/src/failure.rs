//! Tells the user why a command failed.

use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use flow_programmer::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cli::LogFormat;
use crate::input::InputError;
use crate::output::one_line;

const MAX_MESSAGE_CHARS: usize = 8000;

/// An error as the user sees it. A daemon can send one to the command that has asked it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    /// The mistakes in a file, in colour with their lines quoted, and as JSON.
    snippets: Option<String>,
    mistakes: Option<Value>,
}

impl From<&anyhow::Error> for Failure {
    fn from(error: &anyhow::Error) -> Self {
        let input = error.downcast_ref::<InputError>();
        error.downcast_ref().cloned().unwrap_or_else(|| Self {
            message: describe(error),
            snippets: input.and_then(InputError::snippets),
            mistakes: input.and_then(InputError::mistakes).map(|it| json!(it)),
        })
    }
}

pub fn report(error: &anyhow::Error, json: bool, log_format: LogFormat) -> ExitCode {
    let Failure {
        message,
        snippets,
        mistakes,
    } = error.into();
    let style = AnsiColor::Red.on_default().bold();
    // If standard error is closed, the exit code is all that can be reported.
    let _ = match snippets {
        _ if log_format == LogFormat::Json => {
            tracing::error!("{message}");
            Ok(())
        }
        Some(snippets) => writeln!(anstream::stderr(), "{snippets}"),
        None => writeln!(anstream::stderr(), "{style}error{style:#}: {message}"),
    };
    if json {
        let mut object = json!({ "error": message });
        if let Some(mistakes) = mistakes {
            object["mistakes"] = mistakes;
        }
        let _ = writeln!(std::io::stdout(), "{object}");
    }
    ExitCode::from(2)
}

/// The error and its causes, with advice such as the flag that overrides it.
pub fn describe(error: &anyhow::Error) -> String {
    let advice = match error.downcast_ref::<Error>() {
        Some(Error::Empty { .. }) => "; pass --allow-empty if that is meant",
        Some(Error::TooManyDeletes { .. }) => "; raise --max-deletes if that is meant",
        Some(Error::WouldHold(_)) => "; correct that, or leave out --strict",
        Some(Error::Refused(_)) => "; no flow was changed",
        _ => "",
    };
    printable(&format!("{error:#}")) + advice
}

/// A message may quote an argument, a file or a peer, and none of them may flood or steer a terminal.
fn printable(message: &str) -> String {
    let mut chars = message.chars();
    let shown: String = chars.by_ref().take(MAX_MESSAGE_CHARS).collect();
    let lines: Vec<String> = shown.split('\n').map(one_line).collect();
    lines.join("\n") + chars.next().map_or("", |_| "...")
}
