//! Actions that measure or annotate, and leave the packet's headers alone.

use super::coding::unpack;
use super::learn::check_result_bit;
use super::prelude::*;
use crate::lex::HexBytes;

parameters! {
    /// `note:HEX`: does nothing, but holds bytes.
    #[derive(Copy, Eq)]
    pub struct Note<'a> {
        new(
            /// The bytes. On the wire, zeros pad them to 6, 14, 22 and so on, and stay.
            bytes: &'a [u8],
        )
    }
}

impl<'a> Kind<'a> for Note<'a> {
    const FORMS: &'static [Form] = &[Form::nicira(8, 16).or_longer()];
    const ROLE: Role = Role::Note;
    const SYNTAX: &'static [Syntax] = &[("note", |parser, item| {
        parser.emit(item, Note::new(&syntax::hex_bytes(item.value)?))
    })];

    fn decode(_: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        Ok(Self::new(body.rest()))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        out.record(Self::FORMS[0], |out| {
            out.put_slice(self.bytes);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "note:{}", HexBytes(self.bytes, "."))
    }
}

keywords! {
    /// The way that a sampled packet is going.
    pub enum SampleDirection: u8, "option" {
        /// Into the switch.
        Ingress = 1, "ingress",
        /// Out of it.
        Egress = 2, "egress",
    }
}

/// An observation domain or point that [`Sample`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ObservationId {
    /// The same for every packet.
    Constant(u32),
    /// Read from at most 32 bits of a field. It needs Open vSwitch 3.4.
    Field(Subfield),
}

impl From<u32> for ObservationId {
    fn from(id: u32) -> Self {
        Self::Constant(id)
    }
}

impl From<Subfield> for ObservationId {
    fn from(source: Subfield) -> Self {
        Self::Field(source)
    }
}

impl ObservationId {
    fn source(self) -> Option<Subfield> {
        match self {
            Self::Constant(_) => None,
            Self::Field(source) => Some(source),
        }
    }

    fn parse(option: &Pair<'_>) -> Parsed<Self> {
        if syntax::is_subfield(option.value) {
            Subfield::parse(option.value).map(Self::Field)
        } else {
            syntax::number(option).map(Self::Constant)
        }
    }

    /// In the long form a header comes first, which is zero for a constant.
    fn read(is_long: bool, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        if is_long && !body.peek().starts_with(&[0; 4]) {
            let source = unpack(body.short_field()?, body.u16()?)?;
            return body.zeros(2).map(|()| Self::Field(source));
        }
        body.zeros(if is_long { 4 } else { 0 })?;
        Ok(Self::Constant(body.u32()?))
    }

    fn put(self, is_long: bool, out: &mut Encoder<'_>) -> Checked {
        match self {
            Self::Constant(id) if is_long => out.put_u64(id.into()),
            Self::Constant(id) => out.put_u32(id),
            Self::Field(source) => {
                ensure!(
                    source.bits() <= 32,
                    "{source} is too wide for an observation id",
                    "give at most 32 bits"
                );
                out.short_field(source.field())?;
                out.packed_bits(source)?;
                out.put_u16(0);
            }
        }
        Ok(())
    }
}

impl fmt::Display for ObservationId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(id) => id.fmt(f),
            Self::Field(source) => source.fmt(f),
        }
    }
}

parameters! {
    /// `sample(...)`: sends some packets to IPFIX collectors.
    pub struct Sample {
        new(
            /// How many packets in 65535 to send; at least 1.
            probability: u16,
        )
        /// The id of a row of `Flow_Sample_Collector_Set`.
        collector_set, with_collector_set: u32 = 0,
        /// The observation domain to report.
        domain, with_domain: ObservationId as impl Into<ObservationId> = 0.into(),
        /// The observation point to report.
        point, with_point: ObservationId as impl Into<ObservationId> = 0.into(),
        /// The output port whose tunnel header to report.
        port, with_port: Option<Port> as Port = None,
        /// The direction to report.
        direction, with_direction: Option<SampleDirection> as SampleDirection = None,
    }
}

impl Sample {
    const PLAIN: Form = Form::nicira(29, 24);
    const WITH_PORT: Form = Form::nicira(38, 32);
    const WITH_DIRECTION: Form = Form::nicira(41, 32);
    const WITH_FIELDS: Form = Form::nicira(51, 40);
    const KEYS: [&str; 7] = [
        "probability",
        "collector_set_id",
        "obs_domain_id",
        "obs_point_id",
        "sampling_port",
        "ingress",
        "egress",
    ];

