//! What can be wrong with the user's files, and how it is shown.

use std::fmt;
use std::io;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

const SNIPPET_WIDTH: usize = 120;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {name}: {error}")]
    Unreadable { name: String, error: io::Error },
    #[error("{}", summary(.0))]
    Syntax(Vec<Mistake>),
    #[error(transparent)]
    Invalid(#[from] flow_programmer::Error),
}

/// A place in a file, and what is wrong there.
#[derive(Debug)]
pub struct Mistake {
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) column: usize,
    /// The line's text, and the bytes of it that are at fault.
    pub(super) text: String,
    pub(super) span: Range<usize>,
    pub(super) message: String,
    pub(super) help: Option<String>,
}

impl InputError {
    pub(super) fn unreadable(name: &str, error: io::Error) -> Self {
        Self::Unreadable {
            name: name.to_owned(),
            error,
        }
    }

    /// Each mistake with its line quoted, in colour.
    pub fn snippets(&self) -> Option<String> {
        let Self::Syntax(mistakes) = self else {
            return None;
        };
        let renderer = Renderer::styled().term_width(SNIPPET_WIDTH);
        let snippets: Vec<String> = mistakes
            .iter()
            .map(|mistake| mistake.render(&renderer))
            .collect();
        Some(snippets.join("\n\n"))
    }
}

impl Mistake {
    fn render(&self, renderer: &Renderer) -> String {
        let title = Level::ERROR.primary_title(self.message.as_str());
        let group = match self
            .text
            .get(self.span.clone())
            .filter(|_| !self.text.is_empty())
        {
            Some(_) => {
                let snippet = Snippet::source(self.text.as_str())
                    .path(self.file.as_str())
                    .line_start(self.line);
                title.element(snippet.annotation(AnnotationKind::Primary.span(self.span.clone())))
            }
            None => Group::with_title(
                Level::ERROR
                    .primary_title(format!("{}:{}: {}", self.file, self.line, self.message)),
            ),
        };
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
        [first, ..] => format!("{first} (and more)"),
    }
}
