//! The keys of an overlay file, and what each means.

use std::net::IpAddr;

use hashbrown::HashSet;
use jsonc_parser::ast::{ObjectProp, Value};

use super::host::host_settings;
use super::values::{boolean, fields, integer, is_keyword, mistake, record, require, text};
use super::{Mistake, Result};
use crate::overlay::entry::{MAX_VLAN, parse_address, parse_mac, parse_remote};
use crate::overlay::host::{HostSettings, spread};
use crate::overlay::{FdbEntry, Network, Overlay, Settings};
use crate::{Remote, Tos, TunnelOptions, TunnelType};

pub(super) const KEYS: [&str; 7] = [
    "local_ip",
    "patch_port",
    "arp_responder",
    "fdb",
    "tunnels",
    "host",
    "networks",
];

const NETWORK_KEYS: [&str; 4] = ["network_type", "segment_id", "local_vlan", "ports"];

/// Finding a warning's line costs a pass over the text, and nobody reads more than these.
const MAX_WARNINGS: usize = 100;
const MAX_NAME_LEN: usize = 1024;
const MAX_SERVERS_LEN: usize = 4096;
/// A bridge has no more port numbers than this.
const MAX_TUNNELS: usize = 65_279;
const ENTRY: &str = r#""flood" or a pair such as ["fa:16:3e:01:02:03", "10.0.0.5"]"#;
const TOS: &str = r#"expected "inherit", or a ToS byte from 0 to 252 with its two ECN bits clear"#;

pub(super) struct Reader<'a> {
    pub(super) overlay: Overlay,
    pub(super) fdb: Vec<Remote>,
    pub(super) host: Option<HostSettings>,
    pub(super) warnings: Vec<Mistake>,
    /// The VLANs that no network of the file asks for, highest first.
    free_vlans: Vec<u16>,
    /// The remotes that were skipped with a warning.
    skipped: HashSet<IpAddr>,
    other_overlays: &'a [Overlay],
}

impl<'a> Reader<'a> {
    pub(super) fn read(root: &Value<'_>, other_overlays: &'a [Overlay]) -> Result<Self> {
        let [
            local_ip,
            patch_port,
            arp_responder,
            fdb,
            tunnels,
            host,
            networks,
        ] = record(root, KEYS)?;
        let local_ip = require(root, "local_ip", local_ip)?;
        let mut settings = Settings::new(text(local_ip, parse_address)?);
        if settings.local_ip.is_unspecified() || settings.local_ip.is_multicast() {
            let message = "expected the address of this host that its tunnels start at";
            return Err(mistake(local_ip, message));
        }
        if let Some(name) = patch_port {
            settings = settings.patch_port(text(&name.value, port_name)?);
        }
        if let Some(flag) = arp_responder {
            settings = settings.arp_responder(boolean(&flag.value)?);
        }
        if let Some(tunnels) = tunnels {
            settings = settings.tunnels(tunnel_options(&tunnels.value)?);
        }
        let mut reader = Self {
            overlay: Overlay::new(settings),
            fdb: fdb.map_or(Ok(Vec::new()), |fdb| text(&fdb.value, servers))?,
            host: host.map(|it| host_settings(&it.value)).transpose()?,
            warnings: Vec::new(),
            free_vlans: Vec::new(),
            skipped: HashSet::new(),
            other_overlays,
        };
        if reader.host.is_some() {
            spread(&mut reader.fdb, reader.overlay.settings.local_ip);
        }
        if let Some(networks) = networks {
            let networks = fields(&networks.value)?;
            if reader.host.is_some() {
                reader.free_vlans = free_vlans(&networks);
            }
            for network in networks {
                reader.network(network)?;
            }
        }
        Ok(reader)
    }

    fn network(&mut self, ObjectProp { name, value, .. }: &ObjectProp<'_>) -> Result<()> {
        let [kind, segment, vlan, ports] = record(value, NETWORK_KEYS)?;
        let kind: TunnelType = text(require(name, "network_type", kind)?, str::parse)?;
        let segment = require(name, "segment_id", segment)?;
        let (vlan, local_vlan) = match (&mut self.host, vlan) {
            (Some(host), None) => {
                host.chosen_vlans.insert(name.as_str().to_owned());
                let too_many = || {
                    mistake(
                        name,
                        "every VLAN is taken; a host has 4094 networks at most",
                    )
                };
                (value, self.free_vlans.pop().ok_or_else(too_many)?)
            }
            _ => {
                let vlan = require(name, "local_vlan", vlan)?;
                (vlan, integer(vlan, Network::check_vlan)?)
            }
        };
        let network = Network {
            kind,
            segment_id: integer(segment, |id| Network::check_segment(kind, id))?,
            local_vlan,
        };
        let check_free = |overlay: &Overlay, note: &str| {
            overlay.check_free(network).map_err(|(key, error)| {
                let culprit = if key == "local_vlan" { vlan } else { segment };
                mistake(culprit, format_args!("{error}{note}"))
            })
        };
        for other in self.other_overlays {
            check_free(other, " (that network is in another file)")?;
        }
        check_free(&self.overlay, "")?;
        let added = self.overlay.add_network(name.as_str(), network);
        added.map_err(|error| mistake(name, error))?;

        let Some(ports) = ports else { return Ok(()) };
        for host in fields(&ports.value)? {
            if !self.fdb.is_empty() && kind == TunnelType::Vxlan {
                let message =
                    "with fdb, a VXLAN network's ports come from the database; remove them here";
                return Err(mistake(&ports.name, message));
            }
            self.host(name.as_str(), host)?;
        }
        Ok(())
    }

