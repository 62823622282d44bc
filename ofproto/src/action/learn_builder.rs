//! Building a `learn` action that owns its parts.

use super::{Action, FinTimeout, Learn, LearnSpec, Value};
use crate::Cookie;
use crate::field::{FieldValue, Subfield, TypedField};

/// Builds a [`Learn`], for [`FlowBuilder::learn`](crate::FlowBuilder::learn). A reference to it
/// converts to an [`Action`].
///
/// The methods describe the flow that is learned. A `target` is a field of that flow and always
/// comes first; a `source` is read from the packet that causes the learning. As in text, match a
/// prerequisite before the fields that need it.
///
/// ```
/// use ofproto::field::{ETH_DST, ETH_SRC, IN_PORT};
/// use ofproto::{Flow, action::LearnBuilder};
///
/// let station = LearnBuilder::table(20).match_from(ETH_DST, ETH_SRC).output(IN_PORT);
/// let flow = Flow::table(0).learn(station).build()?;
/// assert_eq!(flow, "actions=learn(table=20,eth_dst=eth_src,output:in_port)".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LearnBuilder {
    /// The action without its specs.
    head: Learn<'static>,
    specs: Vec<LearnSpec<'static>>,
}

impl LearnBuilder {
    /// Starts a `learn` that adds flows to this table.
    pub fn table(table: u8) -> Self {
        Self {
            head: Learn::new(table, &[]),
            specs: Vec::new(),
        }
    }

    /// Sets the priority, which is otherwise 32768.
    pub fn priority(mut self, priority: u16) -> Self {
        self.head = self.head.with_priority(priority);
        self
    }

    /// Sets the cookie.
    pub fn cookie(mut self, cookie: Cookie) -> Self {
        self.head = self.head.with_cookie(cookie);
        self
    }

    /// Makes the flow expire after this many seconds without a packet.
    pub fn idle_timeout(mut self, seconds: u16) -> Self {
        self.head = self.head.with_idle_timeout(seconds);
        self
    }

    /// Makes the flow expire this many seconds after it was last learned.
    pub fn hard_timeout(mut self, seconds: u16) -> Self {
        self.head = self.head.with_hard_timeout(seconds);
        self
    }

    /// Sets the idle timeout that the flow gets at the end of a TCP connection.
    pub fn fin_idle_timeout(mut self, seconds: u16) -> Self {
        let hard = self.head.fin_timeout().hard();
        self.head = self.head.with_fin_timeout(FinTimeout::new(seconds, hard));
        self
    }

    /// Sets the hard timeout that the flow gets at the end of a TCP connection.
    pub fn fin_hard_timeout(mut self, seconds: u16) -> Self {
        let idle = self.head.fin_timeout().idle();
        self.head = self.head.with_fin_timeout(FinTimeout::new(idle, seconds));
        self
    }

    /// Makes the switch report the flow's removal.
    pub fn send_flow_removed(mut self) -> Self {
        self.head = self.head.with_send_flow_removed(true);
        self
    }

    /// Deletes the flow along with the last flow that learns into its table with its cookie.
    pub fn delete_learned(mut self) -> Self {
        self.head = self.head.with_delete_learned(true);
        self
    }

    /// Learns nothing new while the table holds this many flows with the cookie.
    pub fn limit(mut self, flows: u32) -> Self {
        self.head = self.head.with_limit(flows);
        self
    }

    /// Sets this bit of the packet to whether the flow was learned, as `result_dst` does.
    pub fn result(mut self, bit: impl Into<Subfield>) -> Self {
        self.head = self.head.with_result(bit.into());
        self
    }

    /// Matches these bits on the value that they have in this packet.
    pub fn match_same(self, bits: impl Into<Subfield>) -> Self {
        let bits = bits.into();
        self.match_from(bits, bits)
    }

    /// Matches `target` on the value that `source` has in this packet.
    pub fn match_from(self, target: impl Into<Subfield>, source: impl Into<Subfield>) -> Self {
        self.spec(LearnSpec::MatchField(target.into(), source.into()))
    }

    /// Matches a field on a constant.
    pub fn matching<T: FieldValue>(self, target: TypedField<T>, value: T) -> Self {
        self.spec(LearnSpec::matching(target, value))
    }

    /// Matches some bits of a field on a constant.
    pub fn matching_bits(self, target: Subfield, value: u128) -> Self {
        self.spec(LearnSpec::MatchValue(target, value.into()))
    }

    /// Loads `target` with the value that `source` has in this packet.
    pub fn load_from(self, target: impl Into<Subfield>, source: impl Into<Subfield>) -> Self {
        self.spec(LearnSpec::LoadField(target.into(), source.into()))
    }

    /// Loads some bits of a field with a constant.
    pub fn load(self, target: impl Into<Subfield>, value: u64) -> Self {
        self.spec(LearnSpec::LoadValue(
            target.into(),
            u128::from(value).into(),
        ))
    }

    /// Loads a whole field with a constant of the field's type.
    pub fn set<T: FieldValue>(self, target: TypedField<T>, value: T) -> Self {
        self.spec(LearnSpec::LoadValue(
            target.into(),
            Value::of(target, value),
        ))
    }

    /// Outputs to the port whose number `source` holds in this packet.
    pub fn output(self, source: impl Into<Subfield>) -> Self {
        self.spec(LearnSpec::Output(source.into()))
    }

    fn spec(mut self, spec: LearnSpec<'static>) -> Self {
        self.specs.push(spec);
        self
    }
}

impl<'a> From<&'a LearnBuilder> for Action<'a> {
    fn from(learn: &'a LearnBuilder) -> Self {
        let head: Learn<'a> = learn.head.clone();
        head.with_specs(&learn.specs).into()
    }
}
