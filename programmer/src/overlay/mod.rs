//! A tunnel bridge, described by which MACs live behind which hosts.
//!
//! An [`Overlay`] turns that into tunnel ports and into the flows of Neutron's `br-tun`. It keeps
//! track of what each call touches, so a change costs the same however large the database is.
//!
//! ```
//! use flow_programmer::overlay::{FdbEntry, Network, Overlay, Settings};
//! use flow_programmer::{Programmer, TunnelType};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let ovs = ovs_sandbox::Sandbox::start()?;
//! # ovs.add_bridge("br-tun")?;
//! # ovs.add_port("br-tun", "patch-int", 1)?;
//! # let run_dir = ovs.dir();
//! let (bridge, driver) = Programmer::builder("br-tun").run_dir(run_dir).build()?;
//! tokio::spawn(driver.run());
//!
//! let mut overlay = Overlay::new(Settings::new("192.0.2.10".parse()?));
//! overlay.add_network("blue", Network::new(TunnelType::Vxlan, 1001, 1)?)?;
//! overlay.add("blue", "192.0.2.11".parse()?, FdbEntry::Flood)?;
//! let revision = overlay.submit(&bridge)?;
//! bridge.start();
//! assert_eq!(revision.settled().await?.ports_added(), 1);
//!
//! let message = r#"{"blue": {"ports": {"192.0.2.11": [["fa:16:3e:01:01:01", "10.0.0.5"]]}}}"#;
//! overlay.add_fdb_entries(&serde_json::from_str(message)?)?;
//! assert_eq!(overlay.submit(&bridge)?.settled().await?.added(), 1);
//! # Ok(())
//! # }
//! ```

mod entry;
mod fdb;
mod file;
mod fleet;
mod flows;
mod message;
mod pieces;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::{Cookie, MacAddr};

pub use entry::{FdbEntry, Network};
use entry::{check_remote, quoted};
use fdb::{Effect, Effects, Fdb};
pub use file::{FileError, OverlayFile};
pub use fleet::{Fleet, FleetDriver};
pub use message::{FdbEntries, FdbUpdate};
use pieces::Piece;

use crate::tunnel::{Tunnel, TunnelOptions, TunnelType};

/// The cookie that an overlay owns unless it is given another: `flowsync` in ASCII.
pub const DEFAULT_COOKIE: Cookie = Cookie::new(0x666c_6f77_7379_6e63);

/// The most hosts that one network can flood to: a flow with more outputs fits in no message.
const MAX_FLOOD_HOSTS: usize = 4088;

/// Why a change to an overlay was refused. The overlay is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OverlayError(String);

impl OverlayError {
    fn new(message: String) -> Self {
        Self(message)
    }

    fn within(self, network: &str, remote: &str) -> Self {
        Self(format!(
            "network {}, remote {}: {self}",
            quoted(network),
            quoted(remote)
        ))
    }
}

/// What an overlay knows about its own host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Settings {
    local_ip: IpAddr,
    patch_port: Arc<str>,
    arp_responder: bool,
    tunnels: TunnelOptions,
}

impl Settings {
    /// For a host whose tunnels start at `local_ip`.
    pub fn new(local_ip: IpAddr) -> Self {
        Self {
            local_ip,
            patch_port: "patch-int".into(),
            arp_responder: false,
            tunnels: TunnelOptions::default(),
        }
    }

    /// The port that carries local traffic, tagged with local VLANs. The default is `patch-int`.
    pub fn patch_port(self, name: impl Into<Arc<str>>) -> Self {
        Self {
            patch_port: name.into(),
            ..self
        }
    }

    /// Whether the bridge answers ARP for remote addresses itself. By default it floods.
    pub fn arp_responder(self, arp_responder: bool) -> Self {
        Self {
            arp_responder,
            ..self
        }
    }

    /// How the tunnel ports encapsulate.
    pub fn tunnels(self, tunnels: TunnelOptions) -> Self {
        Self { tunnels, ..self }
    }

    fn same_family(&self, remote: IpAddr) -> bool {
        remote.is_ipv4() == self.local_ip.is_ipv4()
    }

    fn reaches(&self, remote: IpAddr) -> bool {
        self.same_family(remote) && remote != self.local_ip
    }
}

/// The networks of one host, and their remote hosts and MACs.
#[derive(Clone, Debug)]
pub struct Overlay {
    settings: Settings,
    vlans: HashMap<String, u16>,
    networks: BTreeMap<u16, (Network, Fdb)>,
    /// Each tunnel, and how many entries need it.
    tunnels: BTreeMap<(TunnelType, IpAddr), (Tunnel, usize)>,
    /// What has changed since the last submission.
    changed: BTreeSet<Piece>,
}

