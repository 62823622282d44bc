//! What one scope holds.

use ofproto::{Cookie, Flow, Group, Meter, Ruleset, TlvMapping};
use smallvec::SmallVec;

use super::{BridgeSpec, PortSpec, Resource, Tunnel};

/// The contents of a scope: flows, and the groups, meters, TLV mappings, ports and bridge they need.
///
/// It converts from a [`Ruleset`], and from a vector or an array of flows.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// One takes no allocation, because an agent may have a scope for every flow.
    pub(crate) flows: SmallVec<[Flow; 1]>,
    /// Boxed, for the same reason.
    pub(crate) extras: Option<Box<Extras>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    pub(crate) resources: Vec<Resource>,
    pub(crate) tunnels: Vec<Tunnel>,
    pub(crate) ports: Vec<PortSpec>,
    pub(crate) bridge: Option<BridgeSpec>,
    /// A cookie whose every flow is ours while this scope exists.
    pub(crate) owned_cookie: Option<Cookie>,
    /// Whether strays may be flows that belong here, and that its source does not know of for now.
    pub(crate) is_unsure: bool,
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

    /// Adds internal, system and patch ports. That needs a programmer with an [`owner`](crate::Builder::owner).
    pub fn with_ports(mut self, ports: impl IntoIterator<Item = PortSpec>) -> Self {
        for port in ports {
            self.extras_mut().ports.push(port);
        }
        self
    }

    /// Adds the bridge itself. That needs an owner too, and a programmer that was given the bridge's name.
    pub fn with_bridge(mut self, bridge: BridgeSpec) -> Self {
        self.extras_mut().bridge = Some(bridge);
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

    /// The groups.
    #[doc(hidden)]
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.resources().iter().filter_map(Resource::as_group)
    }

    /// The meters.
    #[doc(hidden)]
    pub fn meters(&self) -> impl Iterator<Item = &Meter> {
        self.resources().iter().filter_map(|it| match it {
            Resource::Meter(meter) => Some(meter),
            _ => None,
        })
    }

    /// The TLV mappings.
    #[doc(hidden)]
    pub fn tlv_mappings(&self) -> impl Iterator<Item = &TlvMapping> {
        self.resources().iter().filter_map(Resource::as_tlv_mapping)
    }

    /// Whether it holds nothing at all.
    pub fn is_empty(&self) -> bool {
        self.flows.is_empty() && self.extras.is_none()
    }

    pub(crate) fn resources(&self) -> &[Resource] {
        self.extras.as_ref().map_or(&[], |extras| &extras.resources)
    }

    pub(crate) fn ports(&self) -> &[PortSpec] {
        self.extras.as_ref().map_or(&[], |extras| &extras.ports)
    }

    pub(crate) fn bridge(&self) -> Option<&BridgeSpec> {
        self.extras.as_ref()?.bridge.as_ref()
    }

    pub(crate) fn owned_cookie(&self) -> Option<Cookie> {
        self.extras.as_ref()?.owned_cookie
    }

    /// Adds all that `other` holds, but for its owned cookie.
    pub(crate) fn append(&mut self, other: Self) {
        self.flows.extend(other.flows);
        if let Some(extras) = other.extras {
            self.extras_mut().resources.extend(extras.resources);
            self.extras_mut().tunnels.extend(extras.tunnels);
            self.extras_mut().ports.extend(extras.ports);
            self.extras_mut().bridge = extras.bridge.or(self.bridge().cloned());
        }
    }

    pub(crate) fn is_unsure(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.is_unsure)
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
            flows: flows.into(),
            extras: None,
        }
    }
}

impl<const N: usize> From<[Flow; N]> for Contents {
    fn from(flows: [Flow; N]) -> Self {
        Self::from_iter(flows)
    }
}

impl FromIterator<Flow> for Contents {
    fn from_iter<I: IntoIterator<Item = Flow>>(flows: I) -> Self {
        Self::default().with_flows(flows)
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
