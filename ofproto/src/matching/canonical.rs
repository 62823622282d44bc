//! The canonical form of a received match.

use super::{Draft, Match, MatchView, Spelling};
use crate::field::Layers;

/// The match as the switch would dump it; `None` if the switch would refuse it.
pub(super) fn normalize(matching: MatchView<'_>, spelling: Spelling) -> Option<Match> {
    let mut draft = Draft::default();
    let mut layers = Layers::default();
    for entry in matching.iter() {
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
    draft.finish(spelling, &mut Vec::new()).ok()
}
