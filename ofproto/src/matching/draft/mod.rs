//! A match being put together.
//!
//! Text, the builder and received bytes all pass through a [`Draft`], so they agree by construction.

mod finish;

use std::sync::Arc;

use smallvec::SmallVec;

use super::Match;
use crate::field::*;
use crate::port::NamedPort;
use finish::Refusal;
pub(crate) use finish::Spelling;

pub(super) const VLAN_ID: u128 = 0x0fff;
pub(super) const VLAN_PRESENT: u128 = 0x1000;
pub(super) const VLAN_PRIORITY: u128 = 0xe000;
pub(super) const VLAN_PRIORITY_SHIFT: u32 = 13;

pub(crate) const OUT_OF_RANGE: &str = "is out of range";
pub(crate) const CANNOT_BE_MASKED: &str = "cannot be masked";

/// Fields that share storage in the switch. In text, any of a family stands for the member that
/// suits the protocol: `udp,tp_dst=53`, `arp,nw_src=10.0.0.1`, `icmp6,icmp_type=135`.
const FAMILIES: [&[Field]; 7] = [
    &[IP_SRC.field(), ARP_SPA.field()],
    &[IP_DST.field(), ARP_TPA.field()],
    &[IP_PROTO.field(), ARP_OP.field()],
    &[
        TCP_SRC.field(),
        UDP_SRC.field(),
        SCTP_SRC.field(),
        ICMP_TYPE.field(),
        ICMPV6_TYPE.field(),
    ],
    &[
        TCP_DST.field(),
        UDP_DST.field(),
        SCTP_DST.field(),
        ICMP_CODE.field(),
        ICMPV6_CODE.field(),
    ],
    &[ARP_SHA.field(), ND_SLL.field()],
    &[ARP_THA.field(), ND_TLL.field()],
];

/// The family of `field`, or nothing if it has none.
fn family(field: Field) -> &'static [Field] {
    let found = FAMILIES.iter().find(|family| family.contains(&field));
    found.copied().unwrap_or_default()
}

/// Open vSwitch (3.1 to 3.7 at least) stores the value of these as their mask too, and so matches
/// only the bits that are set. The canonical form follows it, or it would never equal its dump.
const SELF_MASKED: [Field; 5] = [
    TUN_ERSPAN_VER.field(),
    TUN_ERSPAN_DIR.field(),
    TUN_ERSPAN_HWID.field(),
    TUN_GTPU_FLAGS.field(),
    TUN_GTPU_MSGTYPE.field(),
];

#[derive(Clone, Copy, Debug)]
struct Term {
    field: Field,
    item: usize,
    value: u128,
    mask: u128,
}

/// The fields so far. As in `ovs-ofctl`, a later value replaces an earlier one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draft {
    /// Fields as the switch stores them: all of the VLAN tag is `vlan_tci`. A `tun_metadata` term
    /// only holds the place of its entry in `options`.
    terms: SmallVec<[Term; 8]>,
    options: Vec<(Field, ValueBytes, Option<ValueBytes>)>,
    port_names: Vec<(Field, Arc<str>)>,
    /// Whole entries that the table does not describe.
    unknown: Vec<u8>,
    item: usize,
    /// Any mention of a field inside the packet limits the match to Ethernet, even a wildcard.
    implies_ethernet: bool,
    overwritten: bool,
}

impl Draft {
    /// Numbers the fields that follow, so that a refusal can say where its field came from.
    pub(crate) fn begin_item(&mut self, item: usize) {
        self.item = item;
    }

    /// Whether any field has replaced bits of an earlier one.
    pub(crate) fn has_overwritten(&self) -> bool {
        self.overwritten
    }

    fn stored(&self, field: Field) -> (u128, u128) {
        let term = self.terms.iter().find(|term| term.field == field);
        term.map_or((0, 0), |term| (term.value, term.mask))
    }

    /// What was last said of `field` under any name of its family.
    fn stored_in_family(&self, field: Field) -> (u128, u128) {
        let terms = self.terms.iter();
        let related = terms.filter(|term| family(field).contains(&term.field));
        match related.max_by_key(|term| term.item) {
            Some(term) if term.mask == term.field.exact_mask() => (term.value, field.exact_mask()),
            Some(term) => (term.value, term.mask),
            None => self.stored(field),
        }
    }

