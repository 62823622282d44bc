//! Reads and writes the releases' folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use testkit::command::text;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

/// The folder of the release that is being recorded, if one is.
pub fn recording() -> Option<PathBuf> {
    env::var_os("FLOW_SYNC_RECORD").map(|version| root().join(version))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    entries.map(|entry| entry.unwrap().path())
}

fn releases() -> Vec<PathBuf> {
    let releases: Vec<_> = entries(&root()).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    releases
}

/// The files in this folder of every release, apart from the results that are expected of them.
pub fn inputs(folder: &str) -> Vec<PathBuf> {
    let folders = releases().into_iter().map(|release| release.join(folder));
    let inputs: Vec<_> = folders
        .filter(|folder| folder.exists())
        .flat_map(|folder| entries(&folder))
        .filter(|path| path.extension().is_none_or(|end| end != "expected"))
        .collect();
    assert!(!inputs.is_empty());
    inputs
}

/// The file that says what a bridge holds once it has been given `input`.
pub fn expected_of(input: &Path) -> PathBuf {
    let mut path = input.as_os_str().to_owned();
    path.push(".expected");
    path.into()
}

pub fn read_lines(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    assert!(!text.is_empty(), "{path:?} is empty");
    text.lines().map(str::to_owned).collect()
}

pub fn write_lines(path: &Path, lines: &[impl AsRef<str>]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text(lines)).unwrap();
}

/// The listings that a release lacks, as it did not have those verbs.
const LATER_LISTINGS: [&str; 2] = ["0.1.0/incident.txt", "0.1.0/hosted.txt"];

/// Checks that `found` has every line of the listing with this name, for every release.
#[track_caller]
pub fn assert_none_is_gone(listing: &str, found: &BTreeSet<String>) {
    if let Some(folder) = recording() {
        write_lines(&folder.join(listing), &Vec::from_iter(found));
    }
    let listings = releases().into_iter().map(|it| it.join(listing));
    for path in listings.filter(|it| !LATER_LISTINGS.iter().any(|later| it.ends_with(later))) {
        let mut gone = read_lines(&path);
        gone.retain(|line| !found.contains(line));
        assert!(
            gone.is_empty(),
            "these lines of {path:?} no longer hold: {gone:#?}"
        );
    }
}
