//! The `Open_vSwitch` database, with no sockets and no clock: its bridges and ports, and the
//! transactions that change them. Nothing here needs an OpenFlow connection.

pub(crate) mod bridge_rows;
mod inventory;
mod near_names;
mod port_map;
mod port_numbers;
mod port_plan;
mod port_planner;
pub(crate) mod port_rows;
mod reader;
mod shown_labels;
mod size;
mod table_names;
mod tunnel_planner;
mod writer;

pub(crate) use inventory::{BridgeRecord, Interface, Inventory};
pub use inventory::{HOLD_MARK, NETWORKS_KEY};
pub use near_names::suggest as suggest_name;
pub(crate) use port_map::{OPENFLOW_NAME_BYTES, PortMap, vacant_number};
pub(crate) use port_numbers::{Numbering, PortNumbers};
pub(crate) use port_plan::{NOT_CREATED, PortPlan};
pub(crate) use port_planner::PortPlanner;
pub(crate) use port_rows::text as port_text;
pub(crate) use reader::{InventoryReader, monitor};
pub(crate) use shown_labels::ShownLabel;
pub(crate) use table_names::TableNames;
pub(crate) use tunnel_planner::{TunnelPlanner, tunnel_of};
pub(crate) use writer::{Difference, Writer};
