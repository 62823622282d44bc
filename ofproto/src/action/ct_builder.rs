//! Building a `ct` action that owns its parts.

use super::{Action, Conntrack, Helper, Nat, NatSide, SetField, Zone};
use crate::field::{CT_LABEL, CT_MARK, Subfield};

/// Builds a [`Conntrack`], for [`FlowBuilder::ct`](crate::FlowBuilder::ct). A reference to it
/// converts to an [`Action`].
///
/// As in text, `force`, `snat`, `dnat`, a mark and a label all need [`commit`](Self::commit).
///
/// ```
/// use ofproto::{Flow, action::Ct};
///
/// let backend: std::net::SocketAddr = "10.0.0.2:80".parse()?;
/// let flow = Flow::table(0).tcp().ct(Ct::new().commit().table(3).dnat(backend)).build()?;
/// assert_eq!(flow, "tcp,actions=ct(commit,table=3,nat(dst=10.0.0.2:80))".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Ct {
    /// The action without the actions inside it.
    head: Conntrack<'static>,
    actions: Vec<Action<'static>>,
}

impl Ct {
    /// `ct`, with no options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the connection.
    pub fn commit(mut self) -> Self {
        self.head = self.head.with_commit(true);
        self
    }

    /// Makes the commit end an existing connection that runs the other way.
    pub fn force(mut self) -> Self {
        self.head = self.head.with_force(true);
        self
    }

    /// Sends a copy of the packet on to this table, with its `ct_state` set.
    pub fn table(mut self, table: u8) -> Self {
        self.head = self.head.with_table(table);
        self
    }

    /// Sets the zone, which is otherwise 0.
    pub fn zone(mut self, zone: u16) -> Self {
        self.head = self.head.with_zone(Zone::Number(zone));
        self
    }

    /// Takes the zone from 16 bits of a field.
    pub fn zone_from(mut self, source: impl Into<Subfield>) -> Self {
        self.head = self.head.with_zone(Zone::Field(source.into()));
        self
    }

    /// Follows a protocol's related connections, as `alg` does.
    pub fn helper(mut self, helper: Helper) -> Self {
        self.head = self.head.with_helper(helper);
        self
    }

    /// Applies the translation that the connection already has, as a bare `nat` does.
    pub fn nat(self) -> Self {
        self.exec(Nat::new())
    }

    /// Translates the source to an address, a socket address, or a [`Nat`] with ranges and flags.
    pub fn snat(self, to: impl Into<Nat>) -> Self {
        self.exec(to.into().with_side(NatSide::Source))
    }

    /// As [`snat`](Self::snat), for the destination.
    pub fn dnat(self, to: impl Into<Nat>) -> Self {
        self.exec(to.into().with_side(NatSide::Destination))
    }

    /// Writes `ct_mark`.
    pub fn mark(self, mark: u32) -> Self {
        self.exec(SetField::new(CT_MARK, mark))
    }

    /// Writes `ct_label`.
    pub fn label(self, label: u128) -> Self {
        self.exec(SetField::new(CT_LABEL, label))
    }

    /// Adds any other write to `ct_mark` or `ct_label`, such as a masked one or a `move`.
    pub fn exec(mut self, action: impl Into<Action<'static>>) -> Self {
        self.actions.push(action.into());
        self
    }
}

impl<'a> From<&'a Ct> for Action<'a> {
    fn from(ct: &'a Ct) -> Self {
        let head: Conntrack<'a> = ct.head.clone();
        head.with_actions(&ct.actions).into()
    }
}
