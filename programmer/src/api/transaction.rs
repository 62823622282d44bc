//! A change to the desired state.

use std::fmt::Display;

use super::{Programmer, Revision};
use crate::bridge::{Batch, render};
use crate::model::{Contents, Error, part_name, whole_of};

/// Changes to named scopes, which reach the switch together in one bundle.
#[derive(Debug)]
#[must_use = "a transaction does nothing until it is submitted"]
pub struct Transaction<'a> {
    programmer: &'a Programmer,
    batch: Batch,
    has_parts: bool,
}

impl<'a> Transaction<'a> {
    pub(super) fn new(programmer: &'a Programmer) -> Self {
        let batch = Batch::default();
        Self {
            programmer,
            batch,
            has_parts: false,
        }
    }

    /// Makes `contents` all that the scope holds.
    ///
    /// Scopes may hold equal flows, which stay until the last of them lets go. Conjunctions on
    /// one match merge. Any other two flows with one table, priority and match are an
    /// [`Error::Collision`], except within one parsed text, where the later line wins.
    pub fn replace(&mut self, scope: impl AsRef<str>, contents: impl Into<Contents>) -> &mut Self {
        let (scope, scopes) = (scope.as_ref(), &mut self.batch.scopes);
        if self.has_parts {
            let parts = scopes.range(part_name(scope, "")..).map(|it| it.0.clone());
            for part in Vec::from_iter(parts.take_while(|it| whole_of(it) == scope)) {
                scopes.remove(&part);
            }
        }
        scopes.insert(scope.into(), contents.into());
        self
    }

    /// Changes one part of a scope, and leaves the others as they are.
    pub(crate) fn replace_part(&mut self, scope: &str, part: impl Display, contents: Contents) {
        self.has_parts = true;
        self.batch.scopes.insert(part_name(scope, part), contents);
    }

    /// Empties the scope.
    pub fn remove(&mut self, scope: impl AsRef<str>) -> &mut Self {
        self.replace(scope, Contents::default())
    }

    /// Empties every scope whose name starts with `prefix`, but for those that this transaction
    /// replaces afterwards.
    pub fn remove_prefix(&mut self, prefix: impl AsRef<str>) -> &mut Self {
        let prefix = prefix.as_ref();
        (self.batch.scopes).retain(|scope, _| !scope.starts_with(prefix));
        self.batch.removed_prefixes.push(prefix.into());
        self
    }

    /// If the switch refuses one scope's change, takes back the whole transaction. By default only
    /// that scope keeps what it had, and the others go on.
    pub fn all_or_nothing(&mut self) -> &mut Self {
        self.batch.all_or_nothing = true;
        self
    }

    /// Keeps the changes whatever happens. Flows that collide or that the switch refuses are held
    /// and tried again, and deletions over a limit are spared.
    pub fn hold_refused(&mut self) -> &mut Self {
        self.batch.hold_refused = true;
        self
    }

    /// With [`hold_refused`](Self::hold_refused): a change that breaks a deletion limit is still
    /// taken back whole.
    pub fn within_limits(&mut self) -> &mut Self {
        self.batch.within_limits = true;
        self
    }

    /// Says that these scopes hold only part of what they will. Until each is replaced again, no
    /// flow or port is deleted merely for being owned and not desired.
    pub fn incomplete(&mut self) -> &mut Self {
        self.batch.incomplete = true;
        self
    }

    /// The transaction's scopes as the text of a flow file, in a fixed order. Flows have their
    /// cookies, and conjunctions are merged. It needs no switch and no running driver.
    ///
    /// ```
    /// use flow_programmer::Programmer;
    /// use flow_programmer::ofproto::{Cookie, parse_flows};
    ///
    /// let (bridge, _driver) = Programmer::builder("br0").owner(Cookie::new(7)).build()?;
    /// let mut tx = bridge.transaction();
    /// tx.replace("vm-1", parse_flows("in_port=tap1,actions=drop")?);
    /// assert_eq!(tx.render()?, "cookie=0x7, in_port=tap1 actions=drop\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// What [`submit`](Self::submit) would refuse, or an [`Error::Collision`] among these scopes.
    pub fn render(&self) -> Result<String, Error> {
        render(self.programmer.prepare(self.batch.clone())?)
    }

    /// Hands the changes to the driver, whether or not the switch is there.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] for what no switch could take, or a group or a meter outside the owned
    /// range. Also [`Error::ForeignCookie`], [`Error::Guarding`], [`Error::QueueFull`] or
    /// [`Error::Stopped`]. Nothing has changed.
    pub fn submit(self) -> Result<Revision, Error> {
        self.programmer.submit(self.batch)
    }
}
