//! Matches as text.

use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use super::draft::{VLAN_ID, VLAN_PRESENT};
use super::{Draft, Match, MatchField, MatchView, Spelling};
use crate::field::eth_type::{ARP, IPV4, IPV6, MPLS, MPLS_MULTICAST, RARP};
use crate::field::ip_proto::{ICMP, ICMPV6, SCTP, TCP, UDP};
use crate::field::*;
use crate::lex::{self, Pair, ParseError, Quoted, parse_line};
use crate::port::{NamedPort, NoNames, PortNames};

/// Name, Ethertype and IP protocol. The first name of each protocol is the one printed.
const SHORTHANDS: [(&str, u16, Option<u8>); 17] = [
    ("ip", IPV4, None),
    ("arp", ARP, None),
    ("tcp", IPV4, Some(TCP)),
    ("udp", IPV4, Some(UDP)),
    ("icmp", IPV4, Some(ICMP)),
    ("sctp", IPV4, Some(SCTP)),
    ("ipv6", IPV6, None),
    ("tcp6", IPV6, Some(TCP)),
    ("udp6", IPV6, Some(UDP)),
    ("icmp6", IPV6, Some(ICMPV6)),
    ("sctp6", IPV6, Some(SCTP)),
    ("rarp", RARP, None),
    ("mpls", MPLS, None),
    ("mplsm", MPLS_MULTICAST, None),
    ("ipv4", IPV4, None),
    ("ip4", IPV4, None),
    ("ip6", IPV6, None),
];

/// Our own spelling of an entry that the table does not describe: all its bytes, in hexadecimal.
const UNKNOWN_FIELD: &str = "unknown_field";

/// Reads the match from among the items of a list.
pub(crate) struct MatchParser<'a> {
    list: &'a str,
    draft: Draft,
}

impl<'a> MatchParser<'a> {
    pub(crate) fn new(list: &'a str) -> Self {
        let draft = Draft::default();
        Self { list, draft }
    }

    /// Takes an item of the list. `keywords` are the other keys that the caller knows, to suggest
    /// when this one is unknown.
    pub(crate) fn item(&mut self, pair: Pair<'a>, keywords: &[&str]) -> Result<(), ParseError> {
        let offset = pair.text.as_ptr().addr() - self.list.as_ptr().addr();
        self.draft.begin_item(offset);
        if pair.target.is_some() {
            return Err(lex::expected(pair.text, "a field and its value"));
        }
        if let Some(field) = Field::from_name(pair.key) {
            return self.field(field, pair);
        }
        if let Some(&(_, eth_type, protocol)) = SHORTHANDS.iter().find(|row| row.0 == pair.key) {
            self.set_exact(ETH_TYPE.field(), eth_type.into());
            if let Some(protocol) = protocol {
                self.set_exact(IP_PROTO.field(), protocol.into());
            }
            return pair.expect_no_value();
        }
        match pair.key {
            "eth" => {
                self.set_exact(PACKET_TYPE.field(), 0);
                pair.expect_no_value()
            }
            UNKNOWN_FIELD => self.unknown_field(pair.value),
            "skb_priority" | "tun_ttl" | "tun_tos" => {
                let message = format!("OpenFlow cannot match on `{}`", pair.key);
                Err(ParseError::at(pair.key, message).with_help("remove it"))
            }
            "" => Err(lex::expected(pair.text, "the name of a field")),
            key if key.contains('[') => self.subfield(pair),
            key => {
                let fields = Field::all_spellings().chain(SHORTHANDS.iter().map(|row| row.0));
                let known = keywords
                    .iter()
                    .copied()
                    .chain(fields.map(|name| -> &str { name }));
                Err(ParseError::unknown(key, "field", known))
            }
        }
    }

    fn set_exact(&mut self, field: Field, value: u128) {
        self.draft.set(field, value, field.exact_mask());
    }

    fn field(&mut self, field: Field, pair: Pair<'a>) -> Result<(), ParseError> {
        // A bare name is a wildcard. `name=` is more likely a variable that expanded to nothing.
        let is_number = matches!(field.format(), Format::Decimal | Format::Hex);
        let token = match pair.value {
            "" if is_number && pair.text == pair.key => "*",
            "" => {
                return Err(
                    ParseError::at(pair.text, format!("`{}` needs a value", pair.key))
                        .with_help("give one, or `*` for any"),
                );
            }
            value => value,
        };
        if field.is_variable_length() {
            let parsed = parse_value(field, token)?;
            self.draft
                .set_option(field, &parsed.value, parsed.mask.as_deref());
            return Ok(());
        }
        let parsed = parse_number(field, token)?;
        match parsed.port_name {
            Some(name) => self.draft.set_port_name(field, name),
            None => self.draft.set(field, parsed.value, parsed.mask),
        }
        Ok(())
    }

    fn subfield(&mut self, pair: Pair<'a>) -> Result<(), ParseError> {
        let subfield = Subfield::parse(pair.key)?;
        let field = subfield.field();
        let mut value = ValueBytes::from_elem(0, field.bytes());
        lex::wide_number(pair.value, field.name(), &mut value)?;
        self.draft
            .try_set_bits(subfield, &value)
            .map_err(|(problem, fix)| {
                ParseError::at(pair.text, format!("{} {problem}", Quoted(pair.text))).with_help(fix)
            })
    }

    fn unknown_field(&mut self, hex: &str) -> Result<(), ParseError> {
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<u8>> = (0..hex.len()).step_by(2).map(byte).collect();
        match bytes.as_deref().and_then(MatchField::split) {
            Some((entry, [])) if entry.field().is_none() => {
                self.draft.push_unknown(entry.as_bytes());
                Ok(())
            }
            _ => Err(lex::expected(
                hex,
                "the bytes of one OXM entry that has no name",
            )),
        }
    }

