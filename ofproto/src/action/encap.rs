//! Actions that add or remove a whole outer header, and the one for NSH's TTL.

use super::prelude::*;
use crate::lex::HexBytes;
use crate::wire::padding;

/// The upper half of a packet type whose lower half is an Ethertype.
const ETHERTYPE_NAMESPACE: u32 = 0x1_0000;
const LAST_NAMESPACE: u16 = 4;
/// The packet type that asks `decap` to take it from the header that it removes.
const NEXT_PROTOCOL: u32 = 0xfffe;

keywords! {
    /// A header that [`Encap`] can add.
    pub enum EncapHeader: u32, "header" {
        /// Ethernet.
        Ethernet = 0, "ethernet",
        /// A Network Service Header.
        Nsh = 0x1_894f, "nsh",
        /// A unicast MPLS label.
        Mpls = 0x1_8847, "mpls",
        /// A multicast MPLS label.
        MplsMulticast = 0x1_8848, "mpls_mc",
    }
}

/// A part of a new Network Service Header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NshProperty<'a> {
    /// `md_type=N`: the format of the metadata, 1 or 2.
    MetadataType(u8),
    /// `tlv(CLASS,TYPE,VALUE)`: a piece of metadata of format 2.
    Tlv {
        /// Its class.
        class: u16,
        /// Its type within the class.
        kind: u8,
        /// From 1 to 125 bytes.
        value: &'a [u8],
    },
}

const NSH_CLASS: u16 = 4;
const METADATA_TYPE: u8 = 1;
const TLV: u8 = 2;

impl<'a> Element<'a> for NshProperty<'a> {
    fn read(list: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let property = match (list.u16()?, list.u8()?, usize::from(list.u8()?)) {
            (NSH_CLASS, METADATA_TYPE, 5..=8) => {
                let kind = list.u8()?;
                list.zeros(3)?;
                Self::MetadataType(kind)
            }
            (NSH_CLASS, TLV, total) => {
                let (class, kind, length) = (list.u16()?, list.u8()?, usize::from(list.u8()?));
                let value = list.take(length)?;
                list.zeros(padding(length))?;
                if total != 8 + length + padding(length) {
                    return Err(Opaque);
                }
                Self::Tlv { class, kind, value }
            }
            _ => return Err(Opaque),
        };
        property.validate().map(|()| property).map_err(|_| Opaque)
    }
}

impl NshProperty<'_> {
    fn validate(self) -> Checked {
        match self {
            Self::MetadataType(kind) => {
                ensure!(
                    matches!(kind, 1 | 2),
                    "there is no md_type {kind}",
                    "use 1 or 2"
                );
            }
            Self::Tlv { value, .. } => ensure!(
                (1..=125).contains(&value.len()),
                "the value of a `tlv` is empty or too long",
                "give from 1 to 125 bytes"
            ),
        }
        Ok(())
    }

    fn encode(self, out: &mut Encoder<'_>) -> Checked {
        self.validate()?;
        out.put_u16(NSH_CLASS);
        match self {
            Self::MetadataType(kind) => out.put_slice(&[METADATA_TYPE, 5, kind, 0, 0, 0]),
            Self::Tlv { class, kind, value } => {
                let zeros = padding(value.len());
                out.put_slice(&[TLV, (8 + value.len() + zeros) as u8]);
                out.put_u16(class);
                out.put_slice(&[kind, value.len() as u8]);
                out.put_slice(value);
                out.put_bytes(0, zeros);
            }
        }
        Ok(())
    }

    /// Reads a property. A TLV only borrows its value, so the parsed bytes are returned beside it.
    fn parse(option: &Pair<'_>) -> Parsed<(Self, Vec<u8>)> {
        const SHAPE: &str = "tlv(0xCLASS,TYPE,0xVALUE)";
        match option.key {
            "md_type" => Ok((Self::MetadataType(syntax::number(option)?), Vec::new())),
            "tlv" => {
                let ([class, kind, value], rest) = syntax::words(option.value, SHAPE)?;
                // ovs-ofctl prints the value as a number, without leading zeros.
                let digits = value.strip_prefix("0x").or((value == "0").then_some(value));
                let (Some(digits), "") = (digits, rest) else {
                    return Err(syntax::bad_syntax(option.text, SHAPE));
                };
                let tlv = Self::Tlv {
                    class: lex::number(class, "a class")?,
                    kind: syntax::decimal(kind, "a type")?,
                    value: &[],
                };
                let (first, others) = digits
                    .split_at_checked(digits.len() % 2)
                    .unwrap_or(("", digits));
                let mut bytes = syntax::hex_bytes(others)?;
                if !first.is_empty() {
                    let digit = u8::from_str_radix(first, 16);
                    bytes.insert(
                        0,
                        digit.map_err(|_| syntax::bad_syntax(option.text, SHAPE))?,
                    );
                }
                Ok((tlv, bytes))
            }
            key => Err(syntax::not_one_of(key, "property", &["md_type", "tlv"])),
        }
    }
}

parameters! {
    /// `encap(HEADER)`: puts the packet inside a new header.
    pub struct Encap<'a> {
        new(
            /// The header to add.
            header: EncapHeader,
        )
        /// What goes into a Network Service Header.
        properties, with_properties: List<'a, NshProperty<'a>> as &'a [NshProperty<'a>] =
            List::default(),
    }
}

