//! What can be wrong with the user's files, and how it is shown.

use std::fmt;
use std::io;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

/// Reading stops after this many mistakes.
pub(super) const MAX_MISTAKES: usize = 10;

const SNIPPET_WIDTH: usize = 120;
/// How many characters are kept before a fault, of it, and after it.
const CONTEXT: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {name}: {error}")]
    Unreadable { name: String, error: io::Error },
    #[error("{name}: {reason}")]
    TooLarge { name: String, reason: String },
    #[error("{}", summary(.0))]
    Syntax(Vec<Mistake>),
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
        '\u{feff}'
        | '\u{200b}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

impl InputError {
    pub(super) fn too_large(name: &str, reason: impl ToString) -> Self {
        Self::TooLarge {
            name: name.to_owned(),
            reason: reason.to_string(),
        }
    }

    pub fn mistakes(&self) -> Option<&[Mistake]> {
        match self {
            Self::Syntax(mistakes) => Some(mistakes),
            _ => None,
        }
    }

    pub(super) fn unreadable(name: &str, error: io::Error) -> Self {
        Self::Unreadable {
            name: name.to_owned(),
            error,
        }
    }

    /// Each mistake with its line quoted, in colour.
    pub fn snippets(&self) -> Option<String> {
        let mistakes = self.mistakes()?;
        let renderer = Renderer::styled().term_width(SNIPPET_WIDTH);
        let mut snippets: Vec<String> = mistakes
            .iter()
            .map(|mistake| mistake.render(&renderer))
            .collect();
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
        let group = Group::with_title(Level::ERROR.primary_title(self.message.as_str()))
            .elements(origin)
            .elements(snippet);
        renderer.render(&[group.elements(
            self.help
                .iter()
                .map(|help| Level::HELP.message(help.as_str())),
        )])
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}:{}: {}",
            self.file, self.line, self.column, self.message
        )?;
        self.help
            .as_ref()
            .map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

fn summary(mistakes: &[Mistake]) -> String {
    match mistakes {
        [] => String::new(),
        [only] => only.to_string(),
        // The second half of a wrapped line explains the first.
        [first, second] => format!("{first}. {second}"),
        [first, second, ..] => format!("{first}. {second} (and more)"),
    }
}
