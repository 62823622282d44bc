//! Actions that send a packet to a port, a queue or a group.

use super::coding::{has_short_header, unpack};
use super::prelude::*;
use crate::port::PortUse;

parameters! {
    /// `output:PORT`: sends the packet to a port.
    pub struct Output {
        new(
            /// Where to.
            port: Port as impl Into<Port>,
        )
        /// For [`PortNo::CONTROLLER`], how many bytes of the packet to send; by default, all.
        max_len, with_max_len: u16 = u16::MAX,
    }
}

/// Refuses a reserved number to which no packet can be sent.
pub(super) fn check_destination(port: &Port) -> Checked {
    if let Port::Number(number) = *port {
        ensure!(
            !number.is_reserved() || (PortNo::IN_PORT..=PortNo::LOCAL).contains(&number),
            "a packet cannot be sent to port {number}",
            "give an interface's port, or IN_PORT, TABLE, NORMAL, FLOOD, ALL, CONTROLLER or LOCAL"
        );
    }
    Ok(())
}

/// Refuses a reserved port that does not stand for one interface.
fn check_interface(port: &Port) -> Checked {
    if let Port::Number(number) = *port {
        ensure!(
            !number.is_reserved() || matches!(number, PortNo::IN_PORT | PortNo::LOCAL),
            "this action cannot send to {number}",
            "give an interface's port, IN_PORT or LOCAL"
        );
    }
    Ok(())
}

impl Output {
    pub(super) const FORM: Form = Form::standard(0, 16);

    fn is_to_controller(&self) -> bool {
        self.port == Port::Number(PortNo::CONTROLLER)
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let text = item.value;
        if text.starts_with(['p', 'm', ' ']) && text.contains(['=', ':']) {
            parser.emit(item, OutputTruncated::parse(text)?)
        } else if syntax::is_subfield(text) && PortNo::from_keyword(text).is_none() {
            parser.emit(item, OutputField::new(Subfield::parse(text)?))
        } else {
            parser.emit(item, Self::new(parse_port(text)?))
        }
    }

    fn read(body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        body.note_port(0, PortUse::Output);
        Ok(Self::new(PortNo::new(body.u32()?)).with_max_len(body.u16()?))
    }

    fn put(port: &Port, max_len: u16, out: &mut Encoder<'_>) -> Checked {
        out.record(Self::FORM, |out| {
            out.port(port, PortUse::Output)?;
            out.put_u16(max_len);
            Ok(())
        })
    }
}

impl Kind<'_> for Output {
    const FORMS: &'static [Form] = &[Self::FORM];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[("output", Self::parse)];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        let output = Self::read(body)?;
        // The length means nothing for any other port.
        Ok(if output.is_to_controller() {
            output
        } else {
            Self::new(output.port)
        })
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        check_destination(&self.port)?;
        let max_len = if self.is_to_controller() {
            self.max_len
        } else {
            0
        };
        Self::put(&self.port, max_len, out)
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        if self.is_to_controller() {
            return write!(f, "CONTROLLER:{}", self.max_len);
        }
        if !self.port.number().is_reserved() {
            f.write_str("output:")?;
        }
        syntax::print_port(f, &self.port, names)
    }
}

parameters! {
    /// `output:FIELD[]`: sends the packet to the port whose number is in a field.
    pub struct OutputField {
        new(
            /// The bits that hold the number.
            source: Subfield as impl Into<Subfield>,
        )
        /// How many bytes to send if that port is the controller. The text for it is
        /// `output_reg(FIELD[],max_len=N)`, which `ovs-ofctl` does not read.
        max_len, with_max_len: u16 = u16::MAX,
    }
}

impl OutputField {
    const SHORT: Form = Form::nicira(15, 24);
    const LONG: Form = Form::nicira(32, 24);

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let Some((source, max_len)) = item.value.split_once(",max_len=") else {
            return Output::parse(parser, item);
        };
        if !syntax::is_subfield(source) {
            return Output::parse(parser, item);
        }
        let action = Self::new(Subfield::parse(source)?);
        parser.emit(item, action.with_max_len(lex::number(max_len, "max_len")?))
    }
}

