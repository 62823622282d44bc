//! `flow-sync decode`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use bytes::BytesMut;
use ofproto::DecodeError;
use ofproto::message::{Frame, Framer, Message};
use serde_json::json;

use super::Outcome;
use crate::cli::LogFormat;
use crate::{failure, input, output};

/// Later malformed messages are only marked as such in the output.
const MAX_REPORTS: usize = 100;

pub fn decode(path: &Path, json: bool) -> Result<Outcome> {
    let input: Box<dyn Read> = if input::is_stdin(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("cannot read {path:?}"))?)
    };
    let mut printer = Printer {
        json,
        ..Printer::default()
    };
    output::print(|out| printer.print_stream(input, out))?;
    Ok(match printer.first_error {
        None => Outcome::AsDesired,
        Some(_) => Outcome::Failed,
    })
}

#[derive(Default)]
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
        self.print_messages(input, out)?;
        match &self.first_error {
            _ if !self.json => Ok(()),
            Some(error) => writeln!(out, r#"],"error":{}}}"#, json!(error)),
            None => writeln!(out, "]}}"),
        }
    }

    fn print_messages(&mut self, mut input: impl Read, out: &mut dyn Write) -> io::Result<()> {
        let mut buffer = BytesMut::new();
        let mut chunk = vec![0; 1 << 16];
        let (mut framer, mut has_ended) = (Framer::default(), false);
        let problem = loop {
            let split = match has_ended {
                true => framer.split_at_end(&mut buffer),
                false => framer.split(&mut buffer),
            };
            match split {
                Ok(Some(frame)) => {
                    self.print_message(&frame, out)?;
                    self.offset += frame.as_bytes().len();
                    continue;
                }
                Ok(None) => {}
                Err(error) => {
                    let error = self.locate(error);
                    break format!(
                        "{error}; expected raw OpenFlow messages, with no capture headers"
                    );
                }
            }
            // The next read may wait on a live pipe.
            out.flush()?;
            let (offset, held) = (self.offset, buffer.len());
            match (has_ended, held) {
                (false, _) => {}
                (true, 0) => return Ok(()),
                (true, _) => {
                    break format!(
                        "truncated message at offset {offset}: the input ends after {held} of its bytes"
                    );
                }
            }
            match input.read(&mut chunk) {
                Ok(0) => has_ended = true,
                Ok(count) => buffer.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => break format!("cannot read at offset {}: {error}", offset + held),
            }
        };
        self.report(problem, out)
    }

    fn print_message(&mut self, frame: &Frame, out: &mut dyn Write) -> io::Result<()> {
        let message = frame.decode().and_then(|message| match message {
            Message::BundleAdd(add) => add.message().map(|_| message),
            Message::RequestForward(forward) => forward.message().map(|_| message),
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
            let text = details.as_deref().unwrap_or(" malformed");
            writeln!(out, "{}{text}", frame.heading())?;
        }
        if let Err(problem) = details
            && self.reports < MAX_REPORTS
        {
            let (name, offset) = (frame.name(), self.offset);
            self.report(
                format!("malformed {name} at offset {offset}: {problem}"),
                out,
            )?;
        }
        Ok(())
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
