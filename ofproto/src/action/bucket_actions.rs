//! The actions of a group's bucket, put together from typed actions.

use bytes::BytesMut;

use super::ActionsView;
use super::prelude::*;
use crate::port::NamedPort;

/// Encodes actions as they are given, and keeps the first refusal until the end.
#[derive(Clone, Debug, Default)]
pub(crate) struct BucketActions {
    bytes: BytesMut,
    ports: Vec<NamedPort>,
    refusal: Option<BuildError>,
}

impl BucketActions {
    pub(crate) fn push(&mut self, action: &Action<'_>) {
        if self.refusal.is_none() {
            let mut out = Encoder::new(&mut self.bytes, &mut self.ports, 0);
            self.refusal = action.encode(&mut out).err();
        }
    }

    /// Checks the actions as the switch will read them, and gives their bytes and named ports. A
    /// bucket has no match, so no prerequisite is checked.
    pub(crate) fn finish(self) -> Result<(BytesMut, Vec<NamedPort>), BuildError> {
        if let Some(refusal) = self.refusal {
            return Err(refusal);
        }
        let mut context = Context::default();
        for action in ActionsView::trusted(&self.bytes) {
            context.admit_whole(&action)?;
        }
        Ok((self.bytes, self.ports))
    }
}
