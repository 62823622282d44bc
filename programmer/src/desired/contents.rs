//! What one scope holds.

use ofproto::{Cookie, Flow, Group, Meter, Ruleset, TlvMapping};

use crate::resource::Resource;
use crate::tunnel::Tunnel;

/// The contents of a scope: flows, and the groups, meters, TLV mappings and tunnels they need.
///
/// It converts from a [`Ruleset`], and from a vector or an array of flows.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub(crate) flows: Vec<Flow>,
    /// Boxed, because an agent may have a scope for every flow.
    pub(crate) extras: Option<Box<Extras>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    pub(crate) resources: Vec<Resource>,
    pub(crate) tunnels: Vec<Tunnel>,
    /// A cookie whose every flow is ours while this scope exists.
    pub(crate) owned_cookie: Option<Cookie>,
}

impl Contents {
    /// Adds flows.
    pub fn with_flows(mut self, flows: impl IntoIterator<Item = Flow>) -> Self {
        self.flows.extend(flows);
        self
    }

    /// Adds groups.
    pub fn with_groups(self, groups: impl IntoIterator<Item = Group>) -> Self {
        self.with_resources(groups.into_iter().map(Resource::Group))
    }

    /// Adds meters.
    pub fn with_meters(self, meters: impl IntoIterator<Item = Meter>) -> Self {
        self.with_resources(meters.into_iter().map(Resource::Meter))
    }

    /// Adds mappings from Geneve options to `tun_metadata` fields.
    pub fn with_tlv_mappings(self, mappings: impl IntoIterator<Item = TlvMapping>) -> Self {
        self.with_resources(mappings.into_iter().map(Resource::TlvMapping))
    }

    /// Adds tunnel ports.
    pub fn with_tunnels(mut self, tunnels: impl IntoIterator<Item = Tunnel>) -> Self {
        tunnels
            .into_iter()
            .for_each(|tunnel| self.extras_mut().tunnels.push(tunnel));
        self
    }

    /// The tunnel ports.
    pub fn tunnels(&self) -> &[Tunnel] {
        self.extras.as_ref().map_or(&[], |extras| &extras.tunnels)
    }

    /// The flows.
    pub fn flows(&self) -> &[Flow] {
        &self.flows
    }

    /// Whether it holds nothing at all.
    pub fn is_empty(&self) -> bool {
        self.flows.is_empty() && self.extras.is_none()
    }

    pub(crate) fn resources(&self) -> &[Resource] {
        self.extras.as_ref().map_or(&[], |extras| &extras.resources)
    }

    pub(crate) fn owned_cookie(&self) -> Option<Cookie> {
        self.extras.as_ref()?.owned_cookie
    }

    pub(crate) fn with_resources(mut self, resources: impl IntoIterator<Item = Resource>) -> Self {
        resources
            .into_iter()
            .for_each(|resource| self.extras_mut().resources.push(resource));
        self
    }

    pub(crate) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}

impl From<Vec<Flow>> for Contents {
    fn from(flows: Vec<Flow>) -> Self {
        Self {
            flows,
            extras: None,
        }
    }
}

impl<const N: usize> From<[Flow; N]> for Contents {
    fn from(flows: [Flow; N]) -> Self {
        Vec::from(flows).into()
    }
}

impl FromIterator<Flow> for Contents {
    fn from_iter<I: IntoIterator<Item = Flow>>(flows: I) -> Self {
        Vec::from_iter(flows).into()
    }
}

impl From<Ruleset> for Contents {
    fn from(rules: Ruleset) -> Self {
        let (flows, groups, meters, tlv_mappings) = rules.into_parts();
        Self::from(flows)
            .with_groups(groups)
            .with_meters(meters)
            .with_tlv_mappings(tlv_mappings)
    }
}
