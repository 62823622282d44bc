//! The user's files, read into desired state.

mod details;
mod encoding;
mod error;
mod fingerprint;
mod fleet;
mod flow_file;
mod limits;
mod line_cache;
mod lines;
mod loading;
mod memory;
mod overlay_file;
mod paths;
mod watch;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::bail;
use flow_programmer::{Contents, Programmer, Transaction};

pub use details::{Details, Directive};
pub use error::InputError;
pub use fingerprint::Fingerprint;
pub use fleet::{Fleets, secured};
pub use loading::{load, load_announcing, load_with_details};
pub use memory::Memory;
pub use paths::name;
pub use watch::{Watcher, Writers};

use crate::output;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// Where and how a file ended. A reload compares the two, to tell whether it has been cut off.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileEnd {
    pub bytes: usize,
    pub ends_with_newline: bool,
}

impl FileEnd {
    pub fn of(text: &str) -> Self {
        Self {
            bytes: text.len(),
            ends_with_newline: text.ends_with('\n'),
        }
    }

    /// A file that was cut off can still parse, and would then delete or change flows.
    pub fn check_whole(self, name: &str, before: Self) -> anyhow::Result<()> {
        if self.bytes == 0 {
            bail!(
                "{name} is now empty, and may be half-written; if that is meant, put a comment in it"
            );
        }
        if self.bytes < before.bytes && before.ends_with_newline && !self.ends_with_newline {
            bail!(
                "{name} looks half-written: it is shorter and stops in mid-line; if it is whole, end it with a newline"
            );
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Flows,
    /// A flow file with TLV mappings, which decide what other files' flows mean.
    Mappings,
    Overlay,
    /// A file that is in force as it is, and was not read again. It comes with no contents.
    Unchanged,
}

/// One file. Its name is the name of its scope.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    kind: Kind,
    pub contents: Contents,
    pub end: FileEnd,
    pub warnings: Vec<String>,
    /// Set for an overlay whose `contents` still lack the entries from its `fdb` servers, or the
    /// VLANs that its host has chosen.
    fleet: Option<fleet::FleetFile>,
}

impl Input {
    pub fn is_unchanged(&self) -> bool {
        self.kind == Kind::Unchanged
    }

    /// Whether it is an overlay that takes hosts from a database.
    pub fn has_fdb(&self) -> bool {
        self.fleet.as_ref().is_some_and(|it| !it.servers.is_empty())
    }

    /// Whether it is an overlay that sets up its host.
    pub fn has_host(&self) -> bool {
        self.fleet.as_ref().is_some_and(|it| it.host.is_some())
    }

    /// The same file, for a reload that leaves it as it is.
    pub fn as_unchanged(&self) -> Self {
        Self {
            name: self.name.clone(),
            kind: Kind::Unchanged,
            contents: Contents::default(),
            end: self.end,
            warnings: self.warnings.clone(),
            fleet: None,
        }
    }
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

/// The text of a file of settings.
pub fn read_settings(path: &Path) -> Result<String, InputError> {
    read_text(&paths::name(path), File::open(path), MAX_SETTINGS_BYTES)
}

/// The whole text of a file that has at most `limit` bytes.
pub fn read_text(
    name: &str,
    file: std::io::Result<impl Read>,
    limit: u64,
) -> Result<String, InputError> {
    let unreadable = |error| InputError::unreadable(name, error);
    let (text, _) = file.and_then(encoding::decode).map_err(unreadable)?;
    let mut bytes: Vec<u8> = Vec::new();
    (text.take(limit + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        let reason = format!("the file passes the limit of {} MiB", limit >> 20);
        return Err(InputError::too_large(name, reason));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn warnings(inputs: &[Input]) -> Vec<String> {
    output::first_warnings(inputs.iter().flat_map(|input| &input.warnings))
}

/// Makes `inputs` the desired state, all or nothing, and empties the other `known` scopes.
pub fn transaction<'a, 'b>(
    bridge: &'b Programmer,
    inputs: Vec<Input>,
    known: impl IntoIterator<Item = &'a String>,
) -> Transaction<'b> {
    let mut transaction = bridge.transaction();
    transaction.all_or_nothing();
    let present: HashSet<&String> = inputs.iter().map(|input| &input.name).collect();
    for name in known.into_iter().filter(|name| !present.contains(name)) {
        transaction.remove(name);
    }
    for input in inputs.into_iter().filter(|it| !it.is_unchanged()) {
        transaction.replace(input.name, input.contents);
    }
    transaction
}
