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
#[doc(hidden)]
pub mod host;
mod message;
mod recall;
mod scopes;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use hashbrown::HashMap;
use ofproto::{Cookie, MacAddr};

pub use entry::{FdbEntry, Network};
use entry::{check_remote, quoted};
use fdb::{Effect, Effects, Fdb};
pub use file::{FileError, OverlayFile};
pub use fleet::{Fleet, FleetDriver};
pub use message::{FdbEntries, FdbUpdate};
use scopes::Scope;
pub use settings::Settings;

use crate::{Contents, Error, Programmer, Revision, Transaction, Tunnel, TunnelType};

/// The cookie that an overlay owns unless it is given another: `flowsync` in ASCII.
pub const DEFAULT_COOKIE: Cookie = Cookie::new(0x666c_6f77_7379_6e63);

/// The most hosts that one network can flood to: a flow with more outputs fits in no message.
const MAX_FLOOD_HOSTS: usize = 4088;

/// Why a change to an overlay was refused. The overlay is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OverlayError(String);

/// The networks of one host, and their remote hosts and MACs.
#[derive(Clone, Debug)]
pub struct Overlay {
    settings: Settings,
    /// The local VLAN of each network id.
    vlans: HashMap<String, u16>,
    /// The networks, by local VLAN.
    fdbs: BTreeMap<u16, Fdb>,
    /// Each tunnel, and how many entries need it.
    tunnels: BTreeMap<(TunnelType, IpAddr), (Tunnel, usize)>,
    /// The VXLAN segments of which a fleet's database says nothing.
    missing: BTreeSet<u32>,
    /// What has changed since the last submission.
    changed: BTreeSet<Scope>,
    /// How far a fleet's entries have been copied, unless anything else has changed them since.
    copied: Option<fleet::Bookmark>,
    refills: fleet::Refills,
}

