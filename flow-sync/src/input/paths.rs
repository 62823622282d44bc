//! From the command's arguments to the files that they stand for.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::InputError;
use super::limits::MAX_FILES;

/// What editors, package managers and people leave in a folder beside the real files.
const IGNORED_EXTENSIONS: [&str; 14] = [
    "bak",
    "disabled",
    "dpkg-dist",
    "dpkg-new",
    "dpkg-old",
    "md",
    "old",
    "orig",
    "rej",
    "rpmnew",
    "rpmsave",
    "swp",
    "swx",
    "tmp",
];

/// What Windows leaves there.
const IGNORED_ENDINGS: [&str; 4] = ["~", ":zone.identifier", "desktop.ini", "thumbs.db"];

/// Replaces each folder with its files, in order of name. A file counts once.
pub(super) fn expand(arguments: &[PathBuf]) -> Result<Vec<PathBuf>, InputError> {
    let mut files: Vec<PathBuf> = Vec::new();
    for path in arguments {
        if !super::is_stdin(path) && path.is_dir() {
            files.extend(list(path)?);
        } else {
            files.push(path.clone());
        }
        if files.len() > MAX_FILES {
            let reason = format!("the files pass the limit of {MAX_FILES} files");
            return Err(InputError::too_large(&name(path), reason));
        }
    }
    let mut seen: HashSet<PathBuf> = HashSet::new();
    files.retain(|path| seen.insert(path.clone()));
    Ok(files)
}

/// A path as text that is safe to print, and that no other path shares.
pub fn name(path: &Path) -> String {
    match path.to_str() {
        Some(text) if !text.chars().any(crate::output::is_unsafe) => text.to_owned(),
        _ => format!("{path:?}"),
    }
}

/// A folder's files, in order of name. The listing stops as soon as there are too many.
fn list(folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    let unreadable = |error| InputError::unreadable(&name(folder), error);
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        match path.metadata().map(|file| file.file_type()) {
            _ if is_ignored(&path) => {}
            Ok(kind) if kind.is_dir() => {}
            // Opening it would wait for a writer, perhaps for ever.
            Ok(kind) if kind.is_fifo() => {
                let error = io::Error::other("it is a pipe; move it out of the folder");
                return Err(InputError::unreadable(&name(&path), error));
            }
            _ => files.push(path),
        }
        if files.len() > MAX_FILES {
            break;
        }
    }
    files.sort();
    Ok(files)
}

pub(super) fn is_ignored(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_ascii_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    name.starts_with(['.', '#'])
        || name.starts_with("readme")
        || IGNORED_ENDINGS.iter().any(|end| name.ends_with(end))
        || IGNORED_EXTENSIONS.contains(&extension)
}
