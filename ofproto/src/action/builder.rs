//! Instructions put together from typed actions.

use bytes::BytesMut;

use super::instructions::Sequence;
use super::prelude::*;
use super::{ActionsView, Instruction, InstructionsView, Refusal};
use crate::field::Layers;
use crate::port::NamedPort;

/// Encodes actions as they are given. The match may come later, so they are checked against it
/// only at the end, and the first refusal waits until then too.
#[derive(Clone, Debug, Default)]
pub(crate) struct InstructionsBuilder {
    bytes: BytesMut,
    ports: Vec<NamedPort>,
    sequence: Sequence,
    refusal: Option<Refusal>,
}

impl InstructionsBuilder {
    fn write(&mut self, write: impl FnOnce(&mut Sequence, &mut Encoder<'_>) -> Checked) {
        const USUAL_SIZE: usize = 128;
        if self.bytes.capacity() == 0 {
            self.bytes.reserve(USUAL_SIZE);
        }
        if self.refusal.is_none() {
            let mut out = Encoder::new(&mut self.bytes, &mut self.ports, 0);
            self.refusal = write(&mut self.sequence, &mut out).err();
        }
    }

    pub(crate) fn apply(&mut self, action: &Action<'_>) {
        self.write(|sequence, out| sequence.apply(out).and_then(|()| action.encode(out)));
    }

    pub(crate) fn write_actions(&mut self, actions: &[Action<'_>]) {
        self.write(|sequence, out| {
            sequence.begin(Instruction::WriteActions(ActionsView::default()), out)?;
            actions.iter().try_for_each(|action| action.encode(out))
        });
    }

    /// Adds an instruction that holds no actions.
    pub(crate) fn instruction(&mut self, instruction: Instruction<'_>) {
        self.write(|sequence, out| sequence.begin(instruction, out));
    }

    /// Appends the instructions of a flow in `table` whose match gives `layers`. The places of
    /// named ports count from the first byte appended.
    pub(crate) fn finish(
        &mut self,
        table: u8,
        layers: Layers,
        out: &mut BytesMut,
        ports: &mut Vec<NamedPort>,
    ) -> Result<(), Refusal> {
        self.write(Sequence::finish);
        self.refusal.take().map_or(Ok(()), Err)?;
        let mut context = Context::new(layers);
        for instruction in InstructionsView::trusted(&self.bytes).iter() {
            instruction.check(&mut context, Some(table))?;
        }
        out.put_slice(&self.bytes);
        ports.append(&mut self.ports);
        Ok(())
    }
}
