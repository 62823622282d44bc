//! From the command's arguments to the files that they stand for.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::InputError;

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

/// Replaces each folder with its files, in order of name. A file counts once.
pub(super) fn expand(arguments: &[PathBuf]) -> Result<Vec<PathBuf>, InputError> {
    let mut files: Vec<PathBuf> = Vec::new();
    for path in arguments {
        if !super::is_stdin(path) && path.is_dir() {
            files.extend(list(path).map_err(|error| InputError::unreadable(&name(path), error))?);
        } else {
            files.push(path.clone());
        }
    }
    let mut seen: HashSet<PathBuf> = HashSet::new();
    files.retain(|path| seen.insert(path.clone()));
    Ok(files)
}

/// A path as text that is safe to print, and that no other path shares.
pub(super) fn name(path: &Path) -> String {
    match path.to_str() {
        Some(text) if !text.chars().any(char::is_control) => text.to_owned(),
        _ => format!("{path:?}"),
    }
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<PathBuf>>>()?;
    files.retain(|path| !is_ignored(path) && !path.is_dir());
    files.sort();
    Ok(files)
}

pub(super) fn is_ignored(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default();
    name.starts_with(['.', '#'])
        || name.starts_with("README")
        || name.ends_with('~')
        || IGNORED_EXTENSIONS
            .iter()
            .any(|ignored| extension == *ignored)
}
