//! Checking a finished draft, and its canonical encoding.

use super::*;
use crate::matching::MAX_FIELDS_LEN;
use crate::port::{PortPlace, PortUse};

const LACKS_PREREQUISITE: &str = "lacks its prerequisite";

/// Whether a field may be an alias for one that shares its storage, as `tp_dst` is for `udp_dst` in
/// `udp,tp_dst=53`. Only text allows that.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spelling {
    Strict,
    Legacy,
    /// As `Strict`, and a `vlan_tci` that only OpenFlow 1.0 can dump is kept as that field.
    Exact,
}

/// Why a draft is not a valid match.
#[derive(Debug)]
pub(crate) struct Refusal {
    /// The number of the item at fault, as given to [`Draft::begin_item`].
    pub(crate) item: usize,
    pub(crate) field: Field,
    /// The words that follow the field's name in the message, such as "is out of range".
    pub(crate) problem: &'static str,
    pub(crate) fix: &'static str,
}

#[cold]
fn refuse(term: &Term, problem: &'static str, fix: &'static str) -> Refusal {
    Refusal {
        item: term.item,
        field: term.field,
        problem,
        fix,
    }
}

/// Encodes the sorted terms. The places of named ports are added to `ports`.
pub(super) fn encode(
    draft: &Draft,
    spelling: Spelling,
    ports: &mut Vec<NamedPort>,
) -> Result<Match, Refusal> {
    let mut out = Match::default();
    for term in &draft.terms {
        let field = term.field;
        if field == VLAN_TCI && spelling == Spelling::Exact && hides_priority(term) {
            out.push_number(field, term.value, term.mask);
        } else if field == VLAN_TCI {
            put_vlan(&mut out, term)?;
        } else if let Some((_, value, mask)) = draft.options.iter().find(|o| o.0 == field) {
            out.push(field, value, mask.as_deref());
        } else {
            out.push_number(field, term.value, term.mask);
        }
        if let Some((_, name)) = draft.port_names.iter().find(|(named, _)| *named == field) {
            let place = PortPlace {
                offset: out.0.len() - field.bytes(),
                usage: PortUse::Wide,
            };
            let name = name.clone();
            ports.push(NamedPort { place, name });
        }
    }
    out.0.extend_from_slice(&draft.unknown);
    if out.0.len() > MAX_FIELDS_LEN {
        return Err(Refusal {
            item: draft.item,
            field: PACKET_TYPE.field(),
            problem: "makes the match too large",
            fix: "a match holds at most 65531 bytes",
        });
    }
    Ok(out)
}

/// Keeps `packet_type=(0,0)` only if the match is for Ethernet and no other field implies that.
pub(super) fn normalize_packet_type(draft: &mut Draft) {
    match draft.terms.first() {
        Some(first) if first.field == PACKET_TYPE && first.value != 0 => return,
        Some(first) if first.field == PACKET_TYPE => drop(draft.terms.remove(0)),
        _ if !draft.implies_ethernet => return,
        _ => {}
    }
    let is_outside_packet = |term: &Term| term.field.prerequisite() == Prerequisite::None;
    if draft.terms.iter().all(is_outside_packet) {
        draft.set(PACKET_TYPE.field(), 0, PACKET_TYPE.exact_mask());
        draft.terms.rotate_right(1);
    }
}

/// Checks the sorted terms in one pass: a prerequisite sorts before the fields that need it.
pub(super) fn check_prerequisites(draft: &mut Draft, spelling: Spelling) -> Result<(), Refusal> {
    let mut layers = Layers::default();
    let (mut has_alias, mut has_ct_protocol) = (false, false);
    for term in &mut draft.terms {
        if !term.field.prerequisite().holds(&layers) {
            resolve_alias(term, &layers, spelling)?;
            has_alias = true;
        }
        if SELF_MASKED.contains(&term.field) {
            term.mask = term.value;
        }
        // The switch would drop these without a word.
        if term.mask == 0 || (term.field == CT_NW_PROTO && term.value == 0) {
            let fix = "the switch would take that for any value; match the other values first";
            return Err(refuse(term, "cannot be matched against 0", fix));
        }
        has_ct_protocol |= term.field == CT_NW_PROTO;
        if (term.field == CT_TP_SRC || term.field == CT_TP_DST) && !has_ct_protocol {
            return Err(refuse(
                term,
                LACKS_PREREQUISITE,
                "add `ct_nw_proto` to the match",
            ));
        }
        if let Some(version) = ct_address_version(term.field).filter(|v| !v.holds(&layers)) {
            return Err(refuse(term, LACKS_PREREQUISITE, version.fix()));
        }
        layers.note(term.field, term.value, term.mask);
    }
    if has_alias {
        draft
            .terms
            .sort_unstable_by_key(|term| (term.field, std::cmp::Reverse(term.item)));
        draft.terms.dedup_by_key(|term| term.field);
        // Dropping the earlier of two values can take a prerequisite away.
        return check_prerequisites(draft, Spelling::Strict);
    }
    Ok(())
}