impl Overlay {
    /// An overlay with no networks.
    pub fn new(settings: Settings) -> Self {
        let (vlans, networks, tunnels) = Default::default();
        Self {
            settings,
            vlans,
            networks,
            tunnels,
            changed: BTreeSet::from([Piece::Base]),
        }
    }

    /// The network with this id.
    pub fn network(&self, id: &str) -> Option<Network> {
        self.find(id).map(|(network, _)| *network)
    }

    /// Adds a network with no remote hosts. Adding the same one again does nothing.
    ///
    /// # Errors
    ///
    /// If its id, its local VLAN or its segment belongs to a different network.
    pub fn add_network(&mut self, id: &str, network: Network) -> Result<(), OverlayError> {
        match self.network(id) {
            Some(known) if known == network => return Ok(()),
            Some(_) => {
                return Err(OverlayError(format!(
                    "network {} exists with other settings; remove it first",
                    quoted(id)
                )));
            }
            None => self.check_free(network).map_err(|(_, error)| error)?,
        }
        self.vlans.insert(id.to_owned(), network.local_vlan);
        self.networks
            .insert(network.local_vlan, (network, Fdb::default()));
        self.changed.insert(Piece::Inbound(network.local_vlan));
        Ok(())
    }

    /// Removes a network and all of its entries, if there is one.
    pub fn remove_network(&mut self, id: &str) {
        if let Some((network, fdb)) = self
            .vlans
            .remove(id)
            .and_then(|vlan| self.networks.remove(&vlan))
        {
            self.changed.insert(Piece::Inbound(network.local_vlan));
            self.note(
                network,
                None,
                fdb.entries().chain(fdb.hosts().map(Effect::Releases)),
            );
        }
    }

    /// Adds an entry behind a remote host. A MAC that is behind another host moves.
    ///
    /// A remote in the other address family is skipped with a warning in the log. This host's own
    /// address is skipped too, though a MAC that moves here leaves its old host.
    ///
    /// # Errors
    ///
    /// If there is no such network, the remote or the MAC is not unicast, or the network already
    /// floods to 4,088 hosts, which is all that one message holds.
    pub fn add(
        &mut self,
        network: &str,
        remote: IpAddr,
        entry: FdbEntry,
    ) -> Result<(), OverlayError> {
        self.check_flood_room(
            network,
            (entry.checked()? == FdbEntry::Flood).then_some(remote),
        )?;
        self.insert(network, check_remote(remote)?, None, entry);
        Ok(())
    }

    /// Removes an entry, if that host has it. A MAC goes with its last address.
    pub fn remove(&mut self, network: &str, remote: IpAddr, entry: FdbEntry) {
        self.edit(network, None, |fdb, effects| match entry {
            FdbEntry::Flood => fdb.remove_flood(remote, effects),
            FdbEntry::Mac(mac, address) => fdb.remove_mac(remote, mac, address, effects),
        });
    }

    /// Gives a known MAC one more address, wherever it lives: the `after` of a `chg_ip`.
    pub fn add_address(&mut self, network: &str, mac: MacAddr, address: IpAddr) {
        self.edit(network, None, |fdb, effects| {
            fdb.add_address(mac, address, effects)
        });
    }

    /// Takes an address from a MAC, and keeps the MAC: the `before` of a `chg_ip`.
    pub fn remove_address(&mut self, network: &str, mac: MacAddr, address: IpAddr) {
        self.edit(network, None, |fdb, effects| {
            fdb.remove_address(mac, address, effects)
        });
    }

    /// The segments of its VXLAN networks.
    pub fn vxlan_segments(&self) -> impl Iterator<Item = u32> {
        self.networks
            .values()
            .filter(|(network, _)| network.kind == TunnelType::Vxlan)
            .map(|(network, _)| network.segment_id)
    }

    /// Makes `wanted` a network's entries. A flood list that is too long is not cut short, but left out.
    fn replace_vxlan_entries(&mut self, segment: u32, wanted: &BTreeSet<(IpAddr, FdbEntry)>) {
        let is_it = |id: &&String| {
            self.network(id).is_some_and(|network| {
                (network.kind, network.segment_id) == (TunnelType::Vxlan, segment)
            })
        };
        let Some(id) = self.vlans.keys().find(is_it).cloned() else {
            return;
        };
        let held: BTreeSet<(IpAddr, FdbEntry)> = self
            .find(&id)
            .into_iter()
            .flat_map(|(_, fdb)| fdb.pairs())
            .collect();
        let floods_fit = wanted
            .iter()
            .filter(|(_, entry)| *entry == FdbEntry::Flood)
            .count()
            <= MAX_FLOOD_HOSTS;
        let changeable = |(_, entry): &&(IpAddr, FdbEntry)| floods_fit || *entry != FdbEntry::Flood;
        for &(host, entry) in held.difference(wanted).filter(changeable) {
            self.remove(&id, host, entry);
        }
        for &(host, entry) in wanted.difference(&held).filter(changeable) {
            self.insert(&id, host, None, entry);
        }
    }

