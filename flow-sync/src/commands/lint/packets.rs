//! The packets that a match selects.
//!
//! A canonical match already has its prerequisites, and one spelling for each field. This adds the
//! bits that the match implies, so that two cubes overlap only if a packet can be in both.

use ofproto::field::{
    ARP_THA, CT_LABEL, CT_MARK, CT_STATE, CT_ZONE, CtState, ETH_SRC, ETH_TYPE, Field, ICMPV6_CODE,
    ICMPV6_TYPE, IP_FRAG, NSH_C4, NSH_FLAGS, PACKET_TYPE, TCP_SRC, VLAN_PCP, VLAN_TCI, VLAN_VID,
};
use ofproto::{MatchField, MatchView};

use super::cube::Cube;

const VLAN_ID: u64 = 0x0fff;
const VLAN_PRESENT: u64 = 0x1000;
const VLAN_PRIORITY_SHIFT: u32 = 13;
const FRAGMENT: u64 = 1;
const LATER_FRAGMENT: u64 = 2;
/// In this namespace, `packet_type` holds an Ethertype.
const ETHERTYPE_NAMESPACE: u64 = 1;

/// For a flag of `ct_state`, those that the tracker never sets with it, as ovs-fields(7) has them.
const EXCLUSIONS: [(CtState, CtState); 2] = [
    (CtState::NEW, CtState::ESTABLISHED.union(CtState::REPLY)),
    (
        CtState::INVALID,
        CtState::INVALID.union(CtState::TRACKED).complement(),
    ),
];

pub struct Packets {
    pub cube: Cube,
    /// False if the cube has more: the match has a field that we do not know, or no packet meets it.
    pub is_exact: bool,
}

pub fn of(matching: MatchView<'_>) -> Packets {
    let mut stated = Cube::default();
    let mut is_exact = true;
    for entry in matching {
        match entry.field() {
            Some(field) => add_field(&mut stated, field, entry),
            None => is_exact = false,
        }
    }
    let mut cube = stated.clone();
    let is_possible = imply_packet_type(&mut cube)
        && imply_vlan(&mut cube)
        && imply_fragment(&mut cube)
        && imply_ct_state(&mut cube);
    Packets {
        cube: if is_possible { cube } else { stated },
        is_exact: is_exact && is_possible,
    }
}

/// The tracker follows neither neighbour discovery nor MLD, so pipelines send those around it.
pub fn without_tracked_discovery(cube: &Cube) -> Cube {
    let mut cube = cube.clone();
    let (icmpv6_type, _) = cube.get((*ICMPV6_TYPE, 0));
    if matches!(icmpv6_type, 130..=137 | 143) && cube.get((*CT_STATE, 0)).1 == 0 {
        cube.fix((*CT_STATE, 0), 0, flags(CtState::all()));
    }
    cube
}

fn add_field(cube: &mut Cube, field: Field, entry: MatchField<'_>) {
    let word = |bytes: &[u8], at: u8| {
        let chunk = bytes.rchunks(8).nth(at.into()).unwrap_or_default();
        chunk.iter().fold(0, |sum, &it| sum << 8 | u64::from(it))
    };
    // `vlan_vid` also has the bit that says that there is a tag.
    let width = field.bits() + u16::from(field == VLAN_VID);
    // `ct_state` has room for flags that do not exist.
    let width = if field == CT_STATE { 8 } else { width };
    for at in 0..width.div_ceil(64) as u8 {
        let all = u64::MAX >> 64_u16.saturating_sub(width - 64 * u16::from(at));
        let value = word(entry.value(), at);
        let mask = all & entry.mask().map_or(all, |mask| word(mask, at));
        if field == VLAN_TCI {
            cube.fix((*VLAN_VID, 0), value, mask & (VLAN_PRESENT | VLAN_ID));
            let [value, mask] = [value, mask].map(|it| it >> VLAN_PRIORITY_SHIFT);
            cube.fix((*VLAN_PCP, 0), value, mask);
        } else {
            cube.fix((field, at), value, mask);
        }
    }
}

/// A match on any header is for Ethernet, unless it says otherwise.
fn imply_packet_type(cube: &mut Cube) -> bool {
    let is_header =
        |field| (*ETH_SRC..=*ARP_THA).contains(&field) || (*NSH_FLAGS..=*NSH_C4).contains(&field);
    match cube.get((*PACKET_TYPE, 0)) {
        (_, 0) if cube.words().iter().any(|word| is_header(word.slot.0)) => {
            cube.fix((*PACKET_TYPE, 0), 0, u32::MAX.into())
        }
        (value, _) if value >> 16 == ETHERTYPE_NAMESPACE => {
            cube.fix((*ETH_TYPE, 0), value, u16::MAX.into())
        }
        _ => true,
    }
}

/// A packet with no tag has an id of zero.
fn imply_vlan(cube: &mut Cube) -> bool {
    let slot = (*VLAN_VID, 0);
    let (value, mask) = cube.get(slot);
    if value & VLAN_ID != 0 {
        cube.fix(slot, VLAN_PRESENT, VLAN_PRESENT)
    } else {
        mask & !value & VLAN_PRESENT == 0 || cube.fix(slot, 0, VLAN_ID)
    }
}

/// A later fragment is a fragment, and has no transport header.
fn imply_fragment(cube: &mut Cube) -> bool {
    let slot = (*IP_FRAG, 0);
    let (value, mask) = cube.get(slot);
    let has_transport = (cube.words().iter())
        .any(|word| (*TCP_SRC..=*ICMPV6_CODE).contains(&word.slot.0) && word.value != 0);
    if has_transport || mask & !value & FRAGMENT != 0 {
        cube.fix(slot, 0, LATER_FRAGMENT)
    } else {
        value & LATER_FRAGMENT == 0 || cube.fix(slot, FRAGMENT, FRAGMENT)
    }
}

/// Only a tracked packet has other flags, a zone, a mark or a label, and some flags exclude others.
fn imply_ct_state(cube: &mut Cube) -> bool {
    let (slot, tracked) = ((*CT_STATE, 0), flags(CtState::TRACKED));
    let (value, mask) = cube.get(slot);
    let from_tracker = [*CT_STATE, *CT_ZONE, *CT_MARK, *CT_LABEL];
    let is_tracked =
        (cube.words().iter()).any(|word| from_tracker.contains(&word.slot.0) && word.value != 0);
    if !is_tracked {
        return mask & tracked == 0 || cube.fix(slot, 0, flags(CtState::all()));
    }
    let mut excluded = 0;
    for (one, others) in EXCLUSIONS.map(|(one, others)| (flags(one), flags(others))) {
        excluded |= if value & one != 0 { others } else { 0 };
        excluded |= if value & others != 0 { one } else { 0 };
    }
    cube.fix(slot, tracked, tracked | excluded)
}

fn flags(state: CtState) -> u64 {
    state.bits().into()
}
