//! What the switch checks of an action's surroundings: the match, and the list that holds it.

use super::prelude::*;
use crate::field::{CT_LABEL, CT_MARK, Layers};

pub(super) type Checked<T = ()> = Result<T, BuildError>;

/// Returns a [`BuildError`] unless the condition holds. Both texts are format strings.
macro_rules! ensure {
    ($condition:expr, $message:literal, $help:literal) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(BuildError::new(format!($message), format!($help)));
        }
    }};
}
pub(super) use ensure;

/// Where an action may appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// In any list that runs at once.
    Immediate,
    /// In `write_actions` too.
    Deferrable,
    /// Only in `ct(commit, ...)`.
    Commit,
    /// Only in `ct(...)`.
    Lookup,
    /// Only with other conjunctions and notes.
    Conjunction,
    /// As `Immediate`, and with conjunctions too.
    Note,
    /// Wherever the switch allows; this crate cannot tell.
    Unknown,
}

impl Role {
    /// The role of `set_field`, `load` or `move` to this field.
    pub(super) fn writing(field: Field) -> Self {
        if field == CT_MARK || field == CT_LABEL {
            Self::Commit
        } else {
            Self::Deferrable
        }
    }
}

/// The kind of list that holds an action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Scope {
    #[default]
    Immediate,
    ActionSet,
    Conntrack {
        commits: bool,
    },
}

/// The state of one list of actions, part of the way through it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Context {
    /// The packet's headers; `None` where the switch checks none, as in a group's bucket.
    pub(super) layers: Option<Layers>,
    pub(super) has_inner_vlan: bool,
    /// Whether `pop_vlan` may be OpenFlow 1.0's `strip_vlan`, which needs no tag.
    pub(super) is_legacy: bool,
    scope: Scope,
    has_conjunction: bool,
    has_other_action: bool,
}

impl Context {
    pub(super) fn new(layers: Layers) -> Self {
        Self {
            layers: Some(layers),
            ..Self::default()
        }
    }

    /// The context of a list inside this one. What that list does to the packet stays there.
    pub(super) fn inner(&self, scope: Scope) -> Self {
        Self {
            scope,
            has_conjunction: false,
            has_other_action: false,
            ..*self
        }
    }

    /// Checks the next action, but not those inside it.
    #[inline]
    pub(super) fn admit<'a>(&mut self, action: &impl Kind<'a>) -> Checked {
        self.admit_role(action.role())?;
        action.check(self)
    }

    /// Checks the next action and all that are inside it.
    pub(super) fn admit_whole(&mut self, action: &Action<'_>) -> Checked {
        self.admit(action)?;
        match action.nested(self) {
            Some((mut actions, mut inner)) => actions.try_for_each(|a| inner.admit_whole(&a)),
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn admit_role(&mut self, role: Role) -> Checked {
        let is_usual = matches!(role, Role::Immediate | Role::Deferrable);
        if is_usual && self.scope == Scope::Immediate && !self.has_conjunction {
            self.has_other_action = true;
            return Ok(());
        }
        self.admit_unusual_role(role)
    }

    fn admit_unusual_role(&mut self, role: Role) -> Checked {
        match (self.scope, role) {
            (_, Role::Unknown) => return Ok(()),
            (Scope::Conntrack { commits }, Role::Commit) => ensure!(
                commits,
                "this changes the connection, which `ct` does not commit",
                "add `commit` to `ct`"
            ),
            (Scope::Conntrack { .. }, _) => ensure!(
                role == Role::Lookup,
                "`ct` can hold only `nat` and writes to ct_mark and ct_label",
                "move this action out of `ct`"
            ),
            (scope, _) => {
                ensure!(
                    !matches!(role, Role::Commit | Role::Lookup),
                    "`nat` and writes to ct_mark and ct_label work only inside `ct`",
                    "write `ct(commit,exec(...))` around it"
                );
                ensure!(
                    scope != Scope::ActionSet || role == Role::Deferrable,
                    "the action set cannot hold this action",
                    "move it out of `write_actions`"
                );
            }
        }
        self.has_conjunction |= role == Role::Conjunction;
        self.has_other_action |= !matches!(role, Role::Conjunction | Role::Note);
        ensure!(
            !(self.has_conjunction && self.has_other_action),
            "`conjunction` can be combined only with `conjunction` and `note`",
            "put the other actions in the flow that matches `conj_id`"
        );
        Ok(())
    }

    /// Whether the packet is known to meet `prerequisite`.
    pub(super) fn knows(&self, prerequisite: Prerequisite) -> bool {
        self.layers
            .is_some_and(|layers| holds(prerequisite, &layers))
    }

    /// Refuses `subject` unless the packet meets `prerequisite`.
    #[inline]
    pub(super) fn require(&self, subject: &str, prerequisite: Prerequisite) -> Checked {
        let fix = match prerequisite {
            _ if self.layers.is_none() || self.knows(prerequisite) => return Ok(()),
            Prerequisite::Vlan => "match a VLAN tag, as `vlan_tci=0x1000/0x1000` does, or push one",
            _ => prerequisite.fix(),
        };
        Err(BuildError::new(
            format!("`{subject}` lacks its prerequisite"),
            fix,
        ))
    }

    /// As [`Context::require`], for the checks that the switch waives in the action set.
    pub(super) fn expect(&self, subject: &str, prerequisite: Prerequisite) -> Checked {
        match self.scope {
            Scope::ActionSet => Ok(()),
            _ => self.require(subject, prerequisite),
        }
    }

    /// Refuses a field that the packet may not have.
    #[inline]
    pub(super) fn require_field(&self, field: Field) -> Checked {
        self.require(field.name(), field.prerequisite())
    }

    /// Notes what an action does to the packet's headers.
    pub(super) fn change(&mut self, change: impl FnOnce(&mut Layers)) {
        self.layers.as_mut().map(change);
    }
}

fn holds(prerequisite: Prerequisite, layers: &Layers) -> bool {
    // `decap` takes the tags away with the Ethernet header.
    prerequisite.holds(layers)
        && (prerequisite != Prerequisite::Vlan || Prerequisite::Ethernet.holds(layers))
}

/// Refuses a field that no action may write.
#[inline]
pub(super) fn writable(field: Field) -> Checked {
    ensure!(
        field.is_writable(),
        "{field} is read-only",
        "write to another field, such as a register"
    );
    Ok(())
}
