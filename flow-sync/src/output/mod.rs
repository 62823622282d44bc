//! Writing to the user.

mod diff;
mod json;

use std::io::{self, BufWriter, Write};

use anstyle::AnsiColor;
use serde::Serialize;

pub use diff::write_diff;
pub use json::{JsonHeld, JsonReport};

const MAX_WARNINGS: usize = 100;

/// Writes to standard output. A reader that has seen enough and gone is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(|out| {
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out)
    })
}

/// Escapes whatever could start a new line, or steer a terminal.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() {
            true => line.extend(c.escape_debug()),
            false => line.push(c),
        }
    }
    line
}

/// As many as anyone reads, and a count of the rest.
pub fn first_warnings(warnings: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut warnings = warnings.into_iter();
    let shown = warnings.by_ref().take(MAX_WARNINGS);
    let mut shown: Vec<String> = shown.map(|warning| warning.to_string()).collect();
    let rest = warnings.count();
    shown.extend((rest > 0).then(|| format!("and {rest} more warnings")));
    shown
}

/// Warnings go to standard error, also with `--json`.
pub fn warn(warnings: &[String]) {
    let style = AnsiColor::Yellow.on_default().bold();
    for warning in warnings {
        let _ = writeln!(anstream::stderr(), "{style}warning{style:#}: {warning}");
    }
}
