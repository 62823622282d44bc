//! An overlay that sets up its own host: the bridges, the ports' networks, and their rows in the
//! fleet's database. This serves the command, and is no part of the stable interface.

mod driver;
mod edits;
mod flows;
mod members;
mod record;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ofproto::Cookie;
use ovsdb_proto::Uuid;
use tokio::sync::watch;

use super::fleet::DEFAULT_WAIT;
pub use super::fleet::{Offer, Published, Publisher};
use super::{Network, Overlay, Settings};
use crate::io::database::VswitchState;
pub use crate::vswitch::NETWORKS_KEY;
use crate::vswitch::tunnel_of;
use crate::{Error, Programmer, Remote, State, SwitchDatabase, TunnelType};
use driver::{Driver, Progress};
pub use members::NETWORK_KEY;
pub use record::Record;

/// The kind of problem for bridges, tags or flows that are not as the file says.
pub const HOST_SETUP: &str = "host_setup";
/// The kind for a fleet's database that lacks what the host has to tell it.
pub const NOT_PUBLISHED: &str = "not_published";
/// The kind for one port's wrong settings. The other ports go on.
pub const BAD_PORT: &str = "bad_port";

/// The `[host]` table of an overlay file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostSettings {
    pub(super) bridge: String,
    pub(super) datapath_type: Option<String>,
    pub(super) underlay_mtu: Option<u16>,
    pub(super) refill_wait: Duration,
    /// The networks whose VLANs are ours to choose.
    pub(super) chosen_vlans: BTreeSet<String>,
}

impl Default for HostSettings {
    fn default() -> Self {
        Self {
            bridge: "br-int".to_owned(),
            datapath_type: None,
            underlay_mtu: None,
            refill_wait: DEFAULT_WAIT,
            chosen_vlans: BTreeSet::new(),
        }
    }
}

impl HostSettings {
    /// The integration bridge.
    pub fn bridge(&self) -> &str {
        &self.bridge
    }
}

/// Puts a server first that depends on the host, so that a fleet spreads itself over them all.
pub fn spread(servers: &mut [Remote], host: IpAddr) {
    let number = match host {
        IpAddr::V4(host) => host.to_bits().into(),
        IpAddr::V6(host) => host.to_bits(),
    };
    servers.rotate_left(
        number
            .checked_rem(servers.len() as u128)
            .unwrap_or_default() as usize,
    );
}

/// What one version of the file asks of the host, with every VLAN chosen.
#[derive(Debug, PartialEq)]
pub struct Layout {
    host: HostSettings,
    overlay: Settings,
    networks: BTreeMap<String, Network>,
    servers: Vec<Remote>,
}

impl Layout {
    /// The integration bridge.
    pub fn bridge(&self) -> &str {
        &self.host.bridge
    }
}

/// What the driver is to do.
#[derive(Clone, Debug)]
struct Order {
    /// Each order has the next number.
    serial: u64,
    layout: Arc<Layout>,
    /// Its successor, while the tunnel bridge may still refuse that. No port follows it yet.
    proposed: Option<Arc<Layout>>,
    integration: Programmer,
    /// Whether the tunnel bridge has the layout's VLANs.
    is_in_force: bool,
    /// The logical switches from which that bridge was filled.
    switches: BTreeMap<u32, Uuid>,
}

impl Order {
    /// Whether the tunnel bridge is about to take the network's VLAN for another segment's.
    fn gives_away(&self, network: Network) -> bool {
        let mut others = self.proposed.iter().flat_map(|it| it.networks.values());
        others.any(|&it| it.local_vlan == network.local_vlan && it != network)
    }
}

/// What stays the same for as long as the process runs.
#[derive(Clone, Debug)]
pub struct Site {
    /// The name of the tunnel bridge.
    pub tunnel_bridge: String,
    /// The integration bridge's programmer has to share it, or its flows could be ahead of its ports.
    pub database: SwitchDatabase,
    /// The overlay's cookie.
    pub cookie: Cookie,
    /// Whether to write nothing.
    pub observes: bool,
    /// Whether to leave the host as it is for now.
    pub paused: watch::Receiver<bool>,
}

/// A handle on the host.
#[derive(Clone, Debug)]
pub struct Host {
    tunnel_bridge: String,
    orders: watch::Sender<Option<Order>>,
    progress: watch::Receiver<Progress>,
    database: watch::Receiver<VswitchState>,
}

impl Host {
    /// The future does the work, until every clone of the host is dropped.
    pub fn new(site: Site) -> (Self, impl Future<Output = ()> + Send) {
        let mut connection = site.database.host();
        let vswitch = connection.vswitch();
        let (orders, ordered) = watch::channel(None);
        let (report, progress) = watch::channel(Progress::default());
        let host = Self {
            tunnel_bridge: site.tunnel_bridge.clone(),
            orders,
            progress,
            database: vswitch.watch(),
        };
        let driver = Driver::new(site, vswitch, report.clone());
        let work = async move {
            tokio::select! {
                _ = connection.run() => {}
                _ = driver.run(ordered) => {}
                () = report.closed() => {}
            }
        };
        (host, work)
    }

