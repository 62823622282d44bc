//! Matches: the packets that a flow applies to.

mod canonical;
mod draft;
mod lookup;
mod text;
mod vlan;

use std::fmt;

use bytes::{BufMut, BytesMut};
use smallvec::SmallVec;

use crate::field::{
    Field, FieldValue, Header, Layers, TypedField, ValueBytes, to_number, trim_zeros,
};
use crate::port::{PortNames, PortPlace};
use crate::wire::{DecodeError, Reader, padding};
pub(crate) use draft::{CANNOT_BE_MASKED, Draft, OUT_OF_RANGE, Spelling};
pub(crate) use text::MatchParser;

/// The `ofp_match` type of a list of OXM fields.
const MATCH_TYPE_OXM: u16 = 1;
const MATCH_HEADER_LEN: usize = 4;
const MAX_FIELDS_LEN: usize = u16::MAX as usize - MATCH_HEADER_LEN;

/// One field with its value, as a match or a `set_field` action holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatchField<'a> {
    header: Header,
    bytes: &'a [u8],
}

impl<'a> MatchField<'a> {
    /// Splits off the field at the start of `bytes`; `None` if it is cut short.
    pub(crate) fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let header = Header::parse(bytes)?;
        let (bytes, rest) = bytes.split_at_checked(header.entry_len())?;
        Some((Self { header, bytes }, rest))
    }

    /// Which field it is; `None` for one that this crate does not know, or of the wrong length.
    pub fn field(&self) -> Option<Field> {
        self.header.field()
    }

    /// The value, in network order.
    pub fn value(&self) -> &'a [u8] {
        &self.bytes[self.header.size()..][..self.header.value_len()]
    }

    /// The mask, in network order, if there is one.
    pub fn mask(&self) -> Option<&'a [u8]> {
        let start = self.header.size() + self.header.value_len();
        self.header.is_masked().then(|| &self.bytes[start..])
    }

    /// The header, value and mask as they are on the wire.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The value and the mask of a `field` of fixed length.
    fn numbers(&self, field: Field) -> (u128, u128) {
        let mask = self.mask().map_or(field.exact_mask(), to_number);
        (to_number(self.value()), mask)
    }
}

/// The fields of a match, in their order on the wire.
#[derive(Clone, Debug)]
pub struct MatchFields<'a>(&'a [u8]);

impl<'a> Iterator for MatchFields<'a> {
    type Item = MatchField<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let (field, rest) = MatchField::split(self.0)?;
        self.0 = rest;
        Some(field)
    }
}

/// A borrowed match whose framing has been checked. The default matches every packet.
///
/// Views are equal when their bytes are; compare canonical forms to ignore order and spelling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MatchView<'a>(&'a [u8]);

impl<'a> MatchView<'a> {
    /// Checks a list of OXM fields that has no `ofp_match` header.
    ///
    /// # Errors
    ///
    /// A field is cut short, or the list is too long for a match.
    pub fn new(fields: &'a [u8]) -> Result<Self, DecodeError> {
        Self::decode_fields(Reader::new(fields))
    }

    /// Wraps fields that this crate encoded or has checked before.
    pub(crate) fn from_checked(fields: &'a [u8]) -> Self {
        Self(fields)
    }

    /// Checks all that `reader` holds as a list of OXM fields.
    pub(crate) fn decode_fields(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let fields = reader.peek();
        if fields.len() > MAX_FIELDS_LEN {
            return Err(reader.error("oversized match"));
        }
        while !reader.is_empty() {
            let (field, _) = MatchField::split(reader.peek())
                .ok_or_else(|| reader.error("bad match field length"))?;
            reader.skip(field.bytes.len())?;
        }
        Ok(Self(fields))
    }