    /// Replaces the bits in `span` of a stored field.
    fn store(&mut self, field: Field, span: u128, value: u128, mask: u128) {
        let mut new = Term {
            field,
            item: self.item,
            value: value & mask & span,
            mask: mask & span,
        };
        match self.terms.iter_mut().find(|term| term.field == field) {
            Some(old) => {
                self.overwritten |= old.mask & span != 0;
                new.value |= old.value & !span;
                new.mask |= old.mask & !span;
                *old = new;
            }
            None => self.terms.push(new),
        }
    }

    /// Matches a field of fixed length. A zero mask makes it a wildcard again.
    pub(crate) fn set(&mut self, field: Field, value: u128, mask: u128) {
        const ALL: u128 = u128::MAX;
        self.implies_ethernet |= field.prerequisite() != Prerequisite::None;
        if field.is_port() {
            let port = field.value_port(value).get().into();
            let field = stored_port(field);
            self.port_names.retain(|(named, _)| *named != field);
            self.store(
                field,
                ALL,
                port,
                if mask == 0 { 0 } else { field.exact_mask() },
            );
        } else if let Some((first, count)) = field.registers() {
            for index in 0..count {
                let shift = 32 * (count - 1 - index);
                self.store(
                    first.nth_after(index),
                    ones(32),
                    value >> shift,
                    mask >> shift,
                );
            }
        } else if field == DL_VLAN || field == VLAN_VID {
            self.set_vlan_id(field, value, mask);
        } else if field == DL_VLAN_PCP || field == VLAN_PCP {
            self.set_vlan_priority(value, mask);
        } else if field == NW_TOS {
            self.store(IP_DSCP.field(), ALL, value >> 2, mask);
        } else if field == CT_STATE || field == TUN_FLAGS {
            // The switch keeps only the flags that it has, and so dumps even an exact match masked.
            self.store(field, field.max_value(), value, mask);
        } else if (field == IP_FRAG || field == IPV6_LABEL) && !mask & field.max_value() == 0 {
            self.store(field, ALL, value, field.exact_mask());
        } else if field == IP_FRAG {
            self.store(field, ALL, value, mask & field.max_value());
        } else if mask == 0 {
            let is_related = |term: &Term| family(field).contains(&term.field);
            self.overwritten |= (self.terms.iter()).any(|term| is_related(term) && term.mask != 0);
            self.terms.retain(|term| !is_related(term));
            self.store(field, ALL, 0, 0);
        } else {
            self.store(field, ALL, value, mask);
        }
    }

    fn set_vlan_id(&mut self, field: Field, value: u128, mask: u128) {
        let tci = VLAN_TCI.field();
        if mask == 0 && self.stored(tci).1 & VLAN_PRIORITY != 0 {
            self.overwritten = true;
            self.store(tci, VLAN_ID, 0, 0);
        } else if field == VLAN_VID {
            self.store(tci, VLAN_PRESENT | VLAN_ID, value, mask);
        } else if value > VLAN_ID {
            self.store(tci, tci.exact_mask(), 0, mask);
        } else {
            self.store(tci, VLAN_PRESENT | VLAN_ID, VLAN_PRESENT | value, mask);
        }
    }

    fn set_vlan_priority(&mut self, value: u128, mask: u128) {
        let tci = VLAN_TCI.field();
        let (old_value, old_mask) = self.stored(tci);
        if mask == 0 {
            let span = if old_mask & VLAN_ID == 0 {
                tci.exact_mask()
            } else {
                VLAN_PRIORITY
            };
            return self.store(tci, span, 0, 0);
        }
        self.store(
            tci,
            VLAN_PRIORITY,
            value << VLAN_PRIORITY_SHIFT,
            VLAN_PRIORITY,
        );
        if old_value & VLAN_PRESENT == 0 {
            self.store(tci, VLAN_PRESENT, VLAN_PRESENT, VLAN_PRESENT);
        }
    }

    /// Matches a port field against a name.
    pub(crate) fn set_port_name(&mut self, field: Field, name: Arc<str>) {
        let field = stored_port(field);
        let placeholder = crate::PortNo::placeholder(&name).get().into();
        self.set(field, placeholder, field.exact_mask());
        self.port_names.push((field, name));
    }

    /// Matches a `tun_metadata` field. Even with a zero mask, the option must be present.
    ///
    /// The switch dumps such a field at the length of its TLV mapping, which a flow does not know,
    /// so the canonical form is the shortest one.
    pub(crate) fn set_option(&mut self, field: Field, value: &[u8], mask: Option<&[u8]>) {
        let mask = mask
            .map(trim_zeros)
            .filter(|mask| mask.len() < field.bytes() || mask.iter().any(|&byte| byte != 0xff));
        let value = match mask {
            Some(mask) => {
                let padded = value.iter().rev().chain(std::iter::repeat(&0));
                let mut masked: ValueBytes =
                    mask.iter().rev().zip(padded).map(|(m, v)| m & v).collect();
                masked.reverse();
                masked
            }
            None => trim_zeros(value).into(),
        };
        self.store(field, 1, 0, 1);
        self.options.retain(|option| option.0 != field);
        self.options.push((field, value, mask.map(Into::into)));
    }

