//! Overlay files, in JSON or TOML.

mod cursor;
mod read;
mod tree;

use std::ops::Range;

use super::Overlay;
use crate::transport::Remote;

/// An overlay that was read from a file.
#[derive(Clone, Debug)]
pub struct OverlayFile {
    overlay: Overlay,
    fdb: Vec<Remote>,
    warnings: Vec<FileError>,
}

impl OverlayFile {
    /// Reads JSON. `beside` holds the bridge's other overlays, whose VLANs and segments are taken.
    ///
    /// # Errors
    ///
    /// The first mistake in the text.
    pub fn from_json(text: &str, beside: &[Overlay]) -> Result<Self, FileError> {
        Self::read(text, tree::from_json, beside)
    }

    /// Reads TOML, as [`from_json`](Self::from_json) reads JSON.
    ///
    /// # Errors
    ///
    /// The first mistake in the text.
    pub fn from_toml(text: &str, beside: &[Overlay]) -> Result<Self, FileError> {
        Self::read(text, tree::from_toml, beside)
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

    fn read(
        text: &str,
        parse: fn(&str) -> Result<tree::Node<'_>, tree::Malformed>,
        beside: &[Overlay],
    ) -> Result<Self, FileError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let root = parse(text).map_err(|(span, message)| FileError::new(text, span, message))?;
        read::overlay(&cursor::Cursor::root(text, &root), beside)
    }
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
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let length = span
            .len()
            .min(after.find(['\r', '\n']).unwrap_or(after.len()));
        Self {
            line: before.bytes().filter(|&byte| byte == b'\n').count() + 1,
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
