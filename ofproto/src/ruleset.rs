//! The contents of a flow file.

use crate::{Flow, Group, Meter, TlvMapping};

/// Flows, with the groups, meters and TLV mappings that go with them.
/// [`FileParser`](crate::text::FileParser) describes the text that it is read from.
///
/// ```
/// let ruleset: ofproto::Ruleset = "
///     group_id=1,type=all,bucket=output:1,bucket=output:2
///     priority=10,arp,actions=group:1  # flood
/// ".parse()?;
/// assert_eq!((ruleset.flows().len(), ruleset.groups().len()), (1, 1));
/// # Ok::<(), ofproto::ParseError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ruleset {
    pub(crate) flows: Vec<Flow>,
    pub(crate) groups: Vec<Group>,
    pub(crate) meters: Vec<Meter>,
    pub(crate) tlv_mappings: Vec<TlvMapping>,
}

impl Ruleset {
    /// The flows, in the order of their lines. Of two with the same table, priority and match,
    /// the later one counts.
    pub fn flows(&self) -> &[Flow] {
        &self.flows
    }

    /// The groups, by id.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The meters, by id.
    pub fn meters(&self) -> &[Meter] {
        &self.meters
    }

    /// The TLV mappings, by field number.
    pub fn tlv_mappings(&self) -> &[TlvMapping] {
        &self.tlv_mappings
    }

    /// Gives up the four lists.
    pub fn into_parts(self) -> (Vec<Flow>, Vec<Group>, Vec<Meter>, Vec<TlvMapping>) {
        (self.flows, self.groups, self.meters, self.tlv_mappings)
    }
}
