//! What can be wrong with the user's files, and how it is shown.

use std::fmt;
use std::io;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

/// Reading stops after this many mistakes.
pub(super) const MAX_MISTAKES: usize = 10;

const SNIPPET_WIDTH: usize = 120;
/// How many characters are kept before a fault, of it, and after it.
const CONTEXT: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {0}: {1}")]
    Unreadable(String, io::Error),
    #[error("{0}: {1}")]
    TooLarge(String, String),
    #[error("{}", summary(.0))]
    Syntax(Vec<Mistake>),
    #[error(
        "{other}: {hosted} has a [host] table, and so must be the bridge's only overlay; move these networks there"
    )]
    SecondOverlay { hosted: String, other: String },
    #[error(transparent)]
    Invalid(#[from] flow_programmer::Error),
}

/// A place in a file, and what is wrong there.
#[derive(Debug, Serialize)]
pub struct Mistake {
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) column: usize,
    #[serde(skip)]
    pub(super) excerpt: Option<Excerpt>,
    pub(super) message: String,
    pub(super) help: Option<String>,
}

/// The part of a line around a fault, safe to print.
#[derive(Debug)]
pub(super) struct Excerpt {
    text: String,
    span: Range<usize>,
    is_line_start: bool,
}

impl Excerpt {
    /// `span` is the bytes of `line` that are at fault.
    pub(super) fn new(line: &str, span: Range<usize>) -> Option<Self> {
        let (before, fault) = (line.get(..span.start)?, line.get(span.clone())?);
        let mut text = String::new();
        let cut = before.char_indices().nth_back(CONTEXT);
        match cut {
            Some((cut, _)) => text.extend("...".chars().chain(before[cut..].chars().map(visible))),
            None => text.extend(before.chars().map(visible)),
        }
        let start = text.len();
        let shown = fault.chars().take(CONTEXT).count();
        let mut rest = line[span.start..].chars().map(visible);
        text.extend(rest.by_ref().take(shown));
        let span = start..text.len();
        text.extend(rest.by_ref().take(CONTEXT));
        text.extend(rest.next().map(|_| "..."));
        (!text.is_empty()).then_some(Self {
            text,
            span,
            is_line_start: cut.is_none(),
        })
    }
}

fn visible(c: char) -> char {
    match c {
        '\t' => c,
        '\u{feff}' | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2065}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ if crate::output::is_unsafe(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

impl InputError {
    pub(super) fn too_large(name: &str, reason: impl ToString) -> Self {
        Self::TooLarge(name.to_owned(), reason.to_string())
    }

    pub(super) fn unreadable(name: &str, error: io::Error) -> Self {
        Self::Unreadable(name.to_owned(), error)
    }

    /// A mistake in these bytes of a file's `text`.
    pub fn at(path: &Path, text: &str, span: Range<usize>, message: String) -> Self {
        let before = text.get(..span.start).unwrap_or_default();
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let [start, end] = [span.start, span.end].map(|at| (at - line_start).min(line.len()));
        Self::Syntax(vec![Mistake {
            file: super::name(path),
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            excerpt: Excerpt::new(line, start..end),
            message,
            help: None,
        }])
    }

    pub fn mistakes(&self) -> Option<&[Mistake]> {
        match self {
            Self::Syntax(mistakes) => Some(mistakes),
            _ => None,
        }
    }

    /// Each mistake with its line quoted, in colour.
    pub fn snippets(&self) -> Option<String> {
        let mistakes = self.mistakes()?;
        let renderer = Renderer::styled().term_width(SNIPPET_WIDTH);
        let mut snippets: Vec<String> = mistakes.iter().map(|it| it.render(&renderer)).collect();
        if mistakes.len() >= MAX_MISTAKES {
            snippets.push(format!("reading stopped after {MAX_MISTAKES} mistakes"));
        }
        Some(snippets.join("\n\n"))
    }
}

impl Mistake {
    pub(super) fn add_help(&mut self, more: &str) {
        self.help = Some(match self.help.take() {
            Some(help) => format!("{help} ({more})"),
            None => more.to_owned(),
        });
    }

    fn render(&self, renderer: &Renderer) -> String {
        // A snippet finds its own column, which is right only if it has the start of the line.
        let path = self.file.as_str();
        let is_whole = self.excerpt.as_ref().is_some_and(|it| it.is_line_start);
        let origin =
            (!is_whole).then(|| Origin::path(path).line(self.line).char_column(self.column));
        let snippet = self.excerpt.iter().map(|excerpt| {
            Snippet::source(excerpt.text.as_str())
                .path(is_whole.then_some(path))
                .line_start(self.line)
                .annotation(AnnotationKind::Primary.span(excerpt.span.clone()))
        });
        let help = self.help.as_deref().map(|help| Level::HELP.message(help));
        let group = Group::with_title(Level::ERROR.primary_title(self.message.as_str()));
        renderer.render(&[group.elements(origin).elements(snippet).elements(help)])
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, message) = (&self.file, &self.message);
        write!(f, "{file}:{}:{}: {message}", self.line, self.column)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

fn summary(mistakes: &[Mistake]) -> String {
    match mistakes {
        [] => String::new(),
        [only] => only.to_string(),
        // A wrapped line gives two mistakes, and only the second may name the cause.
        [first, second] => format!("{first}. {second}"),
        [first, second, ..] => format!("{first}. {second} (and more)"),
    }
}
