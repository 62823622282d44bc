//! Errors that several layers share.

use std::fmt;

use serde::Deserialize;
use serde_json::value::RawValue;

/// Makes a peer's text fit for one line of a log. It escapes control characters, and keeps both
/// ends of a long text: the start says what failed and the end often says why.
pub(crate) fn abridged(text: impl fmt::Display) -> String {
    let text = shortened(text.to_string());
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            escaped.extend(c.escape_debug());
        } else {
            escaped.push(c);
        }
    }
    shortened(escaped)
}

fn shortened(text: String) -> String {
    const KEPT: usize = 200;
    if let Some((head, _)) = text.char_indices().nth(KEPT)
        && let Some((tail, _)) = text.char_indices().nth_back(KEPT)
        && head < tail
    {
        return format!("{} ... {}", &text[..head], &text[tail..]);
    }
    text
}

/// The peer sent something that is not valid OVSDB, or that is beyond a stated limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl DecodeError {
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self(abridged(reason))
    }
}

/// A value cannot be sent: it is a string with NUL in it, or a real number that is not finite.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EncodeError(pub(crate) String);

/// An error as the server reported it. Very long texts are shortened, and control characters are
/// escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerError {
    kind: String,
    details: Option<String>,
}

impl ServerError {
    /// The short, fixed name, such as `constraint violation` or `timed out`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The explanation for people, if the server gave one.
    pub fn details(&self) -> Option<&str> {
        self.details.as_deref()
    }

    /// JSON-RPC allows any value as an error, and ovsdb-server sends both strings and objects.
    pub(crate) fn from_json(json: &RawValue) -> Self {
        #[derive(Deserialize)]
        struct Object {
            error: String,
            details: Option<String>,
        }
        // Little of it is kept, and the rest would be copied several times first.
        let json = json.get();
        let json = json
            .char_indices()
            .nth(1 << 20)
            .map_or(json, |(end, _)| &json[..end]);
        let Object { error, details } = serde_json::from_str(json).unwrap_or_else(|_| Object {
            error: serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
            details: None,
        });
        Self {
            kind: abridged(error),
            details: details.map(abridged),
        }
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.details()
            .map_or(Ok(()), |details| write!(f, ": {details}"))
    }
}

impl std::error::Error for ServerError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_error_may_be_any_json() {
        for (json, text) in [
            (r#""unknown method""#, "unknown method"),
            (r#"{"error":"a","details":"b","syntax":"c"}"#, "a: b"),
            ("17", "17"),
        ] {
            let error = ServerError::from_json(serde_json::from_str(json).unwrap());
            assert_eq!(error.to_string(), text);
        }
    }

    #[test]
    fn a_peer_cannot_write_a_line_of_the_log_or_command_the_terminal() {
        let json = r#"{"error":"a\nb","details":"\u001b[2J\u009b"}"#;
        let error = ServerError::from_json(serde_json::from_str(json).unwrap());
        assert_eq!(error.to_string(), r"a\nb: \u{1b}[2J\u{9b}");
        assert_eq!(DecodeError::new("a\r\x7f").to_string(), r"a\r\u{7f}");
        assert!(abridged("\x1b".repeat(100_000)).len() < 500);
    }

    #[test]
    fn only_long_texts_are_shortened() {
        assert_eq!(abridged("é".repeat(400)), "é".repeat(400));
        let text = abridged(format!("what{}why", "é".repeat(100_000)));
        assert!(text.starts_with("what") && text.ends_with("why") && text.len() < 1000);
    }
}
