//! Actions that add flows and change their timeouts.

use super::LearnSpec;
use super::context::writable;
use super::control::check_table;
use super::prelude::*;
use crate::Cookie;
use crate::field::{Layers, ip_proto};
use crate::flow::DEFAULT_PRIORITY;

parameters! {
    /// `learn(...)`: adds a flow, or changes one, with values from the packet.
    pub struct Learn<'a> {
        new(
            /// The new flow's table.
            table: u8,
            /// Its match and its actions.
            specs: List<'a, LearnSpec<'a>> as &'a [LearnSpec<'a>],
        )
        /// Its priority.
        priority, with_priority: u16 = DEFAULT_PRIORITY,
        /// Its cookie.
        cookie, with_cookie: Cookie = Cookie::new(0),
        /// Its idle timeout in seconds, or 0 for none.
        idle_timeout, with_idle_timeout: u16 = 0,
        /// Its hard timeout in seconds, or 0 for none.
        hard_timeout, with_hard_timeout: u16 = 0,
        /// The timeouts that it gets at the end of a TCP connection; by default, none.
        fin_timeout, with_fin_timeout: FinTimeout = FinTimeout::new(0, 0),
        /// Whether the switch reports its removal.
        send_flow_removed, with_send_flow_removed: bool = false,
        /// Whether it is deleted with the last flow that learns into its table with its cookie.
        delete_learned, with_delete_learned: bool = false,
        /// How many flows with its cookie the table may hold, or 0 for any number.
        limit, with_limit: u32 = 0,
        /// A bit that is set to 1 if the flow was learned, and else to 0.
        result, with_result: Option<Subfield> as Subfield = None,
    }
}

const SUBTYPES: [u8; 2] = [16, 45];
const LEARN: Form = Form::nicira(SUBTYPES[0], 32).or_longer();
const LEARN_WITH_LIMIT: Form = Form::nicira(SUBTYPES[1], 40).or_longer();

const SEND_FLOW_REMOVED: u16 = 1;
const DELETE_LEARNED: u16 = 2;
const WRITE_RESULT: u16 = 4;

const KEYS: [&str; 13] = [
    "table",
    "priority",
    "cookie",
    "idle_timeout",
    "hard_timeout",
    "fin_idle_timeout",
    "fin_hard_timeout",
    "send_flow_rem",
    "delete_learned",
    "limit",
    "result_dst",
    "load",
    "output",
];

impl<'a> Learn<'a> {
    pub(super) const TABLE_AT: usize = 26;

    /// The same options, with another match and other actions.
    pub(super) fn with_specs(mut self, specs: &'a [LearnSpec<'a>]) -> Self {
        self.specs = specs.into();
        self
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let (mut learn, mut specs) = (Learn::new(1, &[]), Vec::new());
        let mut table = None;
        for option in syntax::options(item.value) {
            let option = option?;
            let (key, value) = (option.key, option.value);
            match key {
                "table" => table = Some(value),
                "priority" => learn.priority = syntax::decimal(value, key)?,
                "cookie" => learn.cookie = Cookie::new(syntax::number(&option)?),
                "idle_timeout" => learn.idle_timeout = syntax::decimal(value, key)?,
                "hard_timeout" => learn.hard_timeout = syntax::decimal(value, key)?,
                "fin_idle_timeout" => learn.fin_timeout.idle = syntax::decimal(value, key)?,
                "fin_hard_timeout" => learn.fin_timeout.hard = syntax::decimal(value, key)?,
                "send_flow_rem" => learn.send_flow_removed = syntax::flag(&option)?,
                "delete_learned" => learn.delete_learned = syntax::flag(&option)?,
                "limit" => learn.limit = syntax::decimal(value, key)?,
                "result_dst" => learn.result = Some(Subfield::parse(value)?),
                _ => specs.push(LearnSpec::parse(&option, &KEYS)?),
            }
        }
        if let Some(table) = table {
            learn.table = parser.table(table, Self::TABLE_AT)?;
        }
        learn.specs = specs.as_slice().into();
        parser.emit(item, learn)
    }

    /// Whether these instructions may hold one. Every flow is asked and few learn, so this only
    /// looks for Nicira's id and the subtype, where an action could start.
    pub(crate) fn may_be_in(instructions: &[u8]) -> bool {
        (0..instructions.len())
            .step_by(8)
            .any(|at| match instructions[at..] {
                [0xff, 0xff, _, _, 0, 0, 0x23, 0x20, 0, subtype, ..] => SUBTYPES.contains(&subtype),
                _ => false,
            })
    }
}

/// Refuses anything but one writable bit, as the place for a yes or a no.
pub(super) fn check_result_bit(result: Subfield) -> Checked {
    let field = result.field();
    ensure!(
        result.bits() == 1,
        "the result is one bit, which {result} is not",
        "name one, as in `{field}[0]`"
    );
    writable(field)
}