    fn sources(&self) -> impl Iterator<Item = Subfield> {
        self.domain.source().into_iter().chain(self.point.source())
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let mut sample = Self::new(0);
        for option in syntax::options(item.value) {
            let option = option?;
            match option.key {
                "probability" => sample.probability = syntax::number(&option)?,
                "collector_set_id" => sample.collector_set = syntax::number(&option)?,
                "obs_domain_id" => sample.domain = ObservationId::parse(&option)?,
                "obs_point_id" => sample.point = ObservationId::parse(&option)?,
                "sampling_port" => sample.port = Some(parse_port(option.value)?),
                "ingress" | "egress" => {
                    syntax::flag(&option)?;
                    sample.direction = Some(SampleDirection::parse(option.key)?);
                }
                key => return Err(syntax::not_one_of(key, "option", &Self::KEYS)),
            }
        }
        parser.emit(item, sample)
    }
}

impl Kind<'_> for Sample {
    const FORMS: &'static [Form] = &[
        Self::PLAIN,
        Self::WITH_PORT,
        Self::WITH_DIRECTION,
        Self::WITH_FIELDS,
    ];
    const SYNTAX: &'static [Syntax] = &[("sample", Self::parse)];

    fn decode(form: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        let is_long = form == Self::WITH_FIELDS;
        let mut sample = Self::new(body.u16()?)
            .with_collector_set(body.u32()?)
            .with_domain(ObservationId::read(is_long, body)?)
            .with_point(ObservationId::read(is_long, body)?);
        if form != Self::PLAIN {
            sample.port = Some(body.port16()?).filter(|port| port.number() != PortNo::ANY);
        }
        if form == Self::WITH_DIRECTION || is_long {
            let direction = Some(body.u8()?).filter(|&direction| direction != 0);
            sample.direction = direction.map(SampleDirection::from_wire).transpose()?;
        }
        Ok(sample)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        ensure!(
            self.probability > 0,
            "`sample` needs a probability",
            "add `probability=N`, from 1 to 65535"
        );
        let port = self.port.as_ref().unwrap_or(&Port::Number(PortNo::ANY));
        let is_long = self.sources().next().is_some();
        let form = match self.direction {
            _ if is_long => Self::WITH_FIELDS,
            Some(_) => Self::WITH_DIRECTION,
            None if port.number() != PortNo::ANY => Self::WITH_PORT,
            None => Self::PLAIN,
        };
        out.record(form, |out| {
            out.put_u16(self.probability);
            out.put_u32(self.collector_set);
            self.domain.put(is_long, out)?;
            self.point.put(is_long, out)?;
            if form != Self::PLAIN {
                out.port16(port)?;
                out.put_u8(self.direction.map_or(0, SampleDirection::to_wire));
            }
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        write!(f, "sample(probability={}", self.probability)?;
        write!(f, ",collector_set_id={}", self.collector_set)?;
        write!(
            f,
            ",obs_domain_id={},obs_point_id={}",
            self.domain, self.point
        )?;
        if let Some(port) = &self.port {
            f.write_str(",sampling_port=")?;
            syntax::print_port(f, port, names)?;
        }
        self.direction
            .map_or(Ok(()), |direction| write!(f, ",{direction}"))?;
        f.write_str(")")
    }

    fn check(&self, context: &mut Context) -> Checked {
        self.sources()
            .try_for_each(|source| context.require_field(source.field()))
    }
}

parameters! {
    /// `check_pkt_larger(LENGTH)->FIELD[BIT]`: notes whether the packet is longer than a limit.
    #[derive(Copy, Eq)]
    pub struct CheckPacketLarger {
        new(
            /// The limit in bytes.
            length: u16,
            /// The bit that is set to 1 if the packet is longer, and else to 0.
            result: Subfield,
        )
    }
}

impl Kind<'_> for CheckPacketLarger {
    const FORMS: &'static [Form] = &[Form::nicira(49, 24).or_longer()];
    const SYNTAX: &'static [Syntax] = &[("check_pkt_larger", |parser, item| {
        let (length, result) = match item.target {
            Some(target) => (item.value, target),
            None => syntax::arrow(item.value, "check_pkt_larger(LENGTH)->FIELD[BIT]")?,
        };
        let length = lex::number(length.trim_ascii(), "a length")?;
        parser.emit(item, Self::new(length, Subfield::parse(result)?))
    })];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        let (length, offset) = (body.u16()?, body.u16()?);
        Ok(Self::new(length, body.subfield(offset, 1)?))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        check_result_bit(self.result)?;
        out.record(Self::FORMS[0], |out| {
            out.put_u16(self.length);
            out.put_u16(self.result.offset());
            out.field(self.result.field())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "check_pkt_larger({})->{}", self.length, self.result)
    }
}
