//! Building a flow from typed parts.

use std::fmt;

use super::{Flow, FlowFlags, FlowView};
use crate::Cookie;
use crate::action::InstructionsBuilder;
use crate::field::{Field, FieldValue, Subfield, TypedField, to_number};
use crate::matching::{CANNOT_BE_MASKED, Draft, OUT_OF_RANGE, Spelling};

/// Why something that was being built is not valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    message: String,
    help: Option<String>,
}

impl BuildError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            message,
            help: None,
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    fn about(field: Field, problem: &str, fix: impl Into<String>) -> Self {
        Self::new(format!("`{field}` {problem}")).with_help(fix)
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The fix.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for BuildError {}

/// Builds a [`Flow`]. Fields may come in any order; [`FlowBuilder::build`] reports the first fault.
///
/// ```
/// use ofproto::Flow;
/// use ofproto::field::{ETH_TYPE, IP_DST};
///
/// let subnet = Flow::table(1).matching_masked(IP_DST, [10, 0, 0, 0].into(), [255, 0, 0, 0].into());
/// assert_eq!(subnet.clone().build().unwrap_err().help(), Some("add `ip` to the match"));
///
/// let flow = subnet.matching(ETH_TYPE, 0x0800).build()?;
/// assert_eq!(flow.to_string(), "table=1, ip,nw_dst=10.0.0.0/8 actions=drop");
/// # Ok::<(), ofproto::BuildError>(())
/// ```
///
/// A value of the wrong type does not compile:
///
/// ```compile_fail,E0308
/// ofproto::Flow::table(0).matching(ofproto::field::ETH_DST, 5_u32);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FlowBuilder(pub(super) Box<Parts>);

/// Boxed, because each of the builder's methods moves it.
#[derive(Clone, Debug, Default)]
pub(super) struct Parts {
    head: FlowView<'static>,
    matching: Draft,
    pub(super) instructions: InstructionsBuilder,
    error: Option<BuildError>,
}

impl FlowBuilder {
    pub(super) fn new(table: u8) -> Self {
        let mut parts = Box::<Parts>::default();
        parts.head.table = table;
        Self(parts)
    }

    /// Sets the priority, which is otherwise 32768.
    pub fn priority(mut self, priority: u16) -> Self {
        self.0.head.priority = priority;
        self
    }

    /// Sets the cookie.
    pub fn cookie(mut self, cookie: Cookie) -> Self {
        self.0.head.cookie = cookie;
        self
    }

    /// Makes the flow expire after this many seconds without a packet.
    pub fn idle_timeout(mut self, seconds: u16) -> Self {
        self.0.head.idle_timeout = seconds;
        self
    }

    /// Makes the flow expire this many seconds after it is added.
    pub fn hard_timeout(mut self, seconds: u16) -> Self {
        self.0.head.hard_timeout = seconds;
        self
    }

    /// Sets the flags.
    pub fn flags(mut self, flags: FlowFlags) -> Self {
        self.0.head.flags = flags;
        self
    }

    /// Matches a field exactly, in place of any earlier value.
    ///
    /// For VLAN 5, match `DL_VLAN` against 5. `VLAN_VID` is the field on the wire, where it is
    /// 0x1005.
    pub fn matching<T: FieldValue>(mut self, field: TypedField<T>, value: T) -> Self {
        let outcome = self.add(field.field(), &value, None);
        self.note(outcome)
    }

    /// Matches the bits of a field that are set in `mask`.
    pub fn matching_masked<T: FieldValue>(
        mut self,
        field: TypedField<T>,
        value: T,
        mask: T,
    ) -> Self {
        let outcome = self.add(field.field(), &value, Some(&mask));
        self.note(outcome)
    }

    /// Matches some bits of a field, and keeps what is matched of the others.
    pub fn matching_bits(mut self, bits: Subfield, value: u128) -> Self {
        let outcome = self.0.matching.try_set_bits(bits, &value.to_be_bytes());
        self.note(outcome.map_err(|(problem, fix)| BuildError::about(bits.field(), problem, fix)))
    }

    fn note(mut self, outcome: Result<(), BuildError>) -> Self {
        if let Err(error) = outcome {
            self.0.error.get_or_insert(error);
        }
        self
    }

    fn add<T: FieldValue>(
        &mut self,
        field: Field,
        value: &T,
        mask: Option<&T>,
    ) -> Result<(), BuildError> {
        let out_of_range = |fix: String| BuildError::about(field, OUT_OF_RANGE, fix);
        if mask.is_some() && !field.is_maskable() {
            return Err(BuildError::about(field, CANNOT_BE_MASKED, "use `matching`"));
        }
        if let Some(name) = value.port_name() {
            self.0.matching.set_port_name(field, name.clone());
            return Ok(());
        }
        if !value.is_representable() {
            return Err(out_of_range(crate::port::PORT_RANGE_HELP.into()));
        }
        let (value, mask) = (value.to_bytes(field), mask.map(|mask| mask.to_bytes(field)));
        if field.is_variable_length() {
            if value.len().max(mask.as_ref().map_or(0, |mask| mask.len())) > field.bytes() {
                return Err(out_of_range(format!("it holds {} bytes", field.bytes())));
            }
            self.0.matching.set_option(field, &value, mask.as_deref());
        } else {
            let mask = mask.map_or(field.exact_mask(), |mask| to_number(&mask));
            let value = to_number(&value) & mask;
            field.check_value(value).map_err(out_of_range)?;
            self.0.matching.set(field, value, mask);
        }
        Ok(())
    }

    /// Makes the flow.
    ///
    /// # Errors
    ///
    /// The first thing that the switch would refuse: a value out of range, a missing prerequisite,
    /// an action out of place, or a flow too large for a bundle.
    pub fn build(mut self) -> Result<Flow, BuildError> {
        if let Some(error) = self.0.error {
            return Err(error);
        }
        let mut ports = Vec::new();
        let matching = self.0.matching.finish(Spelling::Strict, &mut ports);
        let matching = matching.map_err(|no| BuildError::about(no.field, no.problem, no.fix))?;
        let head = FlowView {
            matching: matching.view(),
            ..self.0.head
        };
        let flow = Flow::assemble(&head, ports, |out, ports| {
            self.0
                .instructions
                .finish(head.table, head.matching.layers(), out, ports)
        });
        let flow = flow.map_err(|refusal| BuildError {
            message: refusal.message().into(),
            help: refusal.help().map(Into::into),
        })?;
        flow.check().map(|()| flow)
    }
}
