//! What a flow's actions mean for other flows, groups and meters.

use super::learned::could_make;
use super::{Flow, FlowView};
use crate::PortNo;
use crate::action::{Action, Instruction, InstructionsBuilder, Learn, SetField};

impl<'a> FlowView<'a> {
    fn learn_actions(&self) -> impl Iterator<Item = Learn<'a>> + use<'a> {
        let worth_decoding = Learn::may_be_in(self.instructions.as_bytes());
        let actions = worth_decoding
            .then(|| self.instructions.flatten())
            .into_iter()
            .flatten();
        actions.filter_map(|action| match action {
            Action::Learn(learn) => Some(learn),
            _ => None,
        })
    }

    /// Every port number in its match and its actions, with repeats.
    pub fn ports(&self) -> impl Iterator<Item = PortNo> + use<'a> {
        let (matching, instructions) = (self.matching, self.instructions);
        let in_match = matching
            .port_places()
            .map(move |place| place.read(matching.as_bytes()));
        let in_actions = instructions.port_places().into_iter();
        in_match.chain(in_actions.map(move |place| place.read(instructions.as_bytes())))
    }

    /// The table and the priority that each of its `learn` actions fills, at any depth.
    pub fn learn_targets(&self) -> impl Iterator<Item = (u8, u16)> + use<'a> {
        self.learn_actions()
            .map(|learn| (learn.table(), learn.priority()))
    }

    /// Whether one of its `learn` actions could have made `learned`, as a dump shows it: the
    /// table, priority, cookie and timeouts, the bits that it matches, its actions, and every
    /// constant must agree.
    pub fn could_have_learned(&self, learned: FlowView<'_>) -> bool {
        self.learn_actions()
            .any(|learn| could_make(&learn, learned))
    }

    /// Whether its actions are `conjunction`s, with or without notes.
    pub fn is_conjunction(&self) -> bool {
        let actions = self.instructions.applied().iter();
        let mut others = actions.filter(|action| !matches!(action, Action::Note(_)));
        let is_clause = |action| matches!(action, Action::Conjunction(_));
        others.next().is_some_and(is_clause)
            && others.all(is_clause)
            && self.instructions.iter().count() == 1
    }

    /// This flow with the conjunctions and notes of both, each once, in an order that does not
    /// depend on theirs.
    ///
    /// It is `None` if they differ in table, priority or match, if either is not a conjunction
    /// flow, or if the result would be too large.
    pub fn merge_conjunctions(&self, other: FlowView<'_>) -> Option<Flow> {
        let is_same_rule = (self.table, self.priority, self.matching)
            == (other.table, other.priority, other.matching);
        if !(is_same_rule && self.is_conjunction() && other.is_conjunction()) {
            return None;
        }
        let both = [self.instructions, other.instructions];
        let mut actions: Vec<_> = both.iter().flat_map(|each| each.applied()).collect();
        actions.sort_by_key(|action| match action {
            Action::Conjunction(clause) => Ok(*clause),
            Action::Note(note) => Err(Some(note.bytes())),
            _ => Err(None),
        });
        actions.dedup();
        let mut merged = InstructionsBuilder::default();
        actions.iter().for_each(|action| merged.apply(action));
        let flow = Flow::assemble(self, Vec::new(), |out, ports| {
            merged.finish(self.table, self.matching.layers(), out, ports)
        });
        flow.ok().filter(|flow| flow.check().is_ok())
    }

    /// The groups that it sends to, at any depth. They may repeat.
    pub fn groups(&self) -> impl Iterator<Item = u32> + use<'a> {
        self.instructions.groups()
    }

    /// For each value that it matches or writes in a `tun_metadata` field, that field's number and
    /// the value's length in bytes. The switch silently cuts a value that is longer than its option.
    pub fn tunnel_option_lengths(&self) -> impl Iterator<Item = (u8, usize)> + use<'a> {
        let matched = (self.matching.iter())
            .filter_map(|entry| Some((entry.field()?.option_number()?, entry.value().len())));
        matched.chain(self.instructions.flatten().filter_map(SetField::of_option))
    }

    /// The meter of its `meter` instruction. Deleting that meter deletes the flow.
    pub fn meter(&self) -> Option<u32> {
        self.instructions.iter().find_map(|each| match each {
            Instruction::Meter(id) => Some(id),
            _ => None,
        })
    }

    /// Every meter that it uses: [`FlowView::meter`], and those of its `controller` actions.
    pub fn meters(&self) -> impl Iterator<Item = u32> + use<'a> {
        let of_controllers = self
            .instructions
            .flatten()
            .filter_map(|action| match action {
                Action::Controller(controller) => Some(controller.meter()).filter(|&id| id != 0),
                _ => None,
            });
        self.meter().into_iter().chain(of_controllers)
    }
}