    fn host(&mut self, network: &str, ObjectProp { name, value, .. }: &ObjectProp) -> Result<()> {
        let spelling = name.as_str().trim();
        let remote = parse_remote(spelling).map_err(|error| match value {
            Value::Object(_) => mistake(
                name,
                format_args!("{error}; in TOML, put an address that is a key in quotes"),
            ),
            _ => mistake(name, error),
        })?;
        if let Err(warning) = self.overlay.settings.check_family(remote)
            && self.skipped.insert(remote)
        {
            self.warn(mistake(name, warning));
        }
        let Value::Array(list) = value else {
            let message = format!("expected a list, each of whose entries is {ENTRY}");
            return Err(mistake(value, message));
        };
        for item in &list.elements {
            let entry = entry(item)?;
            if !self.overlay.settings.reaches(remote) {
                continue;
            }
            self.check_entry(network, remote, entry, item)?;
            self.overlay.insert(network, remote, Some(spelling), entry);
        }
        if self.overlay.tunnels.len() > MAX_TUNNELS {
            let message = format!(
                "this host passes the limit of {MAX_TUNNELS} tunnels, which is all a bridge holds"
            );
            return Err(mistake(name, message));
        }
        Ok(())
    }

    /// A MAC behind two hosts is a mistake here, because a file cannot say which came later.
    fn check_entry(
        &mut self,
        network: &str,
        remote: IpAddr,
        entry: FdbEntry,
        item: &Value<'_>,
    ) -> Result<()> {
        let (FdbEntry::Mac(mac, address), Some(fdb)) = (entry, self.overlay.fdb(network)) else {
            let room = self.overlay.check_flood_room(network, [remote]);
            return room.map_err(|error| mistake(item, error));
        };
        if let Some(other) = fdb.host_of(mac).filter(|&other| other != remote) {
            let message = format!("{mac} is behind two hosts, {other} and {remote}; remove one");
            return Err(mistake(item, message));
        }
        if self.overlay.settings.arp_responder
            && let IpAddr::V4(address) = address
            && let Some(other) = fdb.mac_of(address).filter(|&other| other != mac)
        {
            let message =
                format!("{address} also belongs to {other}; the ARP responder answers with {mac}");
            self.warn(mistake(item, message));
        }
        Ok(())
    }

    fn warn(&mut self, warning: Mistake) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning);
        }
    }
}

/// A network with a mistake is passed over here, and reported in its turn.
fn free_vlans(networks: &[&ObjectProp<'_>]) -> Vec<u16> {
    let vlan_of = |network: &&ObjectProp<'_>| {
        let [_, _, vlan, _] = record(&network.value, NETWORK_KEYS).ok()?;
        integer(&vlan?.value, Network::check_vlan).ok()
    };
    let taken: HashSet<u16> = networks.iter().filter_map(vlan_of).collect();
    let all = (1..=MAX_VLAN).rev();
    all.filter(|it| !taken.contains(it)).collect()
}

fn port_name(name: &str) -> Result<&str, String> {
    if !(1..=MAX_NAME_LEN).contains(&name.len()) || name.contains('\0') {
        return Err(format!(
            "expected the name of a port, of at most {MAX_NAME_LEN} bytes"
        ));
    }
    Ok(name)
}

fn servers(list: &str) -> Result<Vec<Remote>, String> {
    if list.len() > MAX_SERVERS_LEN {
        return Err(format!(
            "the list of servers passes the limit of {MAX_SERVERS_LEN} bytes"
        ));
    }
    let server = |text: &str| match text.trim().parse::<Remote>() {
        Ok(server) if server.is_passive() => {
            Err("hosts connect to the database; use tcp:, ssl: or unix:".to_owned())
        }
        parsed => parsed.map_err(|error| error.to_string()),
    };
    list.split(',').map(server).collect()
}

fn tunnel_options(table: &Value<'_>) -> Result<TunnelOptions> {
    let [udp_port, df_default, csum, tos] =
        record(table, ["vxlan_udp_port", "df_default", "csum", "tos"])?;
    let mut options = TunnelOptions::default();
    if let Some(port) = udp_port {
        options = options.vxlan_udp_port(integer(&port.value, |port| match port {
            1..=65535 => Ok(port as u16),
            _ => Err("expected a port from 1 to 65535"),
        })?);
    }
    if let Some(flag) = df_default {
        options = options.df_default(boolean(&flag.value)?);
    }
    if let Some(flag) = csum {
        options = options.csum(boolean(&flag.value)?);
    }
    if let Some(ObjectProp { value, .. }) = tos {
        options = options.tos(match integer(value, u8::try_from) {
            Ok(byte) if byte % 4 == 0 => Tos::Dscp(byte >> 2),
            _ if is_keyword(value, "inherit") => Tos::Inherit,
            _ => return Err(mistake(value, TOS)),
        });
    }
    Ok(options)
}

fn entry(item: &Value<'_>) -> Result<FdbEntry> {
    if is_keyword(item, "flood") {
        return Ok(FdbEntry::Flood);
    }
    let Some([mac, address]) = item.as_array().map(|list| list.elements.as_slice()) else {
        return Err(mistake(item, format_args!("expected {ENTRY}")));
    };
    FdbEntry::from_pair(text(mac, parse_mac)?, text(address, parse_address)?)
        .map_err(|error| mistake(mac, error))
}
