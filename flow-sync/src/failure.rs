//! Tells the user why a command failed.

use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use flow_programmer::Error;
use serde_json::json;

use crate::input::InputError;

/// In characters.
const MAX_MESSAGE_LEN: usize = 8000;

pub fn report(error: &anyhow::Error, json: bool) -> ExitCode {
    let message = describe(error);
    let style = AnsiColor::Red.on_default().bold();
    let input = error.downcast_ref::<InputError>();
    // With nowhere to write, the exit code has to do.
    let _ = match input.and_then(InputError::snippets) {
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
    let mut text = String::new();
    for c in chars.by_ref().take(MAX_MESSAGE_LEN) {
        match c.is_control() && c != '\n' {
            true => text.extend(c.escape_debug()),
            false => text.push(c),
        }
    }
    text.extend(chars.next().map(|_| "..."));
    text
}
