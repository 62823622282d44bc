//! Internal, system and patch ports as desired state.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ofproto::Port;
use serde::{Deserialize, Serialize};

/// The `external_ids` with which we mark our rows start with this.
const MARK_PREFIX: &str = "flow-sync-";
const DEVICE_NAME_BYTES: usize = 15;
const LAST_VLAN: u16 = 4095;
/// The least that Linux allows on an Ethernet device.
const LEAST_MTU: u16 = 68;

/// A port that the bridge should have.
///
/// The programmer creates it before the flows that name it, repairs it, and deletes it once it is
/// neither desired nor used by a flow. Another program's port of that name is never changed. If
/// it has other settings, this one is held; the flows that name the port are installed all the same.
///
/// ```
/// use flow_programmer::{Contents, PortSpec};
///
/// let port = PortSpec::system("veth-web").tag(5).mtu(1450).external_id("iface-id", "web");
/// let contents = Contents::default().with_ports([port]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct PortSpec(pub(crate) PortSettings);

/// A state folder keeps this as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PortSettings {
    pub(crate) name: Arc<str>,
    /// The `type` column.
    pub(crate) kind: String,
    pub(crate) peer: Option<String>,
    pub(crate) tag: Option<u16>,
    pub(crate) mtu: Option<u16>,
    pub(crate) external_ids: BTreeMap<String, String>,
}

impl PortSpec {
    /// A network device that the switch makes on this host.
    pub fn internal(name: impl AsRef<str>) -> Self {
        Self::new(name.as_ref(), "internal", None)
    }

    /// A network device that something else makes, such as one end of a veth pair. It is held
    /// until the device exists.
    pub fn system(name: impl AsRef<str>) -> Self {
        Self::new(name.as_ref(), "system", None)
    }

    /// One end of a link to another bridge, whose programmer desires the `peer`.
    pub fn patch(name: impl AsRef<str>, peer: impl Into<String>) -> Self {
        Self::new(name.as_ref(), "patch", Some(peer.into()))
    }

    fn new(name: &str, kind: &str, peer: Option<String>) -> Self {
        Self(PortSettings {
            name: name.into(),
            kind: kind.to_owned(),
            peer,
            tag: None,
            mtu: None,
            external_ids: BTreeMap::new(),
        })
    }

    /// Makes it an access port of this VLAN, for the `NORMAL` action.
    pub fn tag(mut self, vlan: u16) -> Self {
        self.0.tag = Some(vlan);
        self
    }

    /// Sets the MTU to request for its device.
    pub fn mtu(mut self, bytes: u16) -> Self {
        self.0.mtu = Some(bytes);
        self
    }

    /// Sets a key in its interface's `external_ids`. Keys that other programs set there stay.
    pub fn external_id(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.external_ids.insert(key.into(), value.into());
        self
    }

    /// The port, for use in flows.
    pub fn port(&self) -> Port {
        Port::named(self.0.name.clone())
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    /// Why the database or the switch would refuse it, and what to do about that.
    pub(crate) fn fault(&self) -> Option<String> {
        let PortSettings {
            name,
            peer,
            tag,
            mtu,
            external_ids,
            ..
        } = &self.0;
        let is_bad_name = |name: &str| name.is_empty() || name.contains(['/', '\0']);
        let mut texts = external_ids.iter().flat_map(|(key, value)| [key, value]);
        let problem = if is_bad_name(name) {
            "a port's name cannot be empty, or hold a slash or a NUL".to_owned()
        } else if peer.as_deref().is_some_and(is_bad_name) {
            "its peer's name cannot be empty, or hold a slash or a NUL".to_owned()
        } else if self.0.kind == "internal" && name.len() > DEVICE_NAME_BYTES {
            format!("Linux allows a device's name {DEVICE_NAME_BYTES} bytes; shorten it")
        } else if tag.is_some_and(|it| it > LAST_VLAN) {
            format!("use a tag from 0 to {LAST_VLAN}")
        } else if mtu.is_some_and(|it| it < LEAST_MTU) {
            format!("use an MTU of at least {LEAST_MTU}")
        } else if texts.any(|it| it.contains('\0')) {
            "an external id cannot hold a NUL".to_owned()
        } else if external_ids.keys().any(|it| it.starts_with(MARK_PREFIX)) {
            format!("keys that start with {MARK_PREFIX:?} are reserved; choose another")
        } else {
            return None;
        };
        Some(format!("port {name:?}: {problem}"))
    }
}

impl fmt::Display for PortSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let it = &self.0;
        write!(f, "port {} type={}", it.name.escape_debug(), it.kind)?;
        if let Some(peer) = &it.peer {
            write!(f, " peer={}", peer.escape_debug())?;
        }
        if let Some(tag) = it.tag {
            write!(f, " tag={tag}")?;
        }
        if let Some(mtu) = it.mtu {
            write!(f, " mtu_request={mtu}")?;
        }
        for (key, value) in &it.external_ids {
            write!(f, " external_ids:{}={value:?}", key.escape_debug())?;
        }
        Ok(())
    }
}
