//! Overlay files, in JSON or TOML.

mod cursor;
mod read;
mod tidy;
mod tree;

use std::ops::Range;

use tidy::Syntax;

use super::Overlay;
use crate::transport::Remote;

/// Parsing TOML takes many times its size in memory.
const MAX_TOML_LEN: usize = 32 << 20;

/// An overlay that was read from a file.
///
/// Either format may have any line endings, byte-order marks, no-break spaces, and keys that are
/// repeated with the same value. JSON may have comments and trailing commas.
#[derive(Clone, Debug)]
pub struct OverlayFile {
    overlay: Overlay,
    fdb: Vec<Remote>,
    warnings: Vec<FileError>,
}

impl OverlayFile {
    /// Whether a file can start with this key. No flow does, so this tells the two apart.
    pub fn is_top_level_key(key: &str) -> bool {
        read::KEYS.contains(&key)
    }

    /// Reads JSON. `beside` holds the bridge's other overlays, whose VLANs and segments are taken.
    ///
    /// # Errors
    ///
    /// The first mistake in the text.
    pub fn from_json(text: &str, beside: &[Overlay]) -> Result<Self, FileError> {
        Self::read(text, Syntax::Json, beside)
    }

    /// Reads TOML, as [`from_json`](Self::from_json) reads JSON.
    ///
    /// # Errors
    ///
    /// The first mistake in the text.
    pub fn from_toml(text: &str, beside: &[Overlay]) -> Result<Self, FileError> {
        if text.len() > MAX_TOML_LEN {
            let limit = MAX_TOML_LEN >> 20;
            let message = format!("the file passes TOML's limit of {limit} MiB; split it");
            return Err(FileError::new("", 0..0, message));
        }
        Self::read(text, Syntax::Toml, beside)
    }

    /// What was skipped, or is unlikely to be meant.
    pub fn warnings(&self) -> &[FileError] {
        &self.warnings
    }

    /// The servers in its `fdb` key, if it has one, for a [`Fleet`](super::Fleet).
    pub fn fdb(&self) -> &[Remote] {
        &self.fdb
    }

    /// The overlay.
    pub fn into_overlay(self) -> Overlay {
        self.overlay
    }

    fn read(text: &str, syntax: Syntax, beside: &[Overlay]) -> Result<Self, FileError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let locate = |(span, message)| FileError::new(text, span, message);
        let strict = tidy::tidy(text, syntax).map_err(locate)?;
        let root = match syntax {
            Syntax::Json => tree::from_json(&strict),
            Syntax::Toml => tree::from_toml(&strict),
        };
        let root = root.map_err(locate)?;
        read::overlay(&cursor::Cursor::root(text, &root), beside)
    }
}

/// Counts LF, CRLF and lone CR.
fn line_endings(text: &str) -> usize {
    let count = |ending| memchr::memchr_iter(ending, text.as_bytes()).count();
    count(b'\n') + count(b'\r') - memchr::memmem::find_iter(text.as_bytes(), "\r\n").count()
}

/// A place in an overlay file, and what is wrong there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct FileError {
    line: usize,
    column: usize,
    span: Range<usize>,
    message: String,
}

impl FileError {
    fn new(file: &str, span: Range<usize>, message: String) -> Self {
        let start = (0..=span.start.min(file.len()))
            .rev()
            .find(|&at| file.is_char_boundary(at))
            .unwrap_or(0);
        let (before, after) = file.split_at(start);
        let line_start = before.rfind(['\r', '\n']).map_or(0, |newline| newline + 1);
        let length = span
            .len()
            .min(after.find(['\r', '\n']).unwrap_or(after.len()));
        Self {
            line: line_endings(before) + 1,
            column: before[line_start..].chars().count() + 1,
            span: start - line_start..start - line_start + length,
            message,
        }
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The character within the line, counted from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// The bytes within the line that are at fault, not counting a byte-order mark.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// The key's path, what is wrong, and the fix.
    pub fn message(&self) -> &str {
        &self.message
    }
}
