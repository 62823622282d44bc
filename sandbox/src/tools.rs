//! Running a command-line tool to its end.

use std::ffi::OsStr;

use std::io::Write;
use std::process::{Command, Stdio};
use std::{iter, thread};

use crate::{Error, Result};

const LONGEST_QUOTED_COMMAND: usize = 300;

/// Runs a command to its end and returns its standard output.
pub(crate) fn run(command: &mut Command, input: &str) -> Result<String> {
    let output = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .and_then(|mut child| {
            thread::scope(|scope| {
                // Written from a second thread, or two full pipes would wait for each other.
                // A tool that stops reading says why in its own error.
                if let Some(mut stdin) = child.stdin.take()
                    && !input.is_empty()
                {
                    scope.spawn(move || stdin.write_all(input.as_bytes()));
                }
                child.wait_with_output()
            })
        })
        .map_err(|cause| Error::io(format!("run `{}`", quote(command)), cause))?;
    if !output.status.success() {
        return Err(Error::Failed {
            command: quote(command),
            status: output.status,
            stderr: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The command line, for an error message.
fn quote(command: &Command) -> String {
    let words = iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
    let mut line = words.join(" ");
    if let Some((end, _)) = line.char_indices().nth(LONGEST_QUOTED_COMMAND) {
        line.replace_range(end.., "...");
    }
    line
}
