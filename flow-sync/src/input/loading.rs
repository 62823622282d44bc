//! Reads a set of files, each in the format that it turns out to have.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flow_programmer::overlay::Overlay;
use ofproto::{Cookie, Flow};

use super::error::{InputError, MAX_MISTAKES};
use super::flow_file::{self, Extra};
use super::limits::Usage;
use super::{Details, Input, Kind, encoding, is_stdin, overlay_file, paths};

/// Enough to get past the comments at the top of a file, and see its format.
const HEAD_LEN: u64 = 64 << 10;
/// Fewer flows than this are not worth announcing.
const FLOWS_PER_ANNOUNCEMENT: usize = 1000;

/// Reads every file, or fails with the first few syntax errors among them.
pub fn load(arguments: &[PathBuf], overlay_cookie: Cookie) -> Result<Vec<Input>, InputError> {
    Loading::new(overlay_cookie).each(arguments, |loading, path, name| {
        loading.read(path, name, Extra::Nothing)
    })
}

/// As [`load`], and announces most of the flows in flow files as they are parsed.
pub fn load_announcing(
    arguments: &[PathBuf],
    overlay_cookie: Cookie,
    announce: impl Fn(Vec<Flow>),
) -> Result<Vec<Input>, InputError> {
    let mut flows: Vec<Flow> = Vec::new();
    let mut collect = |flow: &Flow| {
        flows.push(flow.clone());
        if flows.len() == FLOWS_PER_ANNOUNCEMENT {
            announce(std::mem::take(&mut flows));
        }
    };
    Loading::new(overlay_cookie).each(arguments, |loading, path, name| {
        loading.read(path, name, Extra::Announce(&mut collect))
    })
}

/// As [`load`], with each file's details. An overlay has none.
pub fn load_with_details(
    arguments: &[PathBuf],
    overlay_cookie: Cookie,
) -> Result<Vec<(Input, Details)>, InputError> {
    let mut all: Vec<Details> = Vec::new();
    let inputs = Loading::new(overlay_cookie).each(arguments, |loading, path, name| {
        let mut details = Details::default();
        let input = loading.read(path, name, Extra::Details(&mut details))?;
        all.push(details);
        Ok(input)
    })?;
    Ok(inputs.into_iter().zip(all).collect())
}

/// What each file leaves for the next.
pub(super) struct Loading {
    overlay_cookie: Cookie,
    overlays: Vec<Overlay>,
    pub(super) usage: Usage,
}

impl Loading {
    pub(super) fn new(overlay_cookie: Cookie) -> Self {
        Self {
            overlay_cookie,
            overlays: Vec::new(),
            usage: Usage::default(),
        }
    }

    /// `read` is given each file's path and name.
    pub(super) fn each(
        mut self,
        arguments: &[PathBuf],
        mut read: impl FnMut(&mut Self, &Path, String) -> Result<Input, InputError>,
    ) -> Result<Vec<Input>, InputError> {
        let (mut inputs, mut mistakes) = (Vec::new(), Vec::new());
        for path in paths::expand(arguments)? {
            let name = match is_stdin(&path) {
                true => "<stdin>".to_owned(),
                false => paths::name(&path),
            };
            match read(&mut self, &path, name) {
                Ok(input) => inputs.push(input),
                Err(InputError::Syntax(found)) => mistakes.extend(found),
                Err(other) => return Err(other),
            }
            if mistakes.len() >= MAX_MISTAKES || self.usage.budget.check().is_err() {
                mistakes.truncate(MAX_MISTAKES);
                break;
            }
        }
        if mistakes.is_empty() {
            check_host_is_alone(&inputs)?;
            Ok(inputs)
        } else {
            Err(InputError::Syntax(mistakes))
        }
    }

    pub(super) fn read(
        &mut self,
        path: &Path,
        name: String,
        extra: Extra<'_>,
    ) -> Result<Input, InputError> {
        let (unreadable, usage) = (
            |error| InputError::unreadable(&name, error),
            &mut self.usage,
        );
        let bytes: Box<dyn Read> = if is_stdin(path) {
            Box::new(io::stdin().lock())
        } else {
            let file = File::open(path).map_err(unreadable)?;
            usage.check(&name, file.metadata().map_err(unreadable)?.len())?;
            Box::new(file)
        };
        let (text, is_utf16) = encoding::decode(bytes).map_err(unreadable)?;
        let (head, text) = encoding::peek(text, HEAD_LEN).map_err(unreadable)?;
        match overlay_file::format_of(path, &head) {
            Some(format) => overlay_file::read(
                name,
                text,
                format,
                self.overlay_cookie,
                &mut self.overlays,
                usage,
            ),
            None => flow_file::read(name, text, is_utf16, usage, extra),
        }
    }
}

/// Only that overlay's networks can have ports, and it chooses its VLANs by itself.
fn check_host_is_alone(inputs: &[Input]) -> Result<(), InputError> {
    let Some(hosted) = inputs.iter().find(|it| it.has_host()) else {
        return Ok(());
    };
    let is_other = |it: &&Input| it.kind == Kind::Overlay && it.name != hosted.name;
    match inputs.iter().find(is_other) {
        Some(other) => Err(InputError::SecondOverlay {
            hosted: hosted.name.clone(),
            other: other.name.clone(),
        }),
        None => Ok(()),
    }
}
