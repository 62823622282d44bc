//! What is installed, or its change from the last revision, as bytes:
//!
//! ```text
//! flow-sync installed 1\n
//! {"SECTION": {"added": [LINE, ...], "removed": [LINE, ...]}, ...}\n
//! the BLAKE2b-256 of all that
//! ```
//!
//! A whole revision is the change from nothing. [`text`](super::text) defines the sections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::store::format::checksum;
use crate::store::snapshot::Problem;

const MAGIC: &str = "flow-sync installed ";
const FORMAT: u32 = 1;

pub(super) type Lines = BTreeSet<Arc<str>>;

/// Sets of lines, by name. None is empty.
#[derive(Debug, Default)]
pub(super) struct Sections(BTreeMap<String, Lines>);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Edit {
    #[serde(default, skip_serializing_if = "Lines::is_empty")]
    added: Lines,
    #[serde(default, skip_serializing_if = "Lines::is_empty")]
    removed: Lines,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Revision(BTreeMap<String, Edit>);

impl Sections {
    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &Lines)> {
        self.0.iter()
    }

    pub(super) fn get(&self, name: &str) -> Lines {
        self.0.get(name).cloned().unwrap_or_default()
    }

    /// Replaces a section, and adds the difference to `revision`.
    pub(super) fn replace(&mut self, name: &str, lines: Lines, revision: &mut Revision) {
        let old = self.0.remove(name).unwrap_or_default();
        if old != lines {
            let edit = Edit {
                added: &lines - &old,
                removed: &old - &lines,
            };
            revision.0.insert(name.to_owned(), edit);
        }
        if !lines.is_empty() {
            self.0.insert(name.to_owned(), lines);
        }
    }

    /// Takes some lines out of a section and puts others in, and adds the difference to `revision`.
    pub(super) fn edit(
        &mut self,
        name: &str,
        gone: Vec<Arc<str>>,
        new: Lines,
        revision: &mut Revision,
    ) {
        let mut lines = self.0.remove(name).unwrap_or_default();
        let mut edit = Edit::default();
        (edit.removed).extend(
            gone.into_iter()
                .filter(|it| !new.contains(it) && lines.remove(it)),
        );
        (edit.added).extend(new.into_iter().filter(|it| lines.insert(it.clone())));
        if !edit.added.is_empty() || !edit.removed.is_empty() {
            revision.0.insert(name.to_owned(), edit);
        }
        if !lines.is_empty() {
            self.0.insert(name.to_owned(), lines);
        }
    }

    pub(super) fn apply(&mut self, revision: Revision) {
        for (name, edit) in revision.0 {
            let mut lines = self.0.remove(&name).unwrap_or_default();
            edit.removed.iter().for_each(|it| _ = lines.remove(it));
            lines.extend(edit.added);
            if !lines.is_empty() {
                self.0.insert(name, lines);
            }
        }
    }

    pub(super) fn whole(&self) -> Revision {
        let edit = |lines: &Lines| Edit {
            added: lines.clone(),
            removed: Lines::new(),
        };
        Revision(
            self.iter()
                .map(|(name, lines)| (name.clone(), edit(lines)))
                .collect(),
        )
    }
}

impl Revision {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each section's name, with the lines that it gains and those that it loses.
    pub(super) fn edits(&self) -> impl Iterator<Item = (&String, &Lines, &Lines)> {
        (self.0.iter()).map(|(name, edit)| (name, &edit.added, &edit.removed))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("{MAGIC}{FORMAT}\n").into_bytes();
        // Strings always serialize, and a vector always takes them.
        let _ = serde_json::to_writer(&mut bytes, self);
        bytes.push(b'\n');
        bytes.extend(checksum(&bytes));
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Problem> {
        let (body, _) = (bytes
            .split_last_chunk()
            .filter(|(body, stated)| checksum(body) == **stated))
        .ok_or_else(|| Problem::damaged("its checksum does not match"))?;
        let parts = str::from_utf8(body)
            .ok()
            .and_then(|it| it.strip_prefix(MAGIC)?.split_once('\n'));
        match parts.and_then(|(format, json)| Some((format.parse().ok()?, json))) {
            Some((FORMAT, json)) => serde_json::from_str(json).map_err(Problem::damaged),
            Some((later, _)) => Err(Problem::Later(later)),
            None => Err(Problem::damaged("its first line is of another format")),
        }
    }
}
