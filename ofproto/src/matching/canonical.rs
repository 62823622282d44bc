//! The canonical form of a received match.

use super::{Draft, Match, MatchView, Spelling};
use crate::field::{Field, Layers, ValueBytes};

impl MatchView<'_> {
    /// The match as Open vSwitch would dump it: in its order, with its choice of headers, and
    /// without needless masks.
    ///
    /// Matches with equal canonical forms select the same packets. Unknown fields move to the end
    /// unchanged. A match that the switch would refuse, or that OpenFlow 1.3 cannot express, keeps
    /// its bytes. `tun_metadata` values lose their leading zeros, which the switch pads back to
    /// the length of their TLV mapping.
    pub fn canonical(&self) -> Match {
        self.normalized().unwrap_or_else(|| Match(self.0.into()))
    }

    fn normalized(&self) -> Option<Match> {
        let mut draft = Draft::default();
        let mut layers = Layers::default();
        for entry in self.iter() {
            let Some(field) = entry.field() else {
                draft.push_unknown(entry.as_bytes());
                continue;
            };
            let mask_bytes = entry.mask().unwrap_or_default();
            if std::iter::zip(entry.value(), mask_bytes).any(|(value, mask)| value & !mask != 0) {
                return None;
            }
            if field.is_variable_length() {
                draft.set_option(field, entry.value(), entry.mask());
                continue;
            }
            let (value, mask) = entry.numbers(field);
            let is_valid = field.prerequisite().holds(&layers)
                && (field.is_maskable() || mask == 0 || mask == field.exact_mask())
                && (mask == 0 || field.check_value(value).is_ok());
            if !is_valid {
                return None;
            }
            layers.note(field, value, mask);
            draft.set(field, value, mask);
        }
        if draft.has_overwritten() {
            return None;
        }
        draft.finish(Spelling::Strict, &mut Vec::new()).ok()
    }

    /// The match without any `tun_metadata` mask that covers the whole of its option, as the switch
    /// dumps it; `None` if it has no such mask. `length` gives the length of a mapped field.
    pub(crate) fn without_full_option_masks(
        &self,
        length: impl Fn(Field) -> Option<usize>,
    ) -> Option<Match> {
        let mut out = Match::default();
        for entry in self.iter() {
            let covers = |field: &Field| {
                let full = length(*field).map(|len| ValueBytes::from_elem(0xff, len));
                field.is_variable_length() && full.is_some_and(|full| entry.mask() == Some(&full))
            };
            match entry.field().filter(covers) {
                Some(field) => out.push(field, crate::field::trim_zeros(entry.value()), None),
                None => out.0.extend_from_slice(entry.as_bytes()),
            }
        }
        (out.as_bytes() != self.0).then_some(out)
    }
}
