//! What earlier bundles leave for the next plan to take into account.

use std::collections::BTreeMap;

use crate::model::{FlowMap, ResourceKey};

/// How to undo a commit's effect on a key that another program changed just before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::bridge) enum Rollback {
    /// The commit overwrote or deleted that program's flow.
    PutBack,
    /// The commit wrote a flow that that program had deleted.
    DeleteAgain,
}

#[derive(Debug, Default)]
pub(in crate::bridge) struct Carryover {
    /// What the switch refused, with the reason. These are held until the next retry.
    pub(crate) refused_flows: FlowMap<String>,
    pub(crate) refused_resources: BTreeMap<ResourceKey, String>,
    /// The flows that could not replace their stand-ins, with the reason.
    pub(crate) stood_in: FlowMap<String>,
    /// The held flows whose dropping forerunners stay on the switch, each with that flow's text.
    pub(crate) replacing: FlowMap<String>,
    /// The strays that the last bundle deleted. One that is still there needs a sweep.
    pub(crate) deleted_strays: FlowMap,
    pub(crate) rollbacks: FlowMap<Rollback>,
    /// Whether the last bundle was discarded because of what another program did.
    pub(crate) discarded: bool,
}

impl Carryover {
    pub(crate) fn any_refused(&self) -> bool {
        !self.refused_flows.is_empty()
            || !self.refused_resources.is_empty()
            || !self.stood_in.is_empty()
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.refused_flows = FlowMap::default();
        self.refused_resources.clear();
    }
}