    /// Matches some bits of a field against a big-endian `value`, and keeps what is known of the
    /// others. An error is the problem and its fix.
    pub(crate) fn try_set_bits(
        &mut self,
        subfield: Subfield,
        value: &[u8],
    ) -> Result<(), (&'static str, String)> {
        let (field, bits, value) = (subfield.field(), subfield.bits(), trim_zeros(value));
        if bit_width(value) > bits.into() {
            return Err((OUT_OF_RANGE, format!("the value must fit in {bits} bits")));
        }
        if field.is_variable_length() {
            self.set_option_bits(subfield, value);
            return Ok(());
        }
        let number = to_number(value) << subfield.offset();
        field
            .check_value(number)
            .map_err(|fix| (OUT_OF_RANGE, fix))?;
        if field.is_maskable() {
            self.set_bits(subfield, number);
        } else if !subfield.is_whole() {
            return Err((CANNOT_BE_MASKED, format!("match all of `{field}`")));
        } else {
            self.set(field, number, field.exact_mask());
        }
        Ok(())
    }

    fn set_bits(&mut self, subfield: Subfield, shifted: u128) {
        let (field, offset) = (subfield.field(), usize::from(subfield.offset()));
        let (old_value, old_mask) = match field.registers() {
            Some((first, count)) => (0..count).fold((0, 0), |(value, mask), index| {
                let register = self.stored(first.nth_after(index));
                (value << 32 | register.0, mask << 32 | register.1)
            }),
            None if field == VLAN_VID => {
                let (value, mask) = self.stored(VLAN_TCI.field());
                (value & !VLAN_PRIORITY, mask & !VLAN_PRIORITY)
            }
            None => self.stored_in_family(field),
        };
        let span = ones(subfield.bits().into()) << offset;
        self.set(field, old_value & !span | shifted, old_mask | span);
    }

    fn set_option_bits(&mut self, subfield: Subfield, bits: &[u8]) {
        let field = subfield.field();
        let widen = |bytes: &[u8]| {
            let mut wide = vec![0; field.bytes() - bytes.len()];
            wide.extend_from_slice(bytes);
            wide
        };
        let (mut value, mut mask) = match self.options.iter().find(|option| option.0 == field) {
            Some((_, value, Some(mask))) => (widen(value), widen(mask)),
            Some((_, value, None)) => (widen(value), vec![0xff; field.bytes()]),
            None => (widen(&[]), widen(&[])),
        };
        let (bits, last) = (widen(bits), field.bytes() - 1);
        for from in 0..usize::from(subfield.bits()) {
            let to = from + usize::from(subfield.offset());
            let (byte, bit) = (last - to / 8, to % 8);
            value[byte] =
                value[byte] & !(1 << bit) | (bits[last - from / 8] >> (from % 8) & 1) << bit;
            mask[byte] |= 1 << bit;
        }
        self.set_option(field, &value, Some(&mask));
    }

    /// Keeps a whole entry as it is. Such entries follow the known ones, in their own order.
    pub(crate) fn push_unknown(&mut self, entry: &[u8]) {
        self.unknown.extend_from_slice(entry);
    }

    /// The packet's headers, as far as the fields so far tell. After [`Self::finish`] it is exact.
    pub(crate) fn layers(&self) -> Layers {
        let mut layers = Layers::default();
        for term in &self.terms {
            layers.note(term.field, term.value, term.mask);
        }
        layers
    }

    /// Checks the prerequisites and encodes. The places of named ports are added to `ports`.
    pub(crate) fn finish(
        &mut self,
        spelling: Spelling,
        ports: &mut Vec<NamedPort>,
    ) -> Result<Match, Refusal> {
        if self.terms.iter().any(|term| term.mask == 0) {
            self.terms.retain(|term| term.mask != 0);
        }
        self.terms.sort_unstable_by_key(|term| term.field);
        finish::normalize_packet_type(self);
        finish::check_prerequisites(self, spelling)?;
        finish::encode(self, spelling, ports)
    }
}

fn stored_port(field: Field) -> Field {
    if field == IN_PORT {
        IN_PORT_OXM.field()
    } else {
        field
    }
}
