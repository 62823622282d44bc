//! Tells the user why a command failed.

use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use flow_programmer::Error;
use serde_json::json;

use crate::cli::LogFormat;
use crate::input::InputError;
use crate::output::one_line;

/// In characters.
const MAX_MESSAGE_LEN: usize = 8000;

pub fn report(error: &anyhow::Error, json: bool, log_format: LogFormat) -> ExitCode {
    let message = describe(error);
    let style = AnsiColor::Red.on_default().bold();
    let input = error.downcast_ref::<InputError>();
    // With nowhere to write, the exit code has to do.
    let _ = match input.and_then(InputError::snippets) {
        _ if log_format == LogFormat::Json => {
            tracing::error!("{message}");
            Ok(())
        }
        Some(snippets) => writeln!(anstream::stderr(), "{snippets}"),
        None => writeln!(anstream::stderr(), "{style}error{style:#}: {message}"),
    };
    if json {
        let mut object = json!({ "error": message });
        if let Some(mistakes) = input.and_then(InputError::mistakes) {
            object["mistakes"] = json!(mistakes);
        }
        let _ = writeln!(std::io::stdout(), "{object}");
    }
    ExitCode::from(2)
}

/// One line, with the flag that helps.
pub fn describe(error: &anyhow::Error) -> String {
    let advice = match error.downcast_ref::<Error>() {
        Some(Error::Empty { .. }) => "; pass --allow-empty if that is meant",
        Some(Error::TooManyDeletes { .. }) => "; raise --max-deletes if that is meant",
        Some(Error::Refused(_)) => "; no flow was changed",
        _ => "",
    };
    printable(&format!("{error:#}")) + advice
}

/// A message may quote an argument, a file or a peer, and none of them may flood or steer a terminal.
fn printable(message: &str) -> String {
    let mut chars = message.chars();
    let shown: String = chars.by_ref().take(MAX_MESSAGE_LEN).collect();
    let lines: Vec<String> = shown.split('\n').map(one_line).collect();
    lines.join("\n") + chars.next().map_or("", |_| "...")
}