impl Kind<'_> for OutputField {
    const FORMS: &'static [Form] = &[Self::SHORT, Self::LONG];
    const SYNTAX: &'static [Syntax] = &[("output_reg", Self::parse)];

    fn decode(form: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        if form == Self::SHORT {
            return Ok(Self::new(body.packed_subfield()?).with_max_len(body.u16()?));
        }
        let (packed, max_len) = (body.u16()?, body.u16()?);
        Ok(Self::new(unpack(body.field()?, packed)?).with_max_len(max_len))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        if has_short_header(self.source.field()) {
            return out.record(Self::SHORT, |out| {
                out.packed_subfield(self.source)?;
                out.put_u16(self.max_len);
                Ok(())
            });
        }
        out.record(Self::LONG, |out| {
            out.packed_bits(self.source)?;
            out.put_u16(self.max_len);
            out.field(self.source.field())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        match self.max_len {
            u16::MAX => write!(f, "output:{}", self.source),
            max_len => write!(f, "output_reg({},max_len={max_len})", self.source),
        }
    }

    fn check(&self, context: &mut Context) -> Checked {
        context.require_field(self.source.field())
    }
}

parameters! {
    /// `output(port=PORT,max_len=N)`: sends the start of the packet to a port.
    pub struct OutputTruncated {
        new(
            /// Where to.
            port: Port as impl Into<Port>,
            /// How many bytes to send; at least 14.
            max_len: u32,
        )
    }
}

impl OutputTruncated {
    const FORM: Form = Form::nicira(39, 16);

    fn parse(text: &str) -> Parsed<Self> {
        let (mut port, mut max_len) = (None, None);
        for option in syntax::options(text) {
            let option = option?;
            match option.key {
                "port" => port = Some(parse_port(option.value)?),
                "max_len" => max_len = Some(syntax::number(&option)?),
                key => return Err(syntax::not_one_of(key, "option", &["port", "max_len"])),
            }
        }
        let both = port.zip(max_len).map(|(port, len)| Self::new(port, len));
        both.ok_or_else(|| syntax::bad_syntax(text, "output(port=PORT,max_len=N)"))
    }
}

impl Kind<'_> for OutputTruncated {
    const FORMS: &'static [Form] = &[Self::FORM];
    const SYNTAX: &'static [Syntax] = &[];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Ok(Self::new(body.port16()?, body.u32()?))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        check_interface(&self.port)?;
        ensure!(
            self.max_len >= 14,
            "max_len would cut the Ethernet header",
            "send at least 14 bytes"
        );
        out.record(Self::FORM, |out| {
            out.port16(&self.port)?;
            out.put_u32(self.max_len);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        f.write_str("output(port=")?;
        syntax::print_port(f, &self.port, names)?;
        write!(f, ",max_len={})", self.max_len)
    }
}

number_action! {
    /// `group:ID`: sends the packet to a group.
    ToGroup(
        /// The group's number.
        id: u32
    ) = ["group"], "{}", Form::standard(22, 8), role Deferrable
}

number_action! {
    /// `set_queue:ID`: picks the queue for later outputs.
    SetQueue(
        /// The queue's number.
        id: u32
    ) = ["set_queue"], "{}", Form::standard(21, 8), role Deferrable
}

plain_action! {
    /// `pop_queue`: goes back to the queue that the packet had before any [`SetQueue`].
    PopQueue = "pop_queue", Form::nicira(5, 16)
}

parameters! {
    /// `enqueue:PORT:QUEUE`: sends the packet to one queue of a port.
    ///
    /// On the wire it is [`SetQueue`], [`Output`] and [`PopQueue`], and it reads back as those.
    pub struct Enqueue {
        new(
            /// Where to.
            port: Port as impl Into<Port>,
            /// The queue's number.
            queue: u32,
        )
    }
}

impl Kind<'_> for Enqueue {
    const FORMS: &'static [Form] = &[];
    const SYNTAX: &'static [Syntax] = &[("enqueue", |parser, item| {
        // An old form is `1q2`, but a name may have a `q` of its own.
        let is_number = item.value.starts_with(|c: char| c.is_ascii_digit());
        let (port, queue) = syntax::split_word(item.value, if is_number { b":,q" } else { b":," })?;
        if queue.is_empty() {
            return Err(syntax::bad_syntax(item.text, "enqueue:PORT:QUEUE"));
        }
        let queue = lex::number(queue.trim_ascii(), "a queue")?;
        parser.emit(item, Self::new(parse_port(port)?, queue))
    })];

    fn decode(_: Form, _: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Err(Opaque)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        check_interface(&self.port)?;
        SetQueue::new(self.queue).encode(out)?;
        Output::put(&self.port, 0, out)?;
        PopQueue.encode(out)
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        f.write_str("enqueue:")?;
        syntax::print_port(f, &self.port, names)?;
        write!(f, ":{}", self.queue)
    }
}
