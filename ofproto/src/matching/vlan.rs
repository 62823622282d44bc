//! Matches on a VLAN priority that OpenFlow 1.3 and later dump as other matches.
//!
//! The switch takes any mask of `vlan_tci`. Those versions show the priority whole if the value
//! has a tag or an id, and otherwise not at all.

use super::draft::{VLAN_PRIORITY, VLAN_PRIORITY_SHIFT};
use super::{Match, MatchView, Spelling};
use crate::field::{VLAN_PCP, VLAN_TCI, VLAN_VID};

impl MatchView<'_> {
    /// This match with the three bits of the VLAN priority matched against `value` under `mask`,
    /// whatever it said of them. The result keeps `vlan_tci` if no other fields can say that.
    pub fn with_vlan_priority(&self, value: u8, mask: u8) -> Match {
        let [value, mask] = [value & mask, mask]
            .map(|bits| u128::from(bits) << VLAN_PRIORITY_SHIFT & VLAN_PRIORITY);
        let (mut rest, mut id) = (Match::default(), (0, 0));
        for entry in self.iter() {
            match entry.field() {
                Some(field) if field == VLAN_VID || field == VLAN_TCI => id = entry.numbers(field),
                Some(field) if field == VLAN_PCP => {}
                _ => rest.0.extend_from_slice(entry.as_bytes()),
            }
        }
        let [id, id_mask] = [id.0, id.1].map(|bits| bits & !VLAN_PRIORITY);
        rest.push_number(*VLAN_TCI, id | value, id_mask | mask);
        rest.view().normalized(Spelling::Exact)
    }

    /// What OpenFlow 1.3 and later dump for it, if that is another match.
    pub fn misreported(&self) -> Option<Match> {
        let (tci, _) = self.get(VLAN_TCI)?.numbers(*VLAN_TCI);
        let priority = (tci >> VLAN_PRIORITY_SHIFT) as u8;
        let shows_priority = tci & !VLAN_PRIORITY != 0;
        let mut shown = Match::default();
        for entry in self.with_vlan_priority(0, 0).view() {
            shown.0.extend_from_slice(entry.as_bytes());
            if shows_priority && entry.field() == Some(*VLAN_VID) {
                shown.push(*VLAN_PCP, &[priority], None);
            }
        }
        Some(shown)
    }
}
