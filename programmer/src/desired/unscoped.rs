//! Desired state that is added and removed piece by piece, with no transaction to take back.

use std::sync::{Arc, LazyLock};

use ofproto::FlowView;

use super::{Contents, Desired, VersionId};

/// Where reports say that these pieces come from.
static PLACE: LazyLock<Arc<str>> = LazyLock::new(|| "mirror".into());

impl Desired {
    pub(crate) fn add_unscoped(&mut self, contents: Contents) -> VersionId {
        let id = self.table.versions.insert(PLACE.clone(), contents, true);
        self.activate(id);
        self.unscoped_revision += 1;
        id
    }

    /// Stops desiring it, and leaves the switch as it is.
    pub(crate) fn remove_unscoped(&mut self, id: VersionId) -> Contents {
        self.deactivate(id);
        self.table.settle_claims();
        self.unscoped_revision += 1;
        self.table.versions.remove(id).contents
    }

    pub(crate) fn unscoped_revision(&self) -> u64 {
        self.unscoped_revision
    }

    pub(crate) fn unretire(&mut self, key: FlowView<'_>) {
        self.retired.remove(key);
    }
}
