//! Tells the user why a command failed.

use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use flow_programmer::Error;
use serde_json::json;

use crate::input::InputError;

pub fn report(error: &anyhow::Error, json: bool) -> ExitCode {
    let message = describe(error);
    let style = AnsiColor::Red.on_default().bold();
    // With nowhere to write, the exit code has to do.
    let _ = match error
        .downcast_ref::<InputError>()
        .and_then(InputError::snippets)
    {
        Some(snippets) => writeln!(anstream::stderr(), "{snippets}"),
        None => writeln!(anstream::stderr(), "{style}error{style:#}: {message}"),
    };
    if json {
        let _ = writeln!(std::io::stdout(), "{}", json!({ "error": message }));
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
    format!("{error:#}{advice}")
}