impl Overlay {
    /// An overlay with no networks.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            vlans: HashMap::new(),
            fdbs: BTreeMap::new(),
            tunnels: BTreeMap::new(),
            missing: BTreeSet::new(),
            changed: BTreeSet::from([Scope::Base]),
            copied: None,
            refills: fleet::Refills::default(),
        }
    }

    /// The network with this id.
    pub fn network(&self, id: &str) -> Option<Network> {
        self.fdb(id).map(|fdb| fdb.network)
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
        self.fdbs.insert(network.local_vlan, Fdb::new(id, network));
        self.changed.insert(Scope::Inbound(network.local_vlan));
        self.copied = None;
        Ok(())
    }

    /// Removes a network and all of its entries, if there is one.
    pub fn remove_network(&mut self, id: &str) {
        if let Some(vlan) = self.vlans.remove(id)
            && let Some(fdb) = self.fdbs.remove(&vlan)
        {
            self.apply(fdb.network.kind, None, fdb.removal());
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
        let floods = entry.checked()? == FdbEntry::Flood;
        self.check_flood_room(network, floods.then_some(remote))?;
        self.insert(network, check_remote(remote)?, None, entry);
        Ok(())
    }

    /// Removes an entry, if that host has it. A MAC goes with its last address.
    pub fn remove(&mut self, network: &str, remote: IpAddr, entry: FdbEntry) {
        self.edit(network, None, |fdb, effects| {
            fdb.remove(remote, entry, effects)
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

    /// Takes an `add_fdb_entries` message, all or nothing. As in Neutron, networks that this host
    /// does not have, and remotes that it cannot reach, are skipped.
    ///
    /// # Errors
    ///
    /// If an address is malformed, the message disagrees with the network's type or segment, or a
    /// flood list would grow too long.
    pub fn add_fdb_entries(&mut self, message: &FdbEntries) -> Result<(), OverlayError> {
        let hosts = message.parse(self)?;
        for group in hosts.chunk_by(|a, b| a.network == b.network) {
            let flooding = group
                .iter()
                .filter(|it| it.entries.contains(&FdbEntry::Flood));
            let joining: BTreeSet<IpAddr> = flooding.map(|host| host.remote).collect();
            self.check_flood_room(group[0].network, joining)?;
        }
        for host in hosts {
            for entry in host.entries {
                self.insert(host.network, host.remote, Some(host.spelling), entry);
            }
        }
        Ok(())
    }

    /// Takes a `remove_fdb_entries` message, all or nothing. Unknown networks are skipped.
    ///
    /// # Errors
    ///
    /// If an address is malformed, or the message disagrees with the network's type or segment.
    pub fn remove_fdb_entries(&mut self, message: &FdbEntries) -> Result<(), OverlayError> {
        for host in message.parse(self)? {
            for entry in host.entries {
                self.remove(host.network, host.remote, entry);
            }
        }
        Ok(())
    }

    /// Takes an `update_fdb_entries` message, all or nothing. Unknown networks are skipped.
    ///
    /// # Errors
    ///
    /// If an address is malformed.
    pub fn update_fdb_entries(&mut self, message: &FdbUpdate) -> Result<(), OverlayError> {
        for (network, before, after) in message.parse()? {
            for (mac, address) in before {
                self.remove_address(network, mac, address);
            }
            for (mac, address) in after {
                self.add_address(network, mac, address);
            }
        }
        Ok(())
    }

    /// The segments of its VXLAN networks.
    pub fn vxlan_segments(&self) -> impl Iterator<Item = u32> {
        self.fdbs
            .values()
            .filter(|fdb| fdb.network.kind == TunnelType::Vxlan)
            .map(|fdb| fdb.network.segment_id)
    }

    /// The ids of the networks for which a [`Fleet`] last found no `Logical_Switch`.
    ///
    /// While one of them has no entries, its hosts' flows cannot be told from strays. So the bridge
    /// deletes no stray and no tunnel port.
    pub fn missing_networks(&self) -> impl Iterator<Item = &str> {
        self.missing_fdbs().map(|fdb| fdb.id.as_str())
    }

    /// Gives each VXLAN network that has no entries those that it had in `earlier`, which are
    /// [`contents`](Self::contents) or a [last good](Programmer::last_good) scope.
    ///
    /// Call it before [`Fleet::update`], which replaces them unless the network is missing.
    pub fn recall(&mut self, earlier: &Contents) {
        let earlier = recall::Recollection::of(earlier);
        let is_unknown = |fdb: &&Fdb| fdb.network.kind == TunnelType::Vxlan && fdb.is_empty();
        let unknown = self.fdbs.values().filter(is_unknown);
        for (id, network) in Vec::from_iter(unknown.map(|it| (it.id.clone(), it.network))) {
            for (host, entry) in earlier.entries(network.segment_id) {
                self.insert(&id, host, None, entry);
            }
            self.changed.insert(Scope::Base);
        }
    }

    /// Takes over the wait for a lost database from the overlay that this one replaces.
    #[doc(hidden)]
    pub fn succeed(&mut self, earlier: &Self) {
        self.refills = earlier.refills.clone();
    }

    /// Hands the bridge what has changed since the last call, as one transaction.
    ///
    /// The overlay uses the scopes whose names start with `overlay`, so a bridge takes one overlay.
    /// It owns the programmer's cookie, or else [`DEFAULT_COOKIE`]. A flow that the switch refuses
    /// is held and tried again, so the switch catches up with the overlay when it can.
    ///
    /// # Errors
    ///
    /// As [`Transaction::submit`](crate::Transaction::submit). The next call includes these changes.
    pub fn submit(&mut self, bridge: &Programmer) -> Result<Revision, Error> {
        let cookie = bridge.cookie().unwrap_or(DEFAULT_COOKIE);
        let mut transaction = bridge.transaction();
        transaction.hold_refused();
        for &scope in &self.changed {
            let mut contents = Contents::default();
            scopes::build(self, scope, cookie, &mut contents)?;
            transaction.replace(scope.to_string(), contents);
        }
        let revision = transaction.submit()?;
        self.changed.clear();
        Ok(revision)
    }

    /// The whole overlay as the contents of one scope, which owns `cookie`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidFlow`] if no flow can have this cookie.
    pub fn contents(&self, cookie: Cookie) -> Result<Contents, Error> {
        let mut contents = Contents::default();
        for scope in self.scopes() {
            scopes::build(self, scope, cookie, &mut contents)?;
        }
        Ok(contents)
    }

    /// Has `transaction` replace `scope` with the [`contents`](Self::contents), in a form that
    /// [`put_changes`](Self::put_changes) can change in part.
    ///
    /// # Errors
    ///
    /// As for `contents`.
    pub fn put(
        &mut self,
        transaction: &mut Transaction<'_>,
        scope: &str,
        cookie: Cookie,
    ) -> Result<(), Error> {
        transaction.remove(scope);
        self.changed = self.scopes().collect();
        self.put_changes(transaction, scope, cookie)
    }

    /// Adds to `transaction` what has changed since the last call of this or of [`put`](Self::put).
    /// If one of those transactions fails, call `put` again. Use an overlay with these two or with
    /// [`submit`](Self::submit), as each takes the changes for itself.
    ///
    /// # Errors
    ///
    /// As for [`contents`](Self::contents).
    pub fn put_changes(
        &mut self,
        transaction: &mut Transaction<'_>,
        scope: &str,
        cookie: Cookie,
    ) -> Result<(), Error> {
        for &part in &self.changed {
            let mut contents = Contents::default();
            scopes::build(self, part, cookie, &mut contents)?;
            transaction.replace_part(scope, part, contents);
        }
        self.changed.clear();
        Ok(())
    }

    fn scopes(&self) -> impl Iterator<Item = Scope> {
        let tunnels = (self.tunnels.keys()).map(|&(kind, host)| Scope::Tunnel(kind, host));
        let networks = self.fdbs.values().flat_map(Fdb::scopes);
        [Scope::Base].into_iter().chain(tunnels).chain(networks)
    }

    /// Gives every network the VLAN that `choose` returns for it. Nothing may have been submitted yet.
    fn renumber(&mut self, mut choose: impl FnMut(&str, Network) -> u16) {
        for mut fdb in std::mem::take(&mut self.fdbs).into_values() {
            fdb.network.local_vlan = choose(&fdb.id, fdb.network);
            self.vlans.insert(fdb.id.clone(), fdb.network.local_vlan);
            self.fdbs.insert(fdb.network.local_vlan, fdb);
        }
        self.changed = self.scopes().collect();
    }

    /// Whether a stray flow may be that of a host which we have yet to hear of.
    fn is_unsure(&self) -> bool {
        self.missing_fdbs().any(Fdb::is_empty) || self.refills.is_any_blind()
    }

    fn set_missing(&mut self, segments: BTreeSet<u32>) {
        if self.missing != segments {
            self.missing = segments;
            self.changed.insert(Scope::Base);
        }
    }

    fn missing_fdbs(&self) -> impl Iterator<Item = &Fdb> {
        (self.missing.iter()).filter_map(|&segment| self.fdb_of_segment(TunnelType::Vxlan, segment))
    }

    fn fdb(&self, id: &str) -> Option<&Fdb> {
        self.fdbs.get(self.vlans.get(id)?)
    }

    fn fdb_of_segment(&self, kind: TunnelType, segment_id: u32) -> Option<&Fdb> {
        let mut fdbs = self.fdbs.values();
        fdbs.find(|fdb| fdb.network.kind == kind && fdb.network.segment_id == segment_id)
    }

    fn tunnel(&self, kind: TunnelType, host: IpAddr) -> Option<&Tunnel> {
        self.tunnels.get(&(kind, host)).map(|(tunnel, _)| tunnel)
    }

    /// Fails if another network has this one's VLAN or segment, and gives that setting's key.
    fn check_free(&self, network: Network) -> Result<(), (&'static str, OverlayError)> {
        let (key, value, holder) = if let Some(holder) = self.fdbs.get(&network.local_vlan) {
            ("local_vlan", network.local_vlan.into(), holder)
        } else if let Some(holder) = self.fdb_of_segment(network.kind, network.segment_id) {
            ("segment_id", network.segment_id, holder)
        } else {
            return Ok(());
        };
        let id = quoted(&holder.id);
        let message =
            format!("{key} {value} is used twice: network {id} has it; give each its own");
        Err((key, OverlayError(message)))
    }

    fn check_flood_room(
        &self,
        id: &str,
        joining: impl IntoIterator<Item = IpAddr>,
    ) -> Result<(), OverlayError> {
        let fdb = self.fdb(id).ok_or_else(|| {
            OverlayError(format!("there is no network {}; add it first", quoted(id)))
        })?;
        let is_new = |host: &IpAddr| self.settings.reaches(*host) && !fdb.flood.contains(host);
        if fdb.flood.len() + joining.into_iter().filter(is_new).count() <= MAX_FLOOD_HOSTS {
            return Ok(());
        }
        Err(OverlayError(format!(
            "network {} floods to more than {MAX_FLOOD_HOSTS} hosts, which is all that \
             one OpenFlow message holds; split the network",
            quoted(id)
        )))
    }

    /// `spelling` is the remote's address as it was written, from which a new tunnel is named.
    fn insert(&mut self, network: &str, remote: IpAddr, spelling: Option<&str>, entry: FdbEntry) {
        if let Err(warning) = self.settings.check_family(remote) {
            tracing::warn!("{warning}");
        } else if remote != self.settings.local_ip {
            self.edit(network, spelling, |fdb, effects| {
                fdb.add(remote, entry, effects)
            });
        } else if let FdbEntry::Mac(mac, _) = entry {
            self.edit(network, None, |fdb, effects| fdb.remove_mac(mac, effects));
        }
    }

    fn edit(
        &mut self,
        id: &str,
        spelling: Option<&str>,
        edit: impl FnOnce(&mut Fdb, &mut Effects),
    ) {
        if let Some(fdb) = self.vlans.get(id).and_then(|vlan| self.fdbs.get_mut(vlan)) {
            let mut effects = Effects::new();
            edit(fdb, &mut effects);
            let kind = fdb.network.kind;
            self.apply(kind, spelling, effects);
        }
    }

    /// Marks scopes as changed, and adds and removes tunnels as entries come to need them or not.
    fn apply(
        &mut self,
        kind: TunnelType,
        spelling: Option<&str>,
        effects: impl IntoIterator<Item = Effect>,
    ) {
        self.copied = None;
        for effect in effects {
            match effect {
                Effect::Changes(scope) => {
                    self.changed.insert(scope);
                }
                Effect::Uses(host) => {
                    let (_, uses) = self.tunnels.entry((kind, host)).or_insert_with(|| {
                        self.changed.insert(Scope::Tunnel(kind, host));
                        (self.settings.tunnel_to(kind, host, spelling), 0)
                    });
                    *uses += 1;
                }
                Effect::Releases(host) => match self.tunnels.get_mut(&(kind, host)) {
                    Some((_, uses @ 2..)) => *uses -= 1,
                    _ => {
                        self.tunnels.remove(&(kind, host));
                        self.changed.insert(Scope::Tunnel(kind, host));
                    }
                },
            }
        }
    }
}
