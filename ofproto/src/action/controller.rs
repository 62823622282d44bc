//! The action that sends a packet to a controller, with options.

use super::Output;
use super::prelude::*;
use crate::lex::HexBytes;
use crate::wire::padding;

keywords! {
    /// The reason that [`Controller`] puts in the packet-in message.
    pub enum ControllerReason: u8, "reason" {
        /// No flow matched.
        NoMatch = 0, "no_match",
        /// An action asked for it.
        Action = 1, "action",
        /// The TTL ran out.
        InvalidTtl = 2, "invalid_ttl",
        /// An action in the action set asked for it.
        ActionSet = 3, "action_set",
        /// An action in a group asked for it.
        Group = 4, "group",
        /// An action in a packet-out message asked for it.
        PacketOut = 5, "packet_out",
    }
}

parameters! {
    /// `controller(...)`: sends the packet to controllers. Without options, use an [`Output`] to
    /// [`PortNo::CONTROLLER`], which is what plain `controller` means in text.
    pub struct Controller<'a> {
        new()
        /// How many bytes of the packet to send; by default, all.
        max_len, with_max_len: u16 = u16::MAX,
        /// Only connections with this controller id get the packet.
        id, with_id: u16 = 0,
        /// The reason to give.
        reason, with_reason: ControllerReason = ControllerReason::Action,
        /// Bytes to send with the packet.
        userdata, with_userdata: &'a [u8] = &[],
        /// Whether the packet waits for the controller to resume it.
        pause, with_pause: bool = false,
        /// The meter that limits these messages, or 0 for none.
        meter, with_meter: u32 = 0,
    }
}

impl Default for Controller<'_> {
    fn default() -> Self {
        Self::new()
    }
}

const FIXED: Form = Form::nicira(20, 16);
const WITH_PROPERTIES: Form = Form::nicira(37, 16).or_longer();

// The types of the properties.
const MAX_LEN: u16 = 0;
const ID: u16 = 1;
const REASON: u16 = 2;
const USERDATA: u16 = 3;
const PAUSE: u16 = 4;
const METER: u16 = 5;

impl Controller<'_> {
    fn has_options(&self) -> bool {
        *self != Controller::new().with_max_len(self.max_len)
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        const KEYS: [&str; 6] = ["reason", "max_len", "id", "userdata", "pause", "meter_id"];
        let (mut action, mut userdata) = (Controller::new(), None);
        if item.value.starts_with(|c: char| c.is_ascii_digit()) {
            action.max_len = syntax::number(item)?;
        } else {
            for option in syntax::options(item.value) {
                let option = option?;
                match option.key {
                    "reason" => action.reason = ControllerReason::parse(option.value)?,
                    "max_len" => action.max_len = syntax::number(&option)?,
                    "id" => action.id = syntax::number(&option)?,
                    "userdata" => userdata = Some(syntax::hex_bytes(option.value)?),
                    "pause" => action.pause = syntax::flag(&option)?,
                    "meter_id" => action.meter = syntax::number(&option)?,
                    key => return Err(syntax::not_one_of(key, "option", &KEYS)),
                }
            }
        }
        match &userdata {
            Some(userdata) => parser.emit(item, action.with_userdata(userdata)),
            None if action.has_options() => parser.emit(item, action),
            None => parser.emit(
                item,
                Output::new(PortNo::CONTROLLER).with_max_len(action.max_len),
            ),
        }
    }
}

fn put_property(out: &mut Encoder<'_>, kind: u16, is_given: bool, value: &[u8]) {
    if is_given {
        out.put_u16(kind);
        // A value too long for this makes the whole action too long, which is refused.
        out.put_u16(u16::try_from(4 + value.len()).unwrap_or(u16::MAX));
        out.put_slice(value);
        out.put_bytes(0, padding(4 + value.len()));
    }
}

impl<'a> Kind<'a> for Controller<'a> {
    const FORMS: &'static [Form] = &[FIXED, WITH_PROPERTIES];
    const SYNTAX: &'static [Syntax] = &[("controller", Self::parse)];

    fn decode(form: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let mut action = Self::new();
        if form == FIXED {
            action.max_len = body.u16()?;
            action.id = body.u16()?;
            return Ok(action.with_reason(ControllerReason::from_wire(body.u8()?)?));
        }
        body.zeros(6)?;
        while !body.is_empty() {
            let (kind, value) = body.property()?;
            let mut property = Decoder::new(value, None);
            match kind {
                MAX_LEN => action.max_len = property.u16()?,
                ID => action.id = property.u16()?,
                REASON => action.reason = ControllerReason::from_wire(property.u8()?)?,
                USERDATA => action.userdata = property.rest(),
                PAUSE => action.pause = true,
                METER => action.meter = property.u32()?,
                _ => return Err(Opaque),
            }
            property.zeros(property.len())?;
        }
        Ok(action)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        if self.userdata.is_empty() && !self.pause && self.meter == 0 {
            return out.record(FIXED, |out| {
                out.put_u16(self.max_len);
                out.put_u16(self.id);
                out.put_u8(self.reason.to_wire());
                Ok(())
            });
        }
        // The switch counts the padding of a 16-bit value in its length.
        let padded = |number: u16| (u32::from(number) << 16).to_be_bytes();
        let has_max_len = self.max_len != u16::MAX;
        let has_reason = self.reason != ControllerReason::Action;
        out.record(WITH_PROPERTIES, |out| {
            out.put_bytes(0, 6);
            put_property(out, MAX_LEN, has_max_len, &padded(self.max_len));
            put_property(out, ID, self.id != 0, &padded(self.id));
            put_property(out, REASON, has_reason, &[self.reason.to_wire()]);
            put_property(out, USERDATA, !self.userdata.is_empty(), self.userdata);
            put_property(out, PAUSE, self.pause, &[]);
            put_property(out, METER, self.meter != 0, &self.meter.to_be_bytes());
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        let mut options = Options::after(f, "controller(")?;
        options.unless("reason", self.reason, ControllerReason::Action)?;
        options.unless("max_len", self.max_len, u16::MAX)?;
        options.unless("id", self.id, 0)?;
        // Empty userdata keeps an action with no options from being read back as an output.
        let shows_userdata = !self.userdata.is_empty() || !self.has_options();
        options.optional(
            "userdata",
            shows_userdata.then_some(HexBytes(self.userdata, ".")),
        )?;
        options.flag("pause", self.pause)?;
        options.unless("meter_id", self.meter, 0)?;
        options.close()
    }
}
