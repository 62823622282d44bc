//! A tunnel bridge that is fed l2population's messages.

use std::sync::Mutex;

use flow_programmer::overlay::{self, Network, OverlayError, Settings};
use flow_programmer::{Tos, TunnelOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use crate::convert::invalid;
use crate::lock;
use crate::programmer::Programmer;
use crate::revisions::Revision;

/// The networks of one host. The lock is taken only without the GIL.
#[pyclass(frozen, module = "flow_sync._native")]
pub struct Overlay(Mutex<overlay::Overlay>);

impl Overlay {
    fn receive<M: DeserializeOwned>(
        &self,
        json: &str,
        take: fn(&mut overlay::Overlay, &M) -> Result<(), OverlayError>,
    ) -> PyResult<()> {
        // By way of a value, so that an error gives no position in a text that the caller never saw.
        let message = serde_json::from_str(json).and_then(serde_json::from_value);
        let message = message.map_err(|it| invalid("not an l2population message", it))?;
        take(&mut lock(&self.0), &message).map_err(refused)
    }
}

#[pymethods]
impl Overlay {
    #[new]
    fn new(
        local_ip: &str,
        patch_port: &str,
        arp_responder: bool,
        vxlan_udp_port: u16,
        df_default: bool,
        csum: Option<bool>,
        tos: Option<&str>,
    ) -> PyResult<Self> {
        let mut tunnels = TunnelOptions::default()
            .vxlan_udp_port(vxlan_udp_port)
            .df_default(df_default);
        if let Some(csum) = csum {
            tunnels = tunnels.csum(csum);
        }
        if let Some(tos) = tos {
            tunnels = tunnels.tos(match tos.parse::<u8>() {
                Ok(byte) if byte % 4 == 0 => Tos::Dscp(byte >> 2),
                _ if tos == "inherit" => Tos::Inherit,
                _ => return Err(invalid("tos", "expected \"inherit\", or 0, 4, 8 ... 252")),
            });
        }
        let settings = Settings::new(local_ip.parse().map_err(|it| invalid("local_ip", it))?)
            .patch_port(patch_port)
            .arp_responder(arp_responder)
            .tunnels(tunnels);
        Ok(Self(Mutex::new(overlay::Overlay::new(settings))))
    }

    fn add_network(
        &self,
        py: Python<'_>,
        network_id: &str,
        network_type: &str,
        segment_id: u32,
        local_vlan: u16,
    ) -> PyResult<()> {
        let kind = (network_type.parse()).map_err(|it| invalid("network_type", it))?;
        let network = Network::new(kind, segment_id, local_vlan).map_err(refused)?;
        py.detach(|| lock(&self.0).add_network(network_id, network))
            .map_err(refused)
    }

    fn remove_network(&self, py: Python<'_>, network_id: &str) {
        py.detach(|| lock(&self.0).remove_network(network_id));
    }

    fn add_fdb_entries(&self, py: Python<'_>, json: &str) -> PyResult<()> {
        py.detach(|| self.receive(json, overlay::Overlay::add_fdb_entries))
    }

    fn remove_fdb_entries(&self, py: Python<'_>, json: &str) -> PyResult<()> {
        py.detach(|| self.receive(json, overlay::Overlay::remove_fdb_entries))
    }

    fn update_fdb_entries(&self, py: Python<'_>, json: &str) -> PyResult<()> {
        py.detach(|| self.receive(json, overlay::Overlay::update_fdb_entries))
    }

    fn submit(&self, py: Python<'_>, programmer: &Programmer) -> PyResult<Revision> {
        py.detach(|| programmer.submit(|bridge| lock(&self.0).submit(bridge)))
    }
}

fn refused(error: OverlayError) -> PyErr {
    PyValueError::new_err(error.to_string())
}
