//! A packet-in, whose parts become Python objects only when they are read.

use flow_programmer::ofproto::message::PacketInReason;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt};

/// A packet that a flow sent to the controller.
#[pyclass(frozen, module = "flow_sync")]
pub struct PacketIn(pub flow_programmer::PacketIn);

#[pymethods]
impl PacketIn {
    /// The packet, from its Ethernet header on.
    #[getter]
    fn packet(&self) -> &[u8] {
        self.0.packet()
    }

    /// The number of the port that it came from.
    #[getter]
    fn in_port(&self) -> u32 {
        self.0.in_port().number().get()
    }

    /// That port's name, unless the port is a reserved one or too new to be known.
    #[getter]
    fn in_port_name(&self) -> Option<&str> {
        self.0.in_port().name()
    }

    /// Why it was sent: "action", "no_match", "invalid_ttl" or "other".
    #[getter]
    fn reason(&self) -> &'static str {
        match self.0.reason() {
            PacketInReason::Action => "action",
            PacketInReason::NoMatch => "no_match",
            PacketInReason::InvalidTtl => "invalid_ttl",
            _ => "other",
        }
    }

    /// The table that sent it.
    #[getter]
    fn table(&self) -> u8 {
        self.0.table()
    }

    /// The cookie of the flow that sent it, or all ones if no flow did.
    #[getter]
    fn cookie(&self) -> u64 {
        self.0.cookie().get()
    }

    /// The fields that are not in the packet, such as "reg0" and "tun_id", unless they are zero.
    #[getter]
    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (fields, int) = (PyDict::new(py), py.get_type::<PyInt>());
        for it in self.0.metadata() {
            if let Some(field) = it.field() {
                let value =
                    int.call_method1("from_bytes", (PyBytes::new(py, it.value()), "big"))?;
                fields.set_item(field.name(), value)?;
            }
        }
        Ok(fields)
    }

    /// The data of `controller(userdata=...)`.
    #[getter]
    fn userdata(&self) -> &[u8] {
        self.0.userdata()
    }

    /// Whether `controller(pause)` sent it, so that it can be resumed.
    #[getter]
    fn paused(&self) -> bool {
        self.0.is_paused()
    }

    fn __repr__(&self) -> String {
        let (size, port, table) = (self.packet().len(), self.0.in_port(), self.table());
        format!("<PacketIn of {size} bytes from port {port}, table {table}>")
    }
}