impl<'a> Kind<'a> for Learn<'a> {
    const FORMS: &'static [Form] = &[LEARN, LEARN_WITH_LIMIT];
    const SYNTAX: &'static [Syntax] = &[("learn", Self::parse)];

    fn decode(form: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let mut learn = Self::new(0, &[])
            .with_idle_timeout(body.u16()?)
            .with_hard_timeout(body.u16()?)
            .with_priority(body.u16()?)
            .with_cookie(Cookie::new(body.u64()?));
        let flags = body.u16()?;
        let mut known_flags = SEND_FLOW_REMOVED | DELETE_LEARNED;

        learn.send_flow_removed = flags & SEND_FLOW_REMOVED != 0;
        learn.delete_learned = flags & DELETE_LEARNED != 0;
        learn.table = body.u8()?;
        body.zeros(1)?;
        learn.fin_timeout = FinTimeout::new(body.u16()?, body.u16()?);
        if form == LEARN_WITH_LIMIT {
            learn.limit = body.u32()?;
            let offset = body.u16()?;
            body.zeros(2)?;
            known_flags |= WRITE_RESULT;
            if flags & WRITE_RESULT != 0 {
                learn.result = Some(body.subfield(offset, 1)?);
            }
        }
        learn.specs = List::read_while(body, |rest| !matches!(rest, [] | [0, 0, ..]))?;
        (flags & !known_flags == 0).then_some(learn).ok_or(Opaque)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        self.result.map_or(Ok(()), check_result_bit)?;
        let is_extended = self.limit != 0 || self.result.is_some();
        let flags = u16::from(self.send_flow_removed) * SEND_FLOW_REMOVED
            + u16::from(self.delete_learned) * DELETE_LEARNED
            + u16::from(self.result.is_some()) * WRITE_RESULT;
        out.record(if is_extended { LEARN_WITH_LIMIT } else { LEARN }, |out| {
            out.put_u16(self.idle_timeout);
            out.put_u16(self.hard_timeout);
            out.put_u16(self.priority);
            out.put_u64(self.cookie.get());
            out.put_u16(flags);
            out.put_slice(&[check_table(self.table)?, 0]);
            out.put_u16(self.fin_timeout.idle);
            out.put_u16(self.fin_timeout.hard);
            if is_extended {
                out.put_u32(self.limit);
                out.put_u16(self.result.map_or(0, Subfield::offset));
                out.put_u16(0);
                self.result.map_or(Ok(()), |bit| out.field(bit.field()))?;
            }
            self.specs().try_for_each(|spec| spec.encode(out))
        })
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        let mut options = Options::after(f, "learn(")?;
        options.optional("table", Some(crate::table::display(self.table, names)))?;
        options.unless("idle_timeout", self.idle_timeout, 0)?;
        options.unless("hard_timeout", self.hard_timeout, 0)?;
        options.unless("fin_idle_timeout", self.fin_timeout.idle, 0)?;
        options.unless("fin_hard_timeout", self.fin_timeout.hard, 0)?;
        options.unless("priority", self.priority, DEFAULT_PRIORITY)?;
        options.flag("send_flow_rem", self.send_flow_removed)?;
        options.flag("delete_learned", self.delete_learned)?;
        options.unless("cookie", self.cookie, Cookie::new(0))?;
        options.unless("limit", self.limit, 0)?;
        options.optional("result_dst", self.result)?;
        self.specs()
            .try_for_each(|spec| spec.print(options.item()?, names))?;
        options.close()
    }

    fn check(&self, context: &mut Context) -> Checked {
        let mut learned = Layers::default();
        self.specs()
            .try_for_each(|spec| spec.check(context, &mut learned))
    }
}

parameters! {
    /// `fin_timeout(...)`: shortens the flow's timeouts when a TCP packet has FIN or RST.
    #[derive(Copy, Eq)]
    pub struct FinTimeout {
        new(
            /// The new idle timeout in seconds, or 0 to leave it.
            idle: u16,
            /// The new hard timeout in seconds, or 0 to leave it.
            hard: u16,
        )
    }
}

impl Kind<'_> for FinTimeout {
    const FORMS: &'static [Form] = &[Form::nicira(19, 16)];
    const SYNTAX: &'static [Syntax] = &[("fin_timeout", |parser, item| {
        let mut action = Self::new(0, 0);
        for option in syntax::options(item.value) {
            let option = option?;
            match option.key {
                "idle_timeout" => action.idle = syntax::number(&option)?,
                "hard_timeout" => action.hard = syntax::number(&option)?,
                key => {
                    let keys = ["idle_timeout", "hard_timeout"];
                    return Err(syntax::not_one_of(key, "option", &keys));
                }
            }
        }
        parser.emit(item, action)
    })];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Ok(Self::new(body.u16()?, body.u16()?))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        out.record(Self::FORMS[0], |out| {
            out.put_u16(self.idle);
            out.put_u16(self.hard);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        let mut options = Options::after(f, "fin_timeout(")?;
        options.unless("idle_timeout", self.idle, 0)?;
        options.unless("hard_timeout", self.hard, 0)?;
        options.close()
    }

    fn check(&self, context: &mut Context) -> Checked {
        // Unlike a TCP field, it suits later fragments too.
        match context.layers {
            Some(layers) if layers.ip_proto == ip_proto::TCP => Ok(()),
            _ => context.require("fin_timeout", Prerequisite::Tcp),
        }
    }
}
