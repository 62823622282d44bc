//! Instructions put together from typed actions.

use bytes::BytesMut;

use super::instructions::Sequence;
use super::prelude::*;
use super::{ActionsView, Instruction, InstructionsView};
use crate::field::Layers;
use crate::port::NamedPort;

/// Encodes actions as they are given. The match may come later, so the check against it, and the
/// first refusal, wait until the end.
#[derive(Clone, Debug, Default)]
pub(crate) struct InstructionsBuilder {
    bytes: BytesMut,
    ports: Vec<NamedPort>,
    sequence: Sequence,
    refusal: Option<BuildError>,
    /// The match's layers as they were foreseen, and the state of a check against those. It is kept
    /// while all passes, and then spares decoding the actions again.
    early_check: Option<(Layers, Context)>,
}

impl InstructionsBuilder {
    #[inline(always)]
    fn write(&mut self, write: impl FnOnce(&mut Sequence, &mut Encoder<'_>) -> Checked) {
        const USUAL_SIZE: usize = 128;
        if self.bytes.capacity() == 0 {
            self.bytes = BytesMut::with_capacity(USUAL_SIZE);
        }
        if self.refusal.is_none() {
            let mut out = Encoder::new(&mut self.bytes, &mut self.ports, 0);
            self.refusal = write(&mut self.sequence, &mut out).err();
        }
    }

    /// Before the first action, takes what the match is likely to say of the packet.
    #[inline]
    pub(crate) fn foresee(&mut self, layers: impl FnOnce() -> Layers) {
        if self.sequence.is_empty() {
            let layers = layers();
            self.early_check = Some((layers, Context::new(layers)));
        }
    }

    /// It is inlined so that the kind of action is known at compile time.
    #[inline(always)]
    pub(crate) fn apply(&mut self, action: &Action<'_>) {
        if let Action::ApplyMeter(meter) = action
            && self.sequence.is_empty()
        {
            return self.instruction(Instruction::Meter(meter.id()));
        }
        self.write(|sequence, out| sequence.apply(out).and_then(|()| action.encode(out)));
        if let Some((_, context)) = &mut self.early_check
            && !(decodes_as_it_is(action) && context.admit(action).is_ok())
        {
            self.early_check = None;
        }
    }

    pub(crate) fn write_actions(&mut self, actions: &[Action<'_>]) {
        self.early_check = None;
        self.write(|sequence, out| {
            sequence.begin(Instruction::WriteActions(ActionsView::default()), out)?;
            actions.iter().try_for_each(|action| action.encode(out))
        });
    }

    /// Adds an instruction that holds no actions.
    pub(crate) fn instruction(&mut self, instruction: Instruction<'_>) {
        self.early_check = None;
        self.write(|sequence, out| sequence.begin(instruction, out));
    }

    /// The actions so far, unless one was refused.
    pub(super) fn applied(&mut self) -> Option<ActionsView<'_>> {
        self.write(Sequence::finish);
        (self.refusal.is_none()).then(|| InstructionsView::trusted(&self.bytes).applied())
    }

    /// Appends the instructions of a flow in `table` whose match gives `layers`. The places of
    /// named ports count from the first byte appended.
    pub(crate) fn finish(
        &mut self,
        table: u8,
        layers: Layers,
        out: &mut BytesMut,
        ports: &mut Vec<NamedPort>,
    ) -> Result<(), BuildError> {
        let (bytes, named) = self.finish_in_place(table, layers)?;
        out.put_slice(bytes);
        ports.append(named);
        Ok(())
    }

    /// As [`Self::finish`], but lends the instructions and their named ports.
    pub(crate) fn finish_in_place(
        &mut self,
        table: u8,
        layers: Layers,
    ) -> Result<(&[u8], &mut Vec<NamedPort>), BuildError> {
        self.write(Sequence::finish);
        self.refusal.take().map_or(Ok(()), Err)?;
        if self
            .early_check
            .is_none_or(|(foreseen, _)| foreseen != layers)
        {
            let mut context = Context::new(layers);
            for instruction in InstructionsView::trusted(&self.bytes).iter() {
                instruction.check(&mut context, Some(table))?;
            }
        }
        Ok((&self.bytes, &mut self.ports))
    }
}

/// Whether it is one action on the wire, with none inside, so that checking it is checking those bytes.
#[inline]
fn decodes_as_it_is(action: &Action<'_>) -> bool {
    use Action::{Load, Move, Output, PopVlan, PushVlan, Resubmit, SetField, ToGroup};
    match action {
        SetField(set) => set.is_plain(),
        Output(_) | Move(_) | Load(_) | PopVlan(_) | PushVlan(_) | Resubmit(_) | ToGroup(_) => true,
        _ => false,
    }
}
