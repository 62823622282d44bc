//! Writing to the user.

mod diff;
mod findings;
mod flows;
mod json;

use std::io::{self, BufWriter, Write};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anstyle::AnsiColor;
use serde::Serialize;

pub use diff::{write_changes, write_diff};
pub use findings::{Finding, print_findings};
pub use flows::{JsonFlow, json_flows};
pub use json::{JsonChange, JsonHeld, JsonReport};

const MAX_WARNINGS: usize = 100;

/// Writes to standard output. A closed pipe, as `head` leaves it, is not an error.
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

/// A clock may be set to anything, and the formatter takes only the years 1970 to 9999.
pub fn rfc3339(time: SystemTime) -> String {
    let last = UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(time.clamp(UNIX_EPOCH, last)).to_string()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether it could start a new line, steer a terminal, or change the order in which text is shown.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes each character that [`is_unsafe`].
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            line.extend(c.escape_debug());
        } else {
            line.push(c);
        }
    }
    line
}

/// The first hundred warnings, and a line that counts the rest.
pub fn first_warnings(warnings: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut warnings = warnings.into_iter();
    let shown = warnings.by_ref().take(MAX_WARNINGS);
    let mut shown: Vec<String> = shown.map(|warning| warning.to_string()).collect();
    let rest = warnings.count();
    if rest > 0 {
        shown.push(format!("and {rest} more warnings"));
    }
    shown
}

/// Warnings go to standard error, also with `--json`.
pub fn warn(warnings: &[String]) {
    let style = AnsiColor::Yellow.on_default().bold();
    for warning in warnings {
        let _ = writeln!(
            anstream::stderr(),
            "{style}warning{style:#}: {}",
            one_line(warning)
        );
    }
}

pub fn note(text: &str) {
    let style = AnsiColor::Cyan.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}note{style:#}: {text}");
}
