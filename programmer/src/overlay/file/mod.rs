//! Overlay files, in JSON or TOML.

mod host;
mod normalize;
mod parse;
mod read;
mod values;

use std::fmt::Display;
use std::ops::Range;

use getset::CopyGetters;

use super::Overlay;
use super::host::HostSettings;
use crate::Remote;

/// Parsing TOML takes many times its size in memory.
const MAX_TOML_LEN: usize = 32 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

type Result<T, E = Mistake> = std::result::Result<T, E>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Json,
    Toml,
}

/// An overlay that was read from a file.
///
/// Either format may have any line endings, byte-order marks, no-break spaces, and keys that are
/// repeated with the same value. JSON may have comments and trailing commas.
#[derive(Clone, Debug)]
pub struct OverlayFile {
    overlay: Overlay,
    fdb: Vec<Remote>,
    host: Option<HostSettings>,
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
            return Err(FileError::new("", Mistake::new(0..0, message)));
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

    /// Its `[host]` table, if it has one.
    #[doc(hidden)]
    pub fn host(&self) -> Option<&HostSettings> {
        self.host.as_ref()
    }

    /// The overlay.
    pub fn into_overlay(self) -> Overlay {
        self.overlay
    }

    fn read(text: &str, syntax: Syntax, beside: &[Overlay]) -> Result<Self, FileError> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let locate = |mistake| FileError::new(text, mistake);
        let normalized = normalize::normalize(text, syntax).map_err(locate)?;
        let root = match syntax {
            Syntax::Json => parse::json(&normalized).map_err(locate)?,
            Syntax::Toml => parse::toml(&normalized).map_err(locate)?,
        };
        let with_path = |mut mistake: Mistake| {
            let path = values::path_to(&root, &mistake.span).unwrap_or_default();
            if let Some(path) = path.strip_prefix('.') {
                mistake.message = format!("{path}: {}", mistake.message);
            }
            locate(mistake)
        };
        let reader = read::Reader::read(&root, beside).map_err(with_path)?;
        Ok(Self {
            overlay: reader.overlay,
            fdb: reader.fdb,
            host: reader.host,
            warnings: reader.warnings.into_iter().map(with_path).collect(),
        })
    }
}

/// What is wrong with some bytes of the file, before their line and column are worked out.
struct Mistake {
    span: Range<usize>,
    message: String,
}

impl Mistake {
    fn new(span: Range<usize>, message: impl Display) -> Self {
        let message = message.to_string();
        Self { span, message }
    }

    fn shifted(self, offset: usize) -> Self {
        let span = self.span.start + offset..self.span.end + offset;
        Self { span, ..self }
    }
}

/// Counts LF, CRLF and lone CR.
fn line_endings(text: &str) -> usize {
    let count = |ending| memchr::memchr_iter(ending, text.as_bytes()).count();
    count(b'\n') + count(b'\r') - memchr::memmem::find_iter(text.as_bytes(), "\r\n").count()
}

/// A place in an overlay file, and what is wrong there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, CopyGetters)]
#[error("{line}:{column}: {message}")]
pub struct FileError {
    /// The line, counted from 1.
    #[getset(get_copy = "pub")]
    line: usize,
    /// The character within the line, counted from 1.
    #[getset(get_copy = "pub")]
    column: usize,
    span: Range<usize>,
    message: String,
}

impl FileError {
    fn new(file: &str, Mistake { span, message }: Mistake) -> Self {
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

    /// The bytes within the line that are at fault, not counting a byte-order mark.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// The key's path, what is wrong, and the fix.
    pub fn message(&self) -> &str {
        &self.message
    }
}
