//! Tells the bridge's history what is installed.

use std::sync::Arc;

use super::revision::{Revision, Sections};
use super::text::{PORTS, SCOPE};
use crate::store::KnownPort;
use crate::store::history::{Entry, Recorder};

/// `sections` already have the change.
pub(super) fn follow(history: &mut Recorder, sections: &Sections, change: &Revision) {
    if history.is_current() {
        let scopes = || change.edits().filter(|it| it.0.starts_with(SCOPE));
        let additions = scopes().map(|it| it.1.len()).sum();
        history.expect(scopes().map(|it| it.2.len()).sum(), additions);
        for (section, added, removed) in change.edits() {
            for entry in removed.iter().filter_map(|it| entry(section, it)) {
                history.remove_entry(&entry);
            }
            for entry in added.iter().filter_map(|it| entry(section, it)) {
                history.add(entry);
            }
        }
    } else if history.wants_all() && history.start_over() {
        for (section, lines) in sections.iter() {
            for entry in lines.iter().filter_map(|it| entry(section, it)) {
                history.add(entry);
            }
        }
    }
}

fn entry(section: &str, line: &Arc<str>) -> Option<Entry> {
    if section.starts_with(SCOPE) {
        return Some(Entry::Line(line.clone()));
    }
    let (number, name) = line.split_once(' ').filter(|_| section == PORTS)?;
    let name: Arc<str> = name.into();
    let port = KnownPort {
        row: None,
        identity: name.clone(),
        name: name.clone(),
        number: number.parse().ok(),
        former_numbers: Vec::new(),
    };
    Some(Entry::port(&name, &port))
}
