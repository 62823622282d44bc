//! Connection tracking.

use super::coding::unpack;
use super::context::Scope;
use super::control::{NO_TABLE, check_table, some_table};
use super::prelude::*;
use crate::field::ip_proto::{TCP, UDP};

/// Which of the connection tracker's separate tables to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Zone {
    /// This one.
    Number(u16),
    /// The one whose number is in these 16 bits.
    Field(Subfield),
}

keywords! {
    /// A protocol whose related connections the tracker can follow.
    pub enum Helper: u16, "helper" {
        /// FTP, over TCP.
        Ftp = 21, "ftp",
        /// TFTP, over UDP.
        Tftp = 69, "tftp",
    }
}

parameters! {
    /// `ct(...)`: sends the packet through the connection tracker.
    pub struct Conntrack<'a> {
        new()
        /// Whether to keep the connection.
        commit, with_commit: bool = false,
        /// Whether a commit ends an existing connection that runs the other way.
        force, with_force: bool = false,
        /// The table in which a copy of the packet goes on, with its `ct_state` set.
        table, with_table: Option<u8> as u8 = None,
        /// The zone; by default, 0.
        zone, with_zone: Zone = Zone::Number(0),
        /// The protocol to follow.
        helper, with_helper: Option<Helper> as Helper = None,
        /// A [`Nat`](super::Nat), and writes to `ct_mark` and `ct_label`.
        actions, with_actions: List<'a, Action<'a>> as &'a [Action<'a>] = List::default(),
    }
}

impl Default for Conntrack<'_> {
    fn default() -> Self {
        Self::new()
    }
}

const COMMIT: u16 = 1;
const FORCE: u16 = 2;

impl Conntrack<'_> {
    pub(super) const TABLE_AT: usize = 18;

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        const KEYS: [&str; 7] = ["commit", "force", "table", "zone", "alg", "nat", "exec"];
        let (mut action, mut has_actions) = (Conntrack::new(), false);
        let mut table = None;
        for option in syntax::options(item.value) {
            let option = option?;
            match option.key {
                "commit" => action.commit = syntax::flag(&option)?,
                "force" => action.force = syntax::flag(&option)?,
                "table" => table = Some(option.value),
                "zone" if option.value.starts_with(char::is_alphabetic) => {
                    action.zone = Zone::Field(Subfield::parse(option.value)?);
                }
                "zone" => action.zone = Zone::Number(syntax::number(&option)?),
                "alg" => action.helper = Some(Helper::parse(option.value)?),
                "nat" | "exec" => has_actions = true,
                key => return Err(syntax::not_one_of(key, "option", &KEYS)),
            }
        }
        action.table = (table.map(|it| parser.table(it, Self::TABLE_AT))).transpose()?;
        // The options come first on the wire, wherever they are in the text.
        parser.emit_around(item, action, |parser| {
            for option in syntax::options(if has_actions { item.value } else { "" }) {
                let option = option?;
                match option.key {
                    "nat" => parser.action(&option)?,
                    "exec" => parser.actions(option.value)?,
                    _ => {}
                }
            }
            Ok(())
        })
    }
}

impl<'a> Kind<'a> for Conntrack<'a> {
    const FORMS: &'static [Form] = &[Form::nicira(35, 24).then_actions()];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[("ct", Self::parse)];

    fn decode(_: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let flags = body.u16()?;
        if flags & !(COMMIT | FORCE) != 0 {
            return Err(Opaque);
        }
        let zone = if body.peek().starts_with(&[0; 4]) {
            body.skip(4)?;
            Zone::Number(body.u16()?)
        } else {
            Zone::Field(unpack(body.short_field()?, body.u16()?)?)
        };
        let table = some_table(body.u8()?);
        body.zeros(3)?;
        let helper = Some(body.u16()?).filter(|&port| port != 0);
        Ok(Self {
            commit: flags & COMMIT != 0,
            force: flags & FORCE != 0,
            table,
            zone,
            helper: helper.map(Helper::from_wire).transpose()?,
            actions: List::trusted(body.rest()),
        })
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        ensure!(
            self.commit || !self.force,
            "`force` needs `commit`",
            "add `commit`"
        );
        out.record(Self::FORMS[0], |out| {
            out.put_u16(u16::from(self.commit) * COMMIT + u16::from(self.force) * FORCE);
            match self.zone {
                Zone::Number(zone) => out.put_uint(zone.into(), 6),
                Zone::Field(bits) => {
                    let field = bits.field();
                    ensure!(
                        bits.bits() == 16,
                        "a zone has 16 bits, which {bits} has not",
                        "write a range such as `reg0[0..15]`"
                    );
                    out.short_field(field)?;
                    out.packed_bits(bits)?;
                }
            }
            out.put_slice(&[self.table.map_or(Ok(NO_TABLE), check_table)?, 0, 0, 0]);
            out.put_u16(self.helper.map_or(0, Helper::to_wire));
            out.nested(self.actions())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        let mut options = Options::after(f, "ct(")?;
        options.flag("commit", self.commit)?;
        options.flag("force", self.force)?;
        options.optional(
            "table",
            self.table.map(|it| crate::table::display(it, names)),
        )?;
        match self.zone {
            Zone::Number(zone) => options.unless("zone", zone, 0)?,
            Zone::Field(bits) => options.optional("zone", Some(bits))?,
        }
        let mut actions = self.actions().peekable();
        let nat = actions.next_if(|action| matches!(action, Action::Nat(_)));
        options.actions(nat.into_iter(), names)?;
        if actions.peek().is_some() {
            let mut inner = Options::after(options.item()?, "exec(")?;
            inner.actions(actions, names)?;
            inner.close()?;
        }
        options.optional("alg", self.helper)?;
        options.close()
    }

    fn check(&self, context: &mut Context) -> Checked {
        const INVALID: u8 = 0x10;
        let Some(layers) = context.layers else {
            return Ok(());
        };
        context.require("ct", Prerequisite::Ip)?;
        ensure!(
            !self.commit || layers.ct_state & INVALID == 0,
            "an invalid connection cannot be committed",
            "remove `commit`, or `+inv` from the match"
        );
        let needs = match self.helper {
            Some(Helper::Ftp) if layers.ip_proto != TCP => Some(Prerequisite::Tcp),
            Some(Helper::Tftp) if layers.ip_proto != UDP => Some(Prerequisite::Udp),
            _ => None,
        };
        match (needs, self.zone) {
            (Some(needs), _) => Err(BuildError::new("`alg` lacks its prerequisite", needs.fix())),
            (_, Zone::Field(bits)) => context.require_field(bits.field()),
            (_, Zone::Number(_)) => Ok(()),
        }
    }

    fn nested(&self, context: &Context) -> Option<(List<'a, Action<'a>>, Context)> {
        let mut inner = context.inner(Scope::Conntrack {
            commits: self.commit,
        });
        // The switch checks no prerequisites inside when the zone comes from a field.
        if let Zone::Field(_) = self.zone {
            inner.layers = None;
        }
        Some((self.actions(), inner))
    }
}

plain_action! {
    /// `ct_clear`: forgets that the packet was tracked.
    ClearConntrack = "ct_clear", Form::nicira(43, 16), role Deferrable
}