    /// Reads a padded `ofp_match`.
    pub(crate) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let start = *reader;
        let (kind, fields) = reader.property()?;
        if kind != MATCH_TYPE_OXM {
            return Err(start.error("unknown match type"));
        }
        Self::decode_fields(fields)
    }

    /// Writes a padded `ofp_match`.
    pub(crate) fn encode(&self, out: &mut BytesMut) {
        let length = MATCH_HEADER_LEN + self.0.len();
        out.put_u16(MATCH_TYPE_OXM);
        out.put_u16(length as u16);
        out.put_slice(self.0);
        out.put_bytes(0, padding(length));
    }

    /// How many bytes [`MatchView::encode`] writes.
    pub(crate) fn encoded_len(&self) -> usize {
        (MATCH_HEADER_LEN + self.0.len()).next_multiple_of(8)
    }

    /// The OXM fields, without the `ofp_match` header or padding.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    /// Whether it has no field, and so matches every packet.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fields.
    pub fn iter(&self) -> MatchFields<'a> {
        MatchFields(self.0)
    }

    /// The entry for `field`. In a canonical match, look for `in_port_oxm`, `vlan_vid`, `vlan_pcp`,
    /// `ip_dscp` and `reg` fields, which stand for their other spellings.
    pub fn get(&self, field: impl Into<Field>) -> Option<MatchField<'a>> {
        let field = Some(field.into());
        self.iter().find(|entry| entry.field() == field)
    }

    /// The value of `field`, under any of its spellings: `in_port` from `in_port_oxm`, a `reg` from
    /// an `xreg` and the reverse, `dl_vlan` from `vlan_vid`. Bits outside a mask read as zero.
    ///
    /// `None` means that the field is absent. The switch leaves a field out of a packet-in if its
    /// value is zero.
    ///
    /// ```
    /// use ofproto::field::{REG0, REG1, XREG0};
    ///
    /// let metadata: ofproto::Match = "reg1=7".parse()?;
    /// assert_eq!(metadata.view().value(REG1), Some(7));
    /// assert_eq!(metadata.view().value(XREG0), Some(7));
    /// assert_eq!(metadata.view().value(REG0), None);
    /// # Ok::<(), ofproto::ParseError>(())
    /// ```
    pub fn value<T: FieldValue>(&self, field: TypedField<T>) -> Option<T> {
        lookup::value(*self, field.field())
    }

    /// Every place in the fields that holds a port number.
    pub(crate) fn port_places(&self) -> impl Iterator<Item = PortPlace> + use<'a> {
        let mut end = 0;
        self.iter().filter_map(move |entry| {
            end += entry.bytes.len();
            let field = entry
                .field()
                .filter(|field| field.is_port() && entry.mask().is_none())?;
            let usage = field.port_use();
            let offset = end - field.bytes();
            Some(PortPlace { offset, usage })
        })
    }

    /// What the match says about the packet's headers.
    pub(crate) fn layers(&self) -> Layers {
        let mut layers = Layers::default();
        for entry in self.iter() {
            if let Some(field) = entry.field() {
                let (value, mask) = entry.numbers(field);
                layers.note(field, value, mask);
            }
        }
        layers
    }

    /// The match as Open vSwitch would dump it: in its order, with its choice of headers, and
    /// without needless masks.
    ///
    /// Matches with equal canonical forms select the same packets. Unknown fields move to the end
    /// unchanged. A match that the switch would refuse, or that OpenFlow 1.3 cannot express, keeps
    /// its bytes. `tun_metadata` values lose their leading zeros, which the switch pads back to
    /// the length of their TLV mapping.
    pub fn canonical(&self) -> Match {
        self.normalized(Spelling::Strict)
    }

    pub(crate) fn normalized(&self, spelling: Spelling) -> Match {
        // The switch dumps a priority with no tag, which it would refuse, for some `vlan_tci` masks.
        let is_misreported =
            || self.get(crate::field::VLAN_PCP).is_some() && !self.layers().has_vlan;
        canonical::normalize(*self, spelling)
            .or_else(|| self.split_xregs().filter(|_| is_misreported()))
            .unwrap_or_else(|| Match(self.0.into()))
    }

    /// The match with `reg` fields in place of each `xreg`, if it has any. OpenFlow 1.5 dumps
    /// registers in pairs, so this is nearly always a dumped match's canonical form, and is much
    /// cheaper to make.
    pub fn split_xregs(&self) -> Option<Match> {
        const XREG_CLASS: [u8; 2] = [0x80, 0x01];
        let is_xreg = |entry: &MatchField<'_>| entry.bytes.starts_with(&XREG_CLASS);
        self.iter().find(is_xreg)?;
        let mut out = Match::default();
        for entry in self.iter() {
            let xreg = is_xreg(&entry).then(|| entry.field()).flatten();
            let Some((field, (first, _))) = xreg.and_then(|it| Some((it, it.registers()?))) else {
                out.0.extend_from_slice(entry.bytes);
                continue;
            };
            let (value, mask) = entry.numbers(field);
            for (index, shift) in [(0, 32), (1, 0)] {
                let half = |bits: u128| u128::from((bits >> shift) as u32);
                if half(mask) != 0 {
                    out.push_number(first.nth_after(index), half(value), half(mask));
                }
            }
        }
        (out.0.len() <= MAX_FIELDS_LEN).then_some(out)
    }

    /// Writes the fields as `ovs-ofctl` prints them.
    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        text::write_match(f, *self, names)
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
                Some(field) => out.push(field, trim_zeros(entry.value()), None),
                None => out.0.extend_from_slice(entry.as_bytes()),
            }
        }
        (out.as_bytes() != self.0).then_some(out)
    }
}

impl<'a> IntoIterator for MatchView<'a> {
    type Item = MatchField<'a>;
    type IntoIter = MatchFields<'a>;

    fn into_iter(self) -> MatchFields<'a> {
        self.iter()
    }
}

/// An owned match in canonical form: the bytes that Open vSwitch dumps for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Match(SmallVec<[u8; 56]>);

impl Match {
    /// Borrows it.
    pub fn view(&self) -> MatchView<'_> {
        MatchView(&self.0)
    }

    /// The OXM fields, without the `ofp_match` header or padding.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn push(&mut self, field: Field, value: &[u8], mask: Option<&[u8]>) {
        // A draft stores the fields that have no header as `vlan_tci`.
        let Some(header) = field.oxm_header() else {
            return;
        };
        let header = header.with_value_len(value.len(), mask.is_some());
        self.0
            .extend_from_slice(&header.to_bytes()[..header.size()]);
        self.0.extend_from_slice(value);
        if let Some(mask) = mask {
            self.0.extend_from_slice(mask);
        }
    }

    fn push_number(&mut self, field: Field, value: u128, mask: u128) {
        const NUMBER: usize = size_of::<u128>();
        let (Some(header), length @ 1..=NUMBER) = (field.oxm_header(), field.bytes()) else {
            return;
        };
        let header = header.with_value_len(length, mask != field.exact_mask());
        // Copies of a fixed length are the fastest, so each runs over into the next.
        let mut entry = [0; size_of::<u64>() + 2 * NUMBER];
        entry[..size_of::<u64>()].copy_from_slice(&header.to_bytes());
        let mut put = |at: usize, number: u128| {
            let bytes = (number << (8 * (NUMBER - length))).to_be_bytes();
            entry[at..at + NUMBER].copy_from_slice(&bytes);
        };
        put(header.size(), value);
        if header.is_masked() {
            put(header.size() + length, mask);
        }
        self.0.extend_from_slice(&entry[..header.entry_len()]);
    }
}
