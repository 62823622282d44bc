//! Actions that steer a packet through the tables.

use super::context::Scope;
use super::prelude::*;

/// On the wire, no table at all or the current one.
pub(super) const NO_TABLE: u8 = 0xff;

/// A table's number, unless it is [`NO_TABLE`].
pub(super) fn some_table(table: u8) -> Option<u8> {
    (table != NO_TABLE).then_some(table)
}

pub(super) fn check_table(table: u8) -> Checked<u8> {
    ensure!(
        table != NO_TABLE,
        "there is no table {table}",
        "use a lower number"
    );
    Ok(table)
}

parameters! {
    /// `resubmit(PORT,TABLE)`: runs the packet through a table, then goes on.
    #[derive(Default)]
    pub struct Resubmit {
        new()
        /// The table, if not the current one.
        table, with_table: Option<u8> as u8 = None,
        /// The input port to look up, if not the packet's own.
        port, with_port: Option<Port> as Port = None,
        /// Whether to look up the addresses and ports of the connection's original direction.
        original_direction, with_original_direction: bool = false,
    }
}

impl Resubmit {
    pub(super) const TABLE_AT: usize = 12;
    const PORT_ONLY: Form = Form::nicira(1, 16);
    const TABLE: Form = Form::nicira(14, 16);
    const ORIGINAL: Form = Form::nicira(44, 16);

    /// `resubmit(,TABLE)`.
    pub fn for_table(table: u8) -> Self {
        Self::new().with_table(table)
    }

    fn from_wire(port: Port, table: u8, original_direction: bool) -> Self {
        Self {
            table: some_table(table),
            port: Some(port).filter(|port| port.number() != PortNo::IN_PORT),
            original_direction,
        }
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let (port, rest) = syntax::split_word(item.value, b",")?;
        let (table, rest) = syntax::split_word(rest, b",")?;
        let port = if port.is_empty() {
            PortNo::IN_PORT.into()
        } else {
            parse_port(port)?
        };
        let table = if table.is_empty() {
            NO_TABLE
        } else {
            parser.table(table, Self::TABLE_AT)?
        };
        match rest.trim_ascii() {
            flag @ ("" | "ct") => parser.emit(item, Self::from_wire(port, table, flag == "ct")),
            other => Err(syntax::bad_syntax(other, "ct")),
        }
    }
}

impl Kind<'_> for Resubmit {
    const FORMS: &'static [Form] = &[Self::PORT_ONLY, Self::TABLE, Self::ORIGINAL];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[("resubmit", Self::parse)];

    fn decode(form: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        let port = body.port16()?;
        let table = if form == Self::PORT_ONLY {
            NO_TABLE
        } else {
            body.u8()?
        };
        let action = Self::from_wire(port, table, form == Self::ORIGINAL);
        // The switch accepts one with no port and no table, but that has no text form.
        (action.port.is_some() || action.table.is_some())
            .then_some(action)
            .ok_or(Opaque)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let port = self.port.as_ref().unwrap_or(&Port::Number(PortNo::IN_PORT));
        let table = self.table.map_or(Ok(NO_TABLE), check_table)?;
        ensure!(
            port.number() != PortNo::IN_PORT || table != NO_TABLE,
            "`resubmit` needs a port or a table",
            "write `resubmit(,TABLE)`"
        );
        let form = if self.original_direction {
            Self::ORIGINAL
        } else {
            Self::TABLE
        };
        out.record(form, |out| {
            out.port16(port)?;
            out.put_u8(table);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        let is_port_only = self.table.is_none() && !self.original_direction;
        f.write_str(if is_port_only {
            "resubmit:"
        } else {
            "resubmit("
        })?;
        if let Some(port) = &self.port {
            syntax::print_port(f, port, names)?;
        }
        if is_port_only {
            return Ok(());
        }
        f.write_str(",")?;
        if let Some(table) = self.table {
            write!(f, "{}", crate::table::display(table, names))?;
        }
        f.write_str(if self.original_direction { ",ct)" } else { ")" })
    }

    fn check(&self, context: &mut Context) -> Checked {
        if self.original_direction {
            context.require("resubmit(,,ct)", Prerequisite::Connection)?;
        }
        Ok(())
    }
}

parameters! {
    /// `clone(ACTIONS)`: runs actions on a copy of the packet, and leaves the packet as it was.
    pub struct Fork<'a> {
        new(
            /// What to do with the copy.
            actions: List<'a, Action<'a>> as &'a [Action<'a>],
        )
    }
}

