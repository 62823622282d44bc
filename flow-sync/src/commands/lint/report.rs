//! Collects the findings that are not silenced.

use super::allowed::Allowed;
use super::kind::Kind;
use super::pipeline::{Pipeline, Place};
use crate::output::Finding;

pub struct Report<'a> {
    files: &'a [String],
    allowed: Allowed,
    found: Vec<(Place, Kind, Finding)>,
}

impl<'a> Report<'a> {
    pub fn new(pipeline: &'a Pipeline, allowed: Allowed) -> Self {
        Self {
            files: &pipeline.files,
            allowed,
            found: Vec::new(),
        }
    }

    pub fn allows(&self, place: Place, kind: Kind) -> bool {
        self.allowed.contains(place, kind)
    }

    /// The place as a message names it.
    pub fn name(&self, place: Place) -> String {
        let file = &self.files[place.file];
        (place.line).map_or_else(|| file.clone(), |line| format!("{file}:{line}"))
    }

    pub fn add(&mut self, place: Place, kind: Kind, message: String, fix: String) {
        if !self.allows(place, kind) {
            let file = &self.files[place.file];
            let finding = Finding::in_file(file, place.line, kind.name(), message, fix);
            self.found.push((place, kind, finding));
        }
    }

    /// In the order of the files and their lines.
    pub fn into_findings(mut self) -> Vec<Finding> {
        self.found.sort_by_key(|&(place, kind, _)| (place, kind));
        self.found.into_iter().map(|(.., it)| it).collect()
    }
}