    /// Waits for the switch's database, and gives the overlay the VLANs that it had before.
    pub async fn lay_out(
        &self,
        host: &HostSettings,
        overlay: &mut Overlay,
        servers: Vec<Remote>,
    ) -> Result<Arc<Layout>, Error> {
        let mut database = self.database.clone();
        let state = database.wait_for(|it| it.inventory.is_some()).await;
        let inventory = state.map_err(|_| Error::Stopped)?.inventory.clone();
        let record = Record::of(inventory.as_ref().and_then(|it| it.bridge(&host.bridge)));
        record.renumber(overlay, &host.chosen_vlans);
        overlay.refills.resume(record.switches(), host.refill_wait);
        let tunnel_bridge = inventory
            .as_ref()
            .and_then(|it| it.bridge(&self.tunnel_bridge));
        let ports = tunnel_bridge.iter().flat_map(|it| &it.interfaces);
        let tunnels = ports
            .filter_map(|it| tunnel_of(it))
            .filter(|it| it.kind == TunnelType::Vxlan);
        overlay.refills.neighbours = tunnels.map(|it| it.remote).collect();
        let networks = overlay.fdbs.values().map(|it| (it.id.clone(), it.network));
        Ok(Arc::new(Layout {
            host: host.clone(),
            overlay: overlay.settings.clone(),
            networks: networks.collect(),
            servers,
        }))
    }

    /// Has the host follow a layout. `integration` is the programmer of its bridge, and owns the
    /// overlay's cookie. `in_force` is the overlay, once the tunnel bridge has accepted it.
    pub fn steer(
        &self,
        layout: &Arc<Layout>,
        integration: &Programmer,
        in_force: Option<&Overlay>,
    ) {
        let is_same = |a: &Option<Arc<Layout>>, b: &Option<Arc<Layout>>| {
            a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
        };
        self.orders.send_if_modified(|order| {
            let mut next = Order {
                serial: order.as_ref().map_or(0, |it| it.serial) + 1,
                layout: layout.clone(),
                proposed: None,
                integration: integration.clone(),
                is_in_force: in_force.is_some(),
                switches: in_force.map(|it| it.refills.filled()).unwrap_or_default(),
            };
            if let Some(last) = order.as_ref() {
                if last.is_in_force && !next.is_in_force && last.layout.bridge() == layout.bridge()
                {
                    next.proposed = Some(std::mem::replace(&mut next.layout, last.layout.clone()));
                    next.is_in_force = true;
                    next.switches = last.switches.clone();
                }
                if Arc::ptr_eq(&last.layout, &next.layout)
                    && is_same(&last.proposed, &next.proposed)
                    && (last.is_in_force, &last.switches) == (next.is_in_force, &next.switches)
                {
                    return false;
                }
            }
            *order = Some(next);
            true
        });
    }

    /// Waits until the tunnel bridge can be given the layout: it exists and has its patch port, and
    /// no VLAN that changes hands is in use. Returns whether it exists, as an observer makes none.
    pub async fn wired(&self) -> bool {
        self.reached(|it| it.is_wired).await.has_tunnel_bridge
    }

    /// Waits until the fleet's database has the host's networks and ports, or keeps refusing them.
    pub async fn published(&self) -> Option<Published> {
        Some(self.reached(|_| true).await.publisher?.settled().await)
    }

    /// Waits until there is nothing more to do. Returns what was done, or what an observer would
    /// do, as the lines of a diff.
    pub async fn settled(&self) -> Vec<String> {
        let published = self.published().await.unwrap_or_default();
        let mut changes = self
            .reached(|it| it.is_wired && it.is_programmed)
            .await
            .changes();
        changes.extend(published.changes().iter().map(|it| format!("{it} (fdb)")));
        changes
    }

    /// Why the bridges are not ready, if that is known.
    pub fn obstacle(&self) -> Option<String> {
        let away = self.database.borrow().error.clone();
        let away = away.map(|it| format!("the switch's database is out of reach: {it}"));
        away.or_else(|| self.progress.borrow().obstacles.first().cloned())
    }

    /// What is wrong, each with its kind.
    pub async fn problems(&self) -> Vec<(&'static str, String)> {
        let Some(order) = self.orders.borrow().clone() else {
            return Vec::from_iter(self.obstacle().map(|it| (HOST_SETUP, it)));
        };
        let (name, status) = (order.layout.bridge(), order.integration.status().await);
        let flows = match status {
            Ok(status) if status.state() == State::InSync => None,
            Ok(status) if status.state() == State::Disconnected => Some("is out of reach"),
            _ => Some("does not have all of its flows"),
        };
        let flows = flows.map(|it| format!("bridge {name} {it}; see `flow-sync status {name}`"));
        let progress = self.progress.borrow().clone();
        let due = (progress.due.first()).map(|it| format!("this has yet to be done: {it}"));
        let setup = self.obstacle().or(due).or(flows);
        let publisher = progress.publisher.as_ref();
        let unpublished = (publisher.and_then(Publisher::obstacle))
            .map(|it| format!("other hosts may not know of this host's ports: {it}"));
        let bad_ports = progress.bad_ports.iter().map(|it| (BAD_PORT, it.clone()));
        (setup.map(|it| (HOST_SETUP, it)).into_iter())
            .chain(unpublished.map(|it| (NOT_PUBLISHED, it)))
            .chain(bad_ports)
            .collect()
    }

    async fn reached(&self, is_done: impl Fn(&Progress) -> bool) -> Progress {
        let serial = self.orders.borrow().as_ref().map_or(0, |it| it.serial);
        let mut progress = self.progress.clone();
        let _ = progress
            .wait_for(|it| it.serial >= serial && is_done(it))
            .await;
        progress.borrow().clone()
    }
}
