//! OpenFlow 1.5's meter action.

use super::LAST_METER;
use super::prelude::*;

parameters! {
    /// `meter:ID` in a bucket, in a `clone` or after another action: passes the packet through a
    /// meter. It needs OpenFlow 1.5. A meter at the start of a flow is an
    /// [`Instruction`](super::Instruction), which every version from 1.3 on can carry.
    #[derive(Copy, Eq)]
    pub struct ApplyMeter {
        new(
            /// The meter's id.
            id: u32,
        )
    }
}

impl ApplyMeter {
    pub(super) const FORM: Form = Form::standard(29, 8);
    /// Asked for such a meter in OpenFlow 1.3, the switch puts the instruction among the actions.
    /// Sent back, that would write the meter's id to `ip_dst`.
    pub(super) const MISPLACED: Form = Form::standard(6, 8);

    /// The meter that `list` starts with, and the rest of the list.
    pub(super) fn split_first(list: &[u8]) -> Option<(u32, &[u8])> {
        match *list {
            [0, 29, 0, 8, a, b, c, d, ref rest @ ..] => {
                Some((u32::from_be_bytes([a, b, c, d]), rest))
            }
            _ => None,
        }
    }

    pub(super) fn put(id: u32, out: &mut impl BufMut) {
        out.put_u64((Self::FORM.code() as u64) << 48 | 8 << 32 | u64::from(id));
    }
}

pub(crate) fn check_meter_id(id: u32) -> Result<(), BuildError> {
    ensure!(
        (1..=LAST_METER).contains(&id),
        "meter {id} is out of range",
        "meters are numbered from 1 to {LAST_METER}"
    );
    Ok(())
}

impl Kind<'_> for ApplyMeter {
    const FORMS: &'static [Form] = &[Self::FORM, Self::MISPLACED];
    const SYNTAX: &'static [Syntax] = &[("meter", |parser, item| {
        parser.emit(item, Self::new(syntax::number(item)?))
    })];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Ok(Self::new(body.u32()?))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        check_meter_id(self.id)?;
        Self::put(self.id, &mut **out);
        out.check_size()
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "meter:{}", self.id)
    }
}