/// In a match, though not in an action, a connection's address must be of the packet's IP version.
fn ct_address_version(field: Field) -> Option<Prerequisite> {
    match (field.prerequisite(), field.format()) {
        (Prerequisite::Connection, Format::Ipv4) => Some(Prerequisite::Ipv4),
        (Prerequisite::Connection, Format::Ipv6) => Some(Prerequisite::Ipv6),
        _ => None,
    }
}

/// Turns a term whose prerequisite fails into a field that shares its storage and suits the packet.
fn resolve_alias(term: &mut Term, layers: &Layers, spelling: Spelling) -> Result<(), Refusal> {
    let suitable = |layers: &Layers| {
        let members = (spelling == Spelling::Legacy).then(|| family(term.field));
        let mut members = members.unwrap_or_default().iter().chain([&term.field]);
        members
            .find(|member| member.prerequisite().holds(layers))
            .copied()
    };
    let Some(member) = suitable(layers) else {
        let whole = Layers {
            is_later_fragment: false,
            ..*layers
        };
        let fix = match suitable(&whole) {
            Some(_) => "later fragments have no transport header; remove `ip_frag=later`",
            None => term.field.prerequisite().fix(),
        };
        return Err(refuse(term, LACKS_PREREQUISITE, fix));
    };
    if term.mask == term.field.exact_mask() {
        term.mask = member.exact_mask();
    } else if !member.is_maskable() {
        return Err(refuse(
            term,
            "cannot be masked in this protocol",
            "remove the mask",
        ));
    }
    if member.check_value(term.value).is_err() {
        return Err(refuse(
            term,
            "is out of range in this protocol",
            "the largest value is 255",
        ));
    }
    term.field = member;
    Ok(())
}

fn hides_priority(tci: &Term) -> bool {
    let mask = tci.mask & VLAN_PRIORITY;
    mask != 0 && (mask != VLAN_PRIORITY || tci.value & VLAN_PRESENT == 0)
}

/// OpenFlow 1.3 splits the tag into `vlan_vid` and `vlan_pcp`, which cannot say all that
/// `vlan_tci` can. Where `ovs-ofctl` would install a different match, this refuses.
fn put_vlan(out: &mut Match, tci: &Term) -> Result<(), Refusal> {
    let id_mask = tci.mask & !VLAN_PRIORITY;
    if id_mask != 0 {
        let is_exact = id_mask == VLAN_PRESENT | VLAN_ID;
        let mask = if is_exact {
            VLAN_VID.exact_mask()
        } else {
            id_mask
        };
        out.push_number(VLAN_VID.field(), tci.value & id_mask, mask);
    }
    let is_untagged = tci.value == 0 && tci.mask & VLAN_PRESENT != 0;
    if tci.mask & VLAN_PRIORITY == 0 || is_untagged {
        Ok(())
    } else if tci.value & VLAN_PRESENT == 0 {
        Err(refuse(
            tci,
            "matches a priority but no tag, which only OpenFlow 1.0 can express",
            "set bit 0x1000 in the value and the mask, or use `dl_vlan` and `dl_vlan_pcp`",
        ))
    } else if tci.mask & VLAN_PRIORITY != VLAN_PRIORITY {
        Err(refuse(
            tci,
            "masks part of the priority, which only OpenFlow 1.0 can express",
            "write one flow for each `dl_vlan_pcp`",
        ))
    } else {
        let priority = tci.value >> VLAN_PRIORITY_SHIFT;
        out.push_number(VLAN_PCP.field(), priority, VLAN_PCP.exact_mask());
        Ok(())
    }
}