impl<'a> Fork<'a> {
    pub(super) fn of_list(actions: List<'a, Action<'a>>) -> Self {
        Self { actions }
    }
}

impl<'a> Kind<'a> for Fork<'a> {
    const FORMS: &'static [Form] = &[Form::nicira(42, 16).then_actions()];
    const SYNTAX: &'static [Syntax] = &[("clone", |parser, item| {
        parser.emit_around(item, Fork::new(&[]), |parser| parser.actions(item.value))
    })];

    fn decode(_: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        body.zeros(6)?;
        let actions = List::trusted(body.rest());
        Ok(Self { actions })
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        out.record(Self::FORMS[0], |out| {
            out.put_bytes(0, 6);
            out.nested(self.actions())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        let mut items = Options::after(f, "clone(")?;
        items.actions(self.actions(), names)?;
        items.or_drop()?.close()
    }

    fn nested(&self, context: &Context) -> Option<(List<'a, Action<'a>>, Context)> {
        Some((self.actions(), context.inner(Scope::Immediate)))
    }
}

parameters! {
    /// `conjunction(ID,CLAUSE/CLAUSES)`: makes the flow one way to meet a clause. A packet that
    /// meets every clause matches `conj_id=ID`.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub struct Conjunction {
        new(
            /// The value of `conj_id`.
            id: u32,
            /// Which clause, counting from 1.
            clause: u8,
            /// How many clauses there are, from 2 to 64.
            clauses: u8,
        )
    }
}

impl Kind<'_> for Conjunction {
    const FORMS: &'static [Form] = &[Form::nicira(34, 16)];
    const ROLE: Role = Role::Conjunction;
    const SYNTAX: &'static [Syntax] = &[("conjunction", |parser, item| {
        let (id, rest) = syntax::split_word(item.value, b",")?;
        let bad_syntax = || syntax::bad_syntax(item.text, "conjunction(ID,CLAUSE/CLAUSES)");
        let (clause, clauses) = rest.split_once('/').ok_or_else(bad_syntax)?;
        let [clause, clauses] = [clause, clauses].map(|n| syntax::decimal(n, "a clause"));
        parser.emit(
            item,
            Self::new(lex::number(id, "conj_id")?, clause?, clauses?),
        )
    })];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        let (index, clauses) = (body.u8()?, body.u8()?);
        Ok(Self::new(
            body.u32()?,
            index.checked_add(1).ok_or(Opaque)?,
            clauses,
        ))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let Self {
            id,
            clause,
            clauses,
        } = *self;
        ensure!(
            (2..=64).contains(&clauses),
            "a conjunction cannot have {clauses} clauses",
            "it has from 2 to 64"
        );
        ensure!(
            (1..=clauses).contains(&clause),
            "there is no clause {clause}",
            "they count from 1 to {clauses}"
        );
        out.record(Self::FORMS[0], |out| {
            out.put_slice(&[clause - 1, clauses]);
            out.put_u32(id);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(
            f,
            "conjunction({},{}/{})",
            self.id, self.clause, self.clauses
        )
    }
}

plain_action! {
    /// `exit`: skips all later actions, also those of the flows that resubmitted to this one.
    Exit = "exit", Form::nicira(17, 16)
}

plain_action! {
    /// `debug_recirc`: forces a recirculation. Only a switch run with `--enable-dummy` takes it.
    DebugRecirc = "debug_recirc", Form::nicira(255, 16)
}

plain_action! {
    /// `debug_slow`: forces the slow path. Only a switch run with `--enable-dummy` takes it.
    DebugSlow = "debug_slow", Form::nicira(254, 16)
}
