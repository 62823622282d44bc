//! Which version of OpenFlow has to read or write a flow, for it to come back as it was written.

use bytes::BytesMut;

use super::{Flow, FlowFlags, FlowView};
use crate::Version;
use crate::action::{Action, InstructionsBuilder, Note};

/// Marks a stand-in. Its length leaves a note no padding.
const STAND_IN: &[u8; 22] = b"flow-sync stand-in 1.0";

impl FlowView<'_> {
    /// For a flow that OpenFlow 1.5 has dumped, whether a dump in `version` could show more of how
    /// it was spelled: 1.3 and 1.4 tell `load` from `set_field`, and 1.0 shows its own actions.
    pub fn may_be_spelled_in(&self, version: Version) -> bool {
        match version {
            Version::V1_0 => self.may_be_legacy() && self.instructions.may_hide_1_0_forms(),
            Version::V1_3 | Version::V1_4 => self.instructions.may_hide_loads(),
            Version::V1_5 => false,
        }
    }

    /// For a dumped flow, the version that wrote it, if OpenFlow 1.5 would spell it differently.
    /// [`Version::V1_3`] stands for 1.4 too.
    pub fn spelled_in(&self) -> Option<Version> {
        let fit = self.fit_in_1_0();
        if fit.is_some_and(|it| it.has_own_form && !it.is_respelled) || self.needs_1_0(fit) {
            return Some(Version::V1_0);
        }
        let is_changed_for_1_0 = self.may_be_legacy() && self.instructions.loads_into_header();
        (self.instructions.has_whole_load() || is_changed_for_1_0).then_some(Version::V1_3)
    }

    /// For a dumped flow that only OpenFlow 1.0 can write, a flow with its key that later versions
    /// can. They would refuse the flow itself, or push a second tag for its `mod_vlan_vid`.
    ///
    /// The stand-in does the same through `vlan_tci` if it can, and otherwise drops the packets.
    /// It starts with a note, by which [`is_stand_in`](Self::is_stand_in) knows it.
    pub fn stand_in(&self) -> Option<Flow> {
        if !self.needs_1_0(self.fit_in_1_0()) {
            return None;
        }
        let layers = self.matching.layers();
        let build = |keeps_actions: bool| {
            let mut builder = InstructionsBuilder::default();
            builder.apply(&Note::new(&STAND_IN[..]).into());
            if keeps_actions {
                self.instructions.build_portable(layers, &mut builder);
            }
            let flow = Flow::assemble(self, Vec::new(), |out, ports| {
                builder.finish(self.table, layers, out, ports)
            });
            flow.ok().filter(|flow| flow.check().is_ok())
        };
        build(true).or_else(|| build(false))
    }

    /// Whether [`stand_in`](Self::stand_in) made it.
    pub fn is_stand_in(&self) -> bool {
        let first = || self.instructions.applied().iter().next();
        matches!(first(), Some(Action::Note(it)) if it.bytes() == STAND_IN)
    }

    /// `None` if OpenFlow 1.0 cannot have written it.
    fn fit_in_1_0(&self) -> Option<crate::action::Fit> {
        let later_flags = FlowFlags::NO_PACKET_COUNTS | FlowFlags::NO_BYTE_COUNTS;
        let may_have_added =
            self.may_be_legacy() && self.importance == 0 && !self.flags.intersects(later_flags);
        let layers = self.matching.layers();
        // It can also modify a later version's flow, which shows only if no other would take the actions.
        if !may_have_added && self.instructions.suit(layers) {
            return None;
        }
        (self.instructions.put_in_1_0(layers, &mut BytesMut::new())).ok()
    }

    fn needs_1_0(&self, fit: Option<crate::action::Fit>) -> bool {
        fit.is_some_and(|it| it.implies_push || !self.instructions.suit(self.matching.layers()))
    }
}
