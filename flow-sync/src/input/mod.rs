//! The user's files, read into desired state.

mod encoding;
mod error;
mod fleet;
mod flow_file;
mod limits;
mod lines;
mod overlay_file;
mod paths;
mod watch;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flow_programmer::overlay::Overlay;
use flow_programmer::{Contents, Programmer, Transaction};
use ofproto::Cookie;

use encoding::Text;
pub use error::InputError;
use error::MAX_MISTAKES;
pub use fleet::Fleets;
use limits::Usage;
pub use watch::Watcher;

use crate::output;

const STDIN_NAME: &str = "<stdin>";

/// How a file ended, which tells a later reading whether it has been cut off.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub bytes: usize,
    pub ends_with_newline: bool,
}

/// One file. Its name is the name of its scope.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub contents: Contents,
    pub extent: Extent,
    pub warnings: Vec<String>,
    /// Set if `contents` lacks what a database will give.
    fleet: Option<fleet::FleetFile>,
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether it can be read only once: standard input, a pipe or a device.
pub fn is_stream(path: &Path) -> bool {
    is_stdin(path)
        || path
            .metadata()
            .is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Reads every file, or fails with the first few syntax errors among them.
pub fn load(arguments: &[PathBuf], overlay_cookie: Cookie) -> Result<Vec<Input>, InputError> {
    let mut overlays: Vec<Overlay> = Vec::new();
    let mut inputs: Vec<Input> = Vec::new();
    let mut mistakes = Vec::new();
    let mut usage = Usage::default();
    for path in paths::expand(arguments)? {
        match load_one(&path, overlay_cookie, &mut overlays, &mut usage) {
            Ok(input) => inputs.push(input),
            Err(InputError::Syntax(found)) => mistakes.extend(found),
            Err(other) => return Err(other),
        }
        if mistakes.len() >= MAX_MISTAKES || usage.budget.check().is_err() {
            mistakes.truncate(MAX_MISTAKES);
            break;
        }
    }
    if mistakes.is_empty() {
        Ok(inputs)
    } else {
        Err(InputError::Syntax(mistakes))
    }
}

fn load_one(
    path: &Path,
    cookie: Cookie,
    overlays: &mut Vec<Overlay>,
    usage: &mut Usage,
) -> Result<Input, InputError> {
    let name = match is_stdin(path) {
        true => STDIN_NAME.to_owned(),
        false => paths::name(path),
    };
    let unreadable = |error| InputError::unreadable(&name, error);
    let bytes: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin().lock())
    } else {
        let file = File::open(path).map_err(unreadable)?;
        usage.check(&name, file.metadata().map_err(unreadable)?.len())?;
        Box::new(file)
    };
    let text = Text::new(bytes).map_err(unreadable)?;
    match overlay_file::format_of(path, text.head()) {
        Some(format) => overlay_file::read(name, text, format, cookie, overlays, usage),
        None => flow_file::read(name, text, usage),
    }
}

pub fn warnings(inputs: &[Input]) -> Vec<String> {
    output::first_warnings(inputs.iter().flat_map(|input| &input.warnings))
}

/// Makes `inputs` the desired state, all or nothing, and empties the scopes named in `gone`.
pub fn transaction<'a, 'b>(
    bridge: &'b Programmer,
    inputs: Vec<Input>,
    gone: impl IntoIterator<Item = &'a String>,
) -> Transaction<'b> {
    let mut transaction = bridge.transaction();
    transaction.all_or_nothing();
    for name in gone {
        transaction.remove(name);
    }
    for input in inputs {
        transaction.replace(input.name, input.contents);
    }
    transaction
}
