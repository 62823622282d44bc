//! The store of one programmer, whichever kind it has.

use super::history::Note;
use super::{Health, InstalledStore, Store};

#[derive(Debug, Default)]
pub(crate) enum AnyStore {
    #[default]
    None,
    Guard(Store),
    Installed(InstalledStore),
}

impl AnyStore {
    pub(crate) fn health(&self) -> Option<&Health> {
        match self {
            Self::None => None,
            Self::Guard(store) => Some(store.health()),
            Self::Installed(store) => Some(store.health()),
        }
    }

    pub(crate) fn note(&self, note: Note) {
        match self {
            Self::None => {}
            Self::Guard(store) => store.note(note),
            Self::Installed(store) => store.note(note),
        }
    }
}
