//! The `[host]` table of an overlay file.

use std::time::Duration;

use jsonc_parser::ast::Value;

use super::Result;
use super::values::{integer, record, text};
use crate::overlay::host::HostSettings;

/// Linux allows no longer name for the bridge's own device.
const MAX_BRIDGE_NAME_LEN: usize = 15;

pub(super) fn host_settings(table: &Value<'_>) -> Result<HostSettings> {
    let keys = ["bridge", "datapath_type", "underlay_mtu", "refill_wait"];
    let [bridge, datapath_type, underlay_mtu, refill_wait] = record(table, keys)?;
    let mut settings = HostSettings::default();
    if let Some(name) = bridge {
        settings.bridge = text(&name.value, bridge_name)?;
    }
    if let Some(name) = datapath_type {
        settings.datapath_type = Some(text(&name.value, datapath_name)?);
    }
    if let Some(bytes) = underlay_mtu {
        settings.underlay_mtu = Some(integer(&bytes.value, |bytes| match bytes {
            576..=65_535 => Ok(bytes as u16),
            _ => Err("expected the MTU of the network between the hosts, from 576 to 65535"),
        })?);
    }
    if let Some(seconds) = refill_wait {
        settings.refill_wait = integer(&seconds.value, |seconds| match seconds {
            1..=86_400 => Ok(Duration::from_secs(seconds as u64)),
            _ => Err("expected a number of seconds, from 1 to 86400"),
        })?;
    }
    Ok(settings)
}

fn bridge_name(name: &str) -> Result<String, String> {
    let is_odd = |c: char| c.is_control() || c.is_whitespace() || "/\\:".contains(c);
    if !(1..=MAX_BRIDGE_NAME_LEN).contains(&name.len()) || name.contains(is_odd) {
        return Err(format!(
            "expected a bridge's name such as \"br-int\", of at most {MAX_BRIDGE_NAME_LEN} bytes \
             and with no space, slash or colon"
        ));
    }
    Ok(name.to_owned())
}

fn datapath_name(name: &str) -> Result<String, &'static str> {
    match name.len() <= 64 && name.chars().all(|c| c.is_ascii_graphic()) {
        true => Ok(name.to_owned()),
        false => Err("expected a datapath such as \"system\" or \"netdev\""),
    }
}
