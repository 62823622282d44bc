//! `flow-sync decode`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use bytes::BytesMut;
use ofproto::DecodeError;
use ofproto::message::{Frame, Message};
use serde_json::json;

use super::Verdict;
use crate::cli::LogFormat;
use crate::{failure, output};

/// Later malformed messages are only marked as such in the output.
const MAX_REPORTS: usize = 100;

pub fn decode(path: &Path, json: bool) -> Result<Verdict> {
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("cannot read {path:?}"))?)
    };
    let mut printer = Printer {
        json,
        offset: 0,
        first_error: None,
        reports: 0,
    };
    output::print(|out| printer.print_stream(input, out))?;
    Ok(match printer.first_error {
        None => Verdict::AsDesired,
        Some(_) => Verdict::Failed,
    })
}

struct Printer {
    json: bool,
    /// Where the next message starts in the stream.
    offset: usize,
    first_error: Option<String>,
    reports: usize,
}

impl Printer {
    fn print_stream(&mut self, input: impl Read, out: &mut dyn Write) -> io::Result<()> {
        if self.json {
            write!(out, r#"{{"messages":["#)?;
        }
        if let Some(problem) = self.print_messages(input, out)? {
            self.report(problem, out)?;
        }
        match &self.first_error {
            _ if !self.json => Ok(()),
            Some(error) => writeln!(out, r#"],"error":{}}}"#, json!(error)),
            None => writeln!(out, "]}}"),
        }
    }

    /// Gives the problem that ended the stream early, if one did.
    fn print_messages(
        &mut self,
        mut input: impl Read,
        out: &mut dyn Write,
    ) -> io::Result<Option<String>> {
        let (mut buffer, mut chunk) = (BytesMut::new(), vec![0; 1 << 16]);
        loop {
            match Frame::split(&mut buffer) {
                Ok(Some(frame)) => {
                    self.print_message(&frame, out)?;
                    self.offset += frame.as_bytes().len();
                    continue;
                }
                Ok(None) => {}
                Err(error) => {
                    let problem = self.locate(error);
                    return Ok(Some(format!(
                        "{problem}; expected raw OpenFlow messages, with no capture headers"
                    )));
                }
            }
            // The next read may wait on a live pipe.
            out.flush()?;
            let (offset, held) = (self.offset, buffer.len());
            match input.read(&mut chunk) {
                Ok(0) if held == 0 => return Ok(None),
                Ok(0) => {
                    return Ok(Some(format!(
                        "truncated message at offset {offset}: the input ends after {held} of its bytes"
                    )));
                }
                Ok(count) => buffer.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    return Ok(Some(format!(
                        "cannot read at offset {}: {error}",
                        offset + held
                    )));
                }
            }
        }
    }

    fn print_message(&mut self, frame: &Frame, out: &mut dyn Write) -> io::Result<()> {
        let message = frame.message().and_then(|message| match message {
            Message::BundleAdd(add) => add.message().map(|_| message),
            _ => Ok(message),
        });
        let details = message
            .map(|message| message.details().to_string())
            .map_err(|error| self.locate(error));
        if self.json {
            let mut entry = json!({
                "offset": self.offset,
                "length": frame.as_bytes().len(),
                "version": frame.version(),
                "xid": frame.xid(),
                "name": frame.name(),
            });
            match &details {
                Ok(text) => entry["text"] = text.trim().into(),
                Err(problem) => entry["error"] = problem.as_str().into(),
            }
            write!(out, "{}{entry}", if self.offset == 0 { "" } else { "," })?;
        } else {
            writeln!(
                out,
                "{}{}",
                frame.heading(),
                details.as_deref().unwrap_or(" malformed")
            )?;
        }
        match details {
            Ok(_) => Ok(()),
            Err(_) if self.reports >= MAX_REPORTS => Ok(()),
            Err(problem) => self.report(
                format!(
                    "malformed {} at offset {}: {problem}",
                    frame.name(),
                    self.offset
                ),
                out,
            ),
        }
    }

    /// The error, with its offset counted from the start of the stream.
    fn locate(&self, error: DecodeError) -> String {
        error.shifted(self.offset).to_string()
    }

    fn report(&mut self, problem: String, out: &mut dyn Write) -> io::Result<()> {
        self.first_error.get_or_insert_with(|| problem.clone());
        self.reports += 1;
        out.flush()?;
        failure::report(&anyhow::Error::msg(problem), false, LogFormat::Text);
        Ok(())
    }
}