impl Encap<'_> {
    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let mut headers = syntax::options(item.value);
        let (Some(header), None) = (headers.next().transpose()?, headers.next()) else {
            return Err(syntax::bad_syntax(item.text, "encap(HEADER)"));
        };
        let parsed = syntax::options(header.value).map(|option| NshProperty::parse(&option?));
        let parsed = parsed.collect::<Parsed<Vec<_>>>()?;
        let properties = parsed.iter().map(|(property, value)| match *property {
            NshProperty::Tlv { class, kind, .. } => NshProperty::Tlv { class, kind, value },
            other => other,
        });
        let properties: Vec<_> = properties.collect();
        parser.emit(
            item,
            Encap::new(EncapHeader::parse(header.key)?).with_properties(&properties),
        )
    }
}

impl<'a> Kind<'a> for Encap<'a> {
    const FORMS: &'static [Form] = &[Form::nicira(46, 16).or_longer()];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[("encap", Self::parse)];

    fn decode(_: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        body.zeros(2)?;
        Ok(Self {
            header: EncapHeader::from_wire(body.u32()?)?,
            properties: List::read_while(body, |rest| !rest.is_empty())?,
        })
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let header = self.header;
        ensure!(
            header == EncapHeader::Nsh || self.properties().next().is_none(),
            "the header {header} has no properties",
            "remove them"
        );
        out.record(Self::FORMS[0], |out| {
            out.put_u16(0);
            out.put_u32(header.to_wire());
            self.properties().try_for_each(|each| each.encode(out))
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "encap({}", self.header)?;
        if self.properties().next().is_some() {
            let mut options = Options::after(f, "(")?;
            for property in self.properties() {
                let f = options.item()?;
                match property {
                    NshProperty::MetadataType(kind) => write!(f, "md_type={kind}")?,
                    NshProperty::Tlv { class, kind, value } => {
                        write!(f, "tlv({class:#06x},{kind},0x{})", HexBytes(value, ""))?;
                    }
                }
            }
            options.close()?;
        }
        f.write_str(")")
    }

    fn check(&self, context: &mut Context) -> Checked {
        context.change(|layers| {
            layers.packet_type = self.header.to_wire();
            if self.header != EncapHeader::Ethernet {
                layers.eth_type = layers.packet_type as u16;
            }
            if !Prerequisite::Ip.holds(layers) {
                layers.ip_proto = 0;
            }
        });
        Ok(())
    }
}

parameters! {
    /// `decap()`: removes the packet's outer header.
    #[derive(Copy, Default, Eq)]
    pub struct Decap {
        new()
        /// The namespace and type of what is left, where the header does not say.
        packet_type, with_packet_type: Option<(u16, u16)> as (u16, u16) = None,
    }
}

impl Decap {
    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let bad_syntax = || syntax::bad_syntax(item.text, "decap(packet_type(ns=N,type=N))");
        let all = |text| syntax::options(text).take(3).collect::<Parsed<Vec<_>>>();
        let inner = match all(item.value)?[..] {
            [] => return parser.emit(item, Self::new()),
            [only] if only.key == "packet_type" => all(only.value)?,
            _ => return Err(bad_syntax()),
        };
        match &inner[..] {
            [namespace, kind] if (namespace.key, kind.key) == ("ns", "type") => {
                let packet_type = (syntax::number(namespace)?, syntax::number(kind)?);
                parser.emit(item, Self::new().with_packet_type(packet_type))
            }
            _ => Err(bad_syntax()),
        }
    }
}

impl Kind<'_> for Decap {
    const FORMS: &'static [Form] = &[Form::nicira(47, 16).or_longer()];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[("decap", Self::parse)];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        body.zeros(2)?;
        match body.u32()? {
            NEXT_PROTOCOL => Ok(Self::new()),
            other if other >> 16 > u32::from(LAST_NAMESPACE) => Err(Opaque),
            other => Ok(Self::new().with_packet_type(((other >> 16) as u16, other as u16))),
        }
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let (namespace, kind) = self.packet_type.unwrap_or((0, NEXT_PROTOCOL as u16));
        ensure!(
            namespace <= LAST_NAMESPACE,
            "there is no namespace {namespace} of packet types",
            "the last is {LAST_NAMESPACE}"
        );
        out.record(Self::FORMS[0], |out| {
            out.put_u16(0);
            out.put_u16(namespace);
            out.put_u16(kind);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        match self.packet_type {
            Some((ns, kind)) => write!(f, "decap(packet_type(ns={ns},type={kind:#x}))"),
            None => f.write_str("decap()"),
        }
    }

    fn check(&self, context: &mut Context) -> Checked {
        // The switch looks one header deep; it knows nothing of what lies below.
        context.change(|layers| {
            if Prerequisite::Ethernet.holds(layers) {
                layers.packet_type = ETHERTYPE_NAMESPACE | u32::from(layers.eth_type);
            } else {
                layers.packet_type = u32::MAX;
                layers.eth_type = u16::MAX;
            }
        });
        Ok(())
    }
}

plain_action! {
    /// `dec_nsh_ttl`: lowers the TTL in the Network Service Header, and stops if it runs out.
    DecNshTtl = "dec_nsh_ttl", Form::nicira(48, 16), role Deferrable, needs Nsh
}
