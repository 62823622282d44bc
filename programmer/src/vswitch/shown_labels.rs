//! How a guard's labels for ports are shown to the user, who knows only the ports' names.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::{Flow, PortNo};

use super::inventory::FIRST_RESERVED_OFPORT;
use super::vacant_number;
use crate::model::Resource;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ShownLabel {
    /// The name that the port last had.
    pub(crate) name: Arc<str>,
    /// What was behind it, such as ` (iface-id "abc")`, if it is absent.
    pub(crate) detail: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ShownLabels(pub(super) HashMap<Arc<str>, ShownLabel>);

impl ShownLabels {
    pub(super) fn flow(&self, flow: &Flow) -> String {
        if self.0.is_empty() {
            return flow.to_string();
        }
        let (mut flow, mut names) = (flow.clone(), BTreeMap::new());
        let _ = flow.link(|label| self.number(label, &mut names));
        flow.view().display_with(&names).to_string()
    }

    pub(super) fn resource(&self, resource: &Resource) -> String {
        let group = resource
            .as_group()
            .filter(|_| !self.0.is_empty() && !resource.is_unread());
        let Some(mut group) = group.cloned() else {
            return resource.to_string();
        };
        let mut names = BTreeMap::new();
        let _ = group.link(|label| self.number(label, &mut names));
        group.view().to_group().display_with(&names).to_string()
    }

    /// Names are printed by looking up numbers, so each use of a label gets a made-up one.
    fn number<'a>(&'a self, label: &str, names: &mut BTreeMap<PortNo, &'a str>) -> Option<PortNo> {
        let Some(shown) = self.0.get(label) else {
            return vacant_number(label);
        };
        let number = PortNo::new(FIRST_RESERVED_OFPORT.checked_sub(1 + names.len() as u32)?);
        names.insert(number, &shown.name);
        Some(number)
    }
}
