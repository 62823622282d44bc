//! What a file's `modify` and `delete` lines need of a flow.

use std::convert::Infallible;

use super::{Flow, FlowView};
use crate::PortNo;
use crate::action::Action;
use crate::port::NamedPort;

impl Flow {
    /// The named ports of its match.
    pub(crate) fn matched_ports(&self) -> impl Iterator<Item = &NamedPort> {
        let end = usize::from(self.match_len);
        self.ports
            .iter()
            .take_while(move |port| port.place.offset < end)
    }

    /// This flow with the instructions, and so the line, of `source`.
    pub(crate) fn with_instructions_of(&self, source: &Self) -> Self {
        let (ours, theirs) = (usize::from(self.match_len), usize::from(source.match_len));
        let in_instructions = source.ports.iter().filter_map(|port| {
            let mut port = port.clone();
            port.place.offset = port.place.offset.checked_sub(theirs)? + ours;
            Some(port)
        });
        let ports = self
            .matched_ports()
            .cloned()
            .chain(in_instructions)
            .collect();
        let Ok(mut flow) = Self::assemble(&self.view(), ports, |out, _| {
            out.extend_from_slice(source.view().instructions().as_bytes());
            Ok::<_, Infallible>(())
        });
        flow.line = source.line;
        flow
    }
}

impl FlowView<'_> {
    /// The ports by which an `out_port` filter selects it.
    pub(crate) fn output_ports(&self) -> impl Iterator<Item = PortNo> {
        self.instructions
            .flatten()
            .filter_map(|action| match action {
                Action::Output(output) => Some(output.port().number()),
                Action::Controller(_) => Some(PortNo::CONTROLLER),
                _ => None,
            })
    }
}