    /// Checks the prerequisites and encodes. The places of named ports are added to `ports`.
    pub(crate) fn finish(&mut self, ports: &mut Vec<NamedPort>) -> Result<Match, ParseError> {
        self.draft
            .finish(Spelling::Legacy, ports)
            .map_err(|refusal| {
                let (key, _) = lex::pairs(&self.list[refusal.item..]).peek_key();
                ParseError::at(key, format!("{} {}", Quoted(key), refusal.problem))
                    .with_help(refusal.fix)
            })
    }
}

impl FromStr for Match {
    type Err = ParseError;

    /// Reads fields such as `tcp,tp_dst=22`. Ports must be numbers: only a flow can hold names.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, |text| {
            let mut parser = MatchParser::new(text);
            lex::pairs(text).try_for_each(|pair| parser.item(pair?, &[]))?;
            let mut ports = Vec::new();
            let matching = parser.finish(&mut ports)?;
            match ports.first() {
                None => Ok(matching),
                Some(port) => {
                    let message = format!("the port {} needs a number here", Quoted(&port.name));
                    Err(ParseError::at(text, message))
                }
            }
        })
    }
}

/// Writes the fields in the order and the spellings of `ovs-ofctl`.
pub(super) fn write_match(
    f: &mut fmt::Formatter<'_>,
    matching: MatchView<'_>,
    names: &dyn PortNames,
) -> fmt::Result {
    let exact = |field: Field| {
        let entry = matching.get(field).filter(|entry| entry.mask().is_none())?;
        Some(to_number(entry.value()))
    };
    let shorthand = |protocol: Option<u128>| {
        let wanted = (exact(ETH_TYPE.field())?, protocol);
        SHORTHANDS
            .iter()
            .find(|row| (row.1.into(), row.2.map(Into::into)) == wanted)
    };
    let shorthand = shorthand(exact(IP_PROTO.field())).or_else(|| shorthand(None));
    let has_priority = matching.get(VLAN_PCP).is_some();

    let mut entries: SmallVec<[MatchField<'_>; 16]> = matching.iter().collect();
    entries.retain(|entry| match entry.field() {
        Some(field) if field == IP_PROTO => shorthand.is_none_or(|row| row.2.is_none()),
        Some(field) if field == VLAN_VID && has_priority => {
            entry.numbers(field) != (VLAN_PRESENT, VLAN_PRESENT)
        }
        _ => true,
    });
    entries.sort_by_key(|entry| match entry.field() {
        Some(field) if field == ETH_TYPE && shorthand.is_some() => PACKET_TYPE.print_rank(),
        field => field.map_or(u8::MAX, Field::print_rank),
    });
    for (index, entry) in entries.iter().enumerate() {
        f.write_str(if index == 0 { "" } else { "," })?;
        match (entry.field(), shorthand) {
            (Some(field), Some(row)) if field == ETH_TYPE => f.write_str(row.0)?,
            (Some(field), _) => write_field(f, field, entry, names)?,
            (None, _) => {
                write!(f, "{UNKNOWN_FIELD}={}", lex::HexBytes(entry.as_bytes(), ""))?;
            }
        }
    }
    Ok(())
}

fn write_field(
    f: &mut fmt::Formatter<'_>,
    field: Field,
    entry: &MatchField<'_>,
    names: &dyn PortNames,
) -> fmt::Result {
    let (value, mask) = entry.numbers(field);
    let is_exact = entry.mask().is_none();
    let mut shown_mask = entry.mask();
    let name = match field.name() {
        "packet_type" if value == 0 && is_exact => return f.write_str("eth"),
        "eth_type" if is_exact => return write!(f, "dl_type={value:#06x}"),
        "ip_dscp" if is_exact => return write!(f, "nw_tos={}", value << 2),
        "ipv6_label" if is_exact => return write!(f, "ipv6_label={value:#07x}"),
        "vlan_vid" if is_exact && value & !VLAN_ID == VLAN_PRESENT => {
            return write!(f, "dl_vlan={}", value & VLAN_ID);
        }
        "vlan_vid" if value <= VLAN_VID.max_value() => {
            let mask = mask & VLAN_VID.max_value();
            return write!(f, "vlan_tci={value:#06x}/{mask:#06x}");
        }
        "ct_state" if mask == CT_STATE.max_value() => {
            shown_mask = None;
            "ct_state"
        }
        // These have no word, and ovs-ofctl reads no number for this field.
        "ip_frag" if (value, mask) == (0, 1) => return f.write_str("ip_frag[0]=0"),
        "ip_frag" if (value, mask) == (2, 2) => return f.write_str("ip_frag[1]=1"),
        "ip_frag" if value == 2 && is_exact => return f.write_str("ip_frag[]=2"),
        "in_port_oxm" => "in_port",
        "eth_src" => "dl_src",
        "eth_dst" => "dl_dst",
        "vlan_pcp" => "dl_vlan_pcp",
        "ip_src" => "nw_src",
        "ip_dst" => "nw_dst",
        "ip_frag" => "nw_frag",
        "tcp_src" | "udp_src" | "sctp_src" => "tp_src",
        "tcp_dst" | "udp_dst" | "sctp_dst" => "tp_dst",
        "icmpv6_type" => "icmp_type",
        "icmpv6_code" => "icmp_code",
        name => name,
    };
    f.write_str(name)?;
    if field.is_variable_length() && shown_mask.is_some_and(|mask| trim_zeros(mask).is_empty()) {
        return Ok(());
    }
    f.write_str("=")?;
    write_value(field, f, entry.value(), shown_mask, names)
}

impl fmt::Display for MatchView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &NoNames)
    }
}

impl fmt::Display for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
