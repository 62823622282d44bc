//! Indexes over the desired flows: which ports, cookies and `learn` actions they use.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::{Cookie, Flow};

use super::versions::{FlowRef, VersionId};
use crate::learners::Learners;

#[derive(Debug, Default)]
pub(super) struct Usage {
    pub(super) ports: HashMap<Arc<str>, HashSet<VersionId>>,
    pub(super) cookies: HashMap<Cookie, usize>,
    pub(super) learners: Learners<FlowRef>,
}

impl Usage {
    pub(super) fn add(&mut self, at: FlowRef, flow: &Flow) {
        for name in flow.port_names() {
            self.ports
                .entry(name.clone())
                .or_default()
                .insert(at.version);
        }
        *self.cookies.entry(flow.view().cookie()).or_default() += 1;
        self.learners.add(flow.view(), || at);
    }

    /// Call this for every flow of a version. Returns whether the flow learns.
    pub(super) fn remove(&mut self, at: FlowRef, flow: &Flow) -> bool {
        for name in flow.port_names() {
            if let Some(users) = self.ports.get_mut(name) {
                users.remove(&at.version);
                if users.is_empty() {
                    self.ports.remove(name);
                }
            }
        }
        let cookie = flow.view().cookie();
        if let Some(count) = self.cookies.get_mut(&cookie) {
            *count -= 1;
            if *count == 0 {
                self.cookies.remove(&cookie);
            }
        }
        self.learners.remove(flow.view(), || at)
    }
}