    fn find(&self, id: &str) -> Option<&(Network, Fdb)> {
        self.networks.get(self.vlans.get(id)?)
    }

    /// Fails with the key whose value another network has.
    fn check_free(&self, network: Network) -> Result<(), (&'static str, OverlayError)> {
        let clash = self
            .networks
            .values()
            .find_map(|(other, _)| Some((network.clash(*other)?, other.local_vlan)));
        let Some(((key, value), vlan)) = clash else {
            return Ok(());
        };
        let holder = self
            .vlans
            .iter()
            .find(|(_, other)| **other == vlan)
            .map_or("", |(id, _)| id);
        Err((
            key,
            OverlayError(format!(
                "{key} {value} is used twice: network {} has it; give each its own",
                quoted(holder)
            )),
        ))
    }

    fn check_flood_room(
        &self,
        id: &str,
        joining: impl IntoIterator<Item = IpAddr>,
    ) -> Result<(), OverlayError> {
        let (_, fdb) = self.find(id).ok_or_else(|| {
            OverlayError(format!("there is no network {}; add it first", quoted(id)))
        })?;
        let joining = joining
            .into_iter()
            .filter(|&host| self.settings.reaches(host) && !fdb.flood.contains(&host));
        if fdb.flood.len() + joining.count() <= MAX_FLOOD_HOSTS {
            return Ok(());
        }
        Err(OverlayError(format!(
            "network {} floods to more than {MAX_FLOOD_HOSTS} hosts, which is all that \
             one OpenFlow message holds; split the network",
            quoted(id)
        )))
    }

    fn insert(&mut self, network: &str, remote: IpAddr, spelling: Option<&str>, entry: FdbEntry) {
        if !self.settings.same_family(remote) {
            tracing::warn!("{}", self.wrong_family(remote));
            return;
        }
        let local = remote == self.settings.local_ip;
        self.edit(network, spelling, |fdb, effects| match entry {
            FdbEntry::Flood if local => {}
            FdbEntry::Flood => fdb.add_flood(remote, effects),
            FdbEntry::Mac(mac, _) if local => fdb.forget(mac, effects),
            FdbEntry::Mac(mac, address) => fdb.add_mac(remote, mac, address, effects),
        });
    }

    fn wrong_family(&self, remote: IpAddr) -> String {
        format!(
            "remote {remote} is skipped: it is not in the address family of local_ip {}",
            self.settings.local_ip
        )
    }

    fn edit(
        &mut self,
        id: &str,
        spelling: Option<&str>,
        change: impl FnOnce(&mut Fdb, &mut Effects),
    ) {
        let Some((network, fdb)) = self
            .vlans
            .get(id)
            .and_then(|vlan| self.networks.get_mut(vlan))
        else {
            return;
        };
        let (network, mut effects) = (*network, Effects::new());
        change(fdb, &mut effects);
        self.note(network, spelling, effects);
    }

    /// `spelling` is the text of a host that may be new, on which its port's name depends.
    fn note(
        &mut self,
        network: Network,
        spelling: Option<&str>,
        effects: impl IntoIterator<Item = Effect>,
    ) {
        for effect in effects {
            let piece = match effect {
                Effect::Uses(host) => self.use_tunnel(network.kind, host, spelling),
                Effect::Releases(host) => self.release_tunnel(network.kind, host),
                other => Piece::of(network.local_vlan, other),
            };
            self.changed.extend(piece);
        }
    }

    fn use_tunnel(
        &mut self,
        kind: TunnelType,
        host: IpAddr,
        spelling: Option<&str>,
    ) -> Option<Piece> {
        let (_, uses) = self.tunnels.entry((kind, host)).or_insert_with(|| {
            let mut tunnel = Tunnel::new(kind, self.settings.local_ip, host, self.settings.tunnels);
            tunnel.name = spelling
                .and_then(|text| kind.port_name(text))
                .map_or(tunnel.name, Into::into);
            (tunnel, 0)
        });
        *uses += 1;
        (*uses == 1).then_some(Piece::Tunnel(kind, host))
    }

    fn release_tunnel(&mut self, kind: TunnelType, host: IpAddr) -> Option<Piece> {
        let (_, uses) = self.tunnels.get_mut(&(kind, host))?;
        *uses -= 1;
        (*uses == 0)
            .then(|| self.tunnels.remove(&(kind, host)))
            .map(|_| Piece::Tunnel(kind, host))
    }
}
