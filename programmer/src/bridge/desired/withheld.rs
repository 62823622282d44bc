//! What is desired, but must not be written for now.

use std::collections::BTreeMap;

use super::VersionId;
use crate::model::ResourceKey;

/// A source's items that would lead to the wrong port, each with the reason. Such a flow is
/// written as one that drops.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Withheld {
    pub(crate) flows: BTreeMap<VersionId, String>,
    pub(crate) resources: BTreeMap<ResourceKey, String>,
}
