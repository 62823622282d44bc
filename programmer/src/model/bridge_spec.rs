//! The bridge itself as desired state.

use std::fmt;

use ofproto::Version;
use serde::{Deserialize, Serialize};

/// What a bridge does while it has neither flows nor a controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailMode {
    /// It drops every packet.
    #[default]
    Secure,
    /// It acts as a learning switch.
    Standalone,
}

/// Says that the programmer's bridge should exist, and how to create it if it does not.
///
/// A bridge that exists keeps its settings, whoever made it, as a change of them can flush its
/// flows. One that the programmer made is deleted once no scope is left and nothing else is on it.
/// That needs [`Builder::allow_empty`](crate::Builder::allow_empty).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct BridgeSpec(pub(crate) BridgeSettings);

/// A state folder keeps this as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BridgeSettings {
    is_standalone: bool,
    /// Such as `OpenFlow13`. Empty means the switch's default.
    pub(crate) protocols: Vec<String>,
    pub(crate) datapath_type: String,
}

impl BridgeSpec {
    /// A bridge in secure fail mode, with the switch's defaults for all else.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets its fail mode.
    pub fn fail_mode(mut self, mode: FailMode) -> Self {
        self.0.is_standalone = mode == FailMode::Standalone;
        self
    }

    /// Allows only these versions of OpenFlow. One from 1.3 on is needed.
    pub fn protocols(mut self, versions: impl IntoIterator<Item = Version>) -> Self {
        self.0.protocols = versions.into_iter().map(|it| it.to_string()).collect();
        self.0.protocols.sort();
        self.0.protocols.dedup();
        self
    }

    /// Sets its datapath, such as `netdev` for the one in userspace.
    pub fn datapath_type(mut self, name: impl Into<String>) -> Self {
        self.0.datapath_type = name.into();
        self
    }

    pub(crate) fn fail_mode_name(&self) -> &'static str {
        match self.0.is_standalone {
            true => "standalone",
            false => "secure",
        }
    }

    /// Why such a bridge would be of no use, and what to do about that.
    pub(crate) fn fault(&self) -> Option<String> {
        if self.0.protocols == [Version::V1_0.to_string()] {
            Some("the bridge's protocols must include OpenFlow13, OpenFlow14 or OpenFlow15".into())
        } else if self.0.datapath_type.contains('\0') {
            Some("the bridge's datapath type cannot hold a NUL".into())
        } else {
            None
        }
    }
}

impl fmt::Display for BridgeSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bridge fail_mode={}", self.fail_mode_name())?;
        if !self.0.protocols.is_empty() {
            write!(f, " protocols={}", self.0.protocols.join(","))?;
        }
        if !self.0.datapath_type.is_empty() {
            write!(f, " datapath_type={}", self.0.datapath_type.escape_debug())?;
        }
        Ok(())
    }
}
