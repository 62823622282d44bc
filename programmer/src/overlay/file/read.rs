//! The keys of an overlay file, and what each means.

use std::net::IpAddr;

use hashbrown::HashSet;

use super::cursor::{Cursor, Result};
use super::tree::Value;
use super::{FileError, OverlayFile};
use crate::overlay::entry::{check_remote, parse_address, parse_mac};
use crate::overlay::{FdbEntry, Network, Overlay, Settings};
use crate::transport::Remote;
use crate::tunnel::{Tos, TunnelOptions, TunnelType};

pub(super) const KEYS: [&str; 6] = [
    "local_ip",
    "patch_port",
    "arp_responder",
    "fdb",
    "tunnels",
    "networks",
];

/// Each warning costs a pass over the text, and nobody reads more.
const MAX_WARNINGS: usize = 100;
const MAX_NAME_LEN: usize = 1024;
const MAX_SERVERS_LEN: usize = 4096;
/// A bridge has no more port numbers.
const MAX_TUNNELS: usize = 65_279;
const ENTRY: &str = r#""flood" or a pair such as ["fa:16:3e:01:02:03", "10.0.0.5"]"#;

pub(super) fn overlay(root: &Cursor<'_>, beside: &[Overlay]) -> Result<OverlayFile> {
    let [local_ip, patch_port, arp_responder, fdb, tunnels, networks] = root.record(KEYS)?;
    let local_ip = root.require("local_ip", local_ip)?;
    let mut settings = Settings::new(local_ip.parse(parse_address)?);
    if settings.local_ip.is_unspecified() || settings.local_ip.is_multicast() {
        return Err(local_ip.error("expected the address of this host that its tunnels start at"));
    }
    if let Some(name) = patch_port {
        let text = name.text()?.trim();
        if !(1..=MAX_NAME_LEN).contains(&text.len()) || text.contains('\0') {
            return Err(name.error(format_args!(
                "expected the name of a port, of at most {MAX_NAME_LEN} bytes"
            )));
        }
        settings = settings.patch_port(text);
    }
    if let Some(flag) = arp_responder {
        settings = settings.arp_responder(flag.boolean()?);
    }
    if let Some(tunnels) = tunnels {
        settings = settings.tunnels(tunnel_options(&tunnels)?);
    }

    let fdb = fdb.map_or(Ok(Vec::new()), |fdb| servers(&fdb))?;
    let mut reader = Reader {
        has_fdb: !fdb.is_empty(),
        overlay: Overlay::new(settings),
        warnings: Vec::new(),
        skipped: HashSet::new(),
        beside,
    };
    if let Some(networks) = networks {
        networks
            .fields()?
            .iter()
            .try_for_each(|network| reader.network(network))?;
    }
    Ok(OverlayFile {
        overlay: reader.overlay,
        fdb,
        warnings: reader.warnings,
    })
}

fn servers(list: &Cursor<'_>) -> Result<Vec<Remote>> {
    if list.text()?.len() > MAX_SERVERS_LEN {
        return Err(list.error(format_args!(
            "the list of servers passes the limit of {MAX_SERVERS_LEN} bytes"
        )));
    }
    let servers: Vec<Remote> = list.parse(|text| {
        text.split(',')
            .map(|server| server.trim().parse())
            .collect()
    })?;
    if servers.iter().any(Remote::is_passive) {
        return Err(list.error("hosts connect to the database; use tcp:, ssl: or unix:"));
    }
    Ok(servers)
}

fn tunnel_options(table: &Cursor<'_>) -> Result<TunnelOptions> {
    let [udp_port, df_default, csum, tos] =
        table.record(["vxlan_udp_port", "df_default", "csum", "tos"])?;
    let mut options = TunnelOptions::default();
    if let Some(port) = udp_port {
        let in_range = |port: i128| u16::try_from(port).ok().filter(|&port| port > 0);
        options = options.vxlan_udp_port(
            port.integer(|port| in_range(port).ok_or("expected a port from 1 to 65535"))?,
        );
    }
    if let Some(flag) = df_default {
        options = options.df_default(flag.boolean()?);
    }
    if let Some(flag) = csum {
        options = options.csum(flag.boolean()?);
    }
    if let Some(tos) = tos {
        const EXPECTED: &str =
            r#"expected "inherit", or a ToS byte from 0 to 252 with its two ECN bits clear"#;
        let fixed = |byte: i128| {
            u8::try_from(byte)
                .ok()
                .filter(|byte| byte % 4 == 0)
                .map(|byte| Tos::Dscp(byte >> 2))
        };
        options = options.tos(match tos.value() {
            Value::Text(text) if text.trim().eq_ignore_ascii_case("inherit") => Tos::Inherit,
            _ => tos
                .integer(|byte| fixed(byte).ok_or(EXPECTED))
                .map_err(|_| tos.error(EXPECTED))?,
        });
    }
    Ok(options)
}

struct Reader<'a> {
    has_fdb: bool,
    overlay: Overlay,
    warnings: Vec<FileError>,
    /// The remotes that have been warned of.
    skipped: HashSet<IpAddr>,
    beside: &'a [Overlay],
}

impl Reader<'_> {
    fn network(&mut self, table: &Cursor<'_>) -> Result<()> {
        let [kind, segment, vlan, ports] =
            table.record(["network_type", "segment_id", "local_vlan", "ports"])?;
        let kind: TunnelType = table.require("network_type", kind)?.parse(str::parse)?;
        let (segment, vlan) = (
            table.require("segment_id", segment)?,
            table.require("local_vlan", vlan)?,
        );
        let network = Network {
            kind,
            segment_id: segment.integer(|id| Network::check_segment(kind, id))?,
            local_vlan: vlan.integer(Network::check_vlan)?,
        };
        let overlays = self
            .beside
            .iter()
            .map(|other| (other, " (that network is in another file)"));
        for (overlay, note) in overlays.chain([(&self.overlay, "")]) {
            let culprit = |key: &str| if key == "local_vlan" { vlan } else { segment };
            overlay
                .check_free(network)
                .map_err(|(key, error)| culprit(key).error(format_args!("{error}{note}")))?;
        }
        self.overlay
            .add_network(table.key(), network)
            .map_err(|error| table.key_error(error))?;
        let Some(ports) = ports else { return Ok(()) };
        let hosts = ports.fields()?;
        if self.has_fdb && kind == TunnelType::Vxlan && !hosts.is_empty() {
            return Err(ports.key_error(
                "with fdb, a VXLAN network's ports come from the database; remove them here",
            ));
        }
        hosts
            .iter()
            .try_for_each(|host| self.host(table.key(), host))
    }

    fn host(&mut self, network: &str, list: &Cursor<'_>) -> Result<()> {
        let spelling = list.key().trim();
        let remote = parse_address(spelling)
            .and_then(check_remote)
            .map_err(|error| match list.value() {
                Value::Table(_) => list.key_error(format_args!(
                    "{error}; in TOML, put an address that is a key in quotes"
                )),
                _ => list.key_error(error),
            })?;
        if !self.overlay.settings.same_family(remote) && self.skipped.insert(remote) {
            let warning = self.overlay.wrong_family(remote);
            self.warn(|| list.key_error(warning));
        }
        for item in list.items(&format!("a list, each of whose entries is {ENTRY}"))? {
            let entry = entry(&item)?;
            if self.overlay.settings.reaches(remote) {
                self.check(network, remote, entry, &item)?;
                self.overlay.insert(network, remote, Some(spelling), entry);
            }
        }
        if self.overlay.tunnels.len() > MAX_TUNNELS {
            return Err(list.key_error(format_args!(
                "this host passes the limit of {MAX_TUNNELS} tunnels, which is all a bridge holds"
            )));
        }
        Ok(())
    }

    /// A message may move a MAC, but a file has no order in time.
    fn check(
        &mut self,
        network: &str,
        remote: IpAddr,
        entry: FdbEntry,
        item: &Cursor<'_>,
    ) -> Result<()> {
        let FdbEntry::Mac(mac, address) = entry else {
            return self
                .overlay
                .check_flood_room(network, [remote])
                .map_err(|error| item.error(error));
        };
        let Some((_, fdb)) = self.overlay.find(network) else {
            return Ok(());
        };
        if let Some(other) = fdb.host_of(mac).filter(|&other| other != remote) {
            return Err(item.error(format_args!(
                "{mac} is behind two hosts, {other} and {remote}; remove one"
            )));
        }
        if let IpAddr::V4(address) = address
            && let Some(other) = fdb
                .mac_of(address)
                .filter(|&other| other != mac && self.overlay.settings.arp_responder)
        {
            self.warn(|| {
                item.error(format_args!(
                    "{address} also belongs to {other}; the ARP responder answers with {mac}"
                ))
            });
        }
        Ok(())
    }

    fn warn(&mut self, warning: impl FnOnce() -> FileError) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning());
        }
    }
}

fn entry(item: &Cursor<'_>) -> Result<FdbEntry> {
    if matches!(item.value(), Value::Text(text) if text.trim().eq_ignore_ascii_case("flood")) {
        return Ok(FdbEntry::Flood);
    }
    let mut parts = item.items(ENTRY)?;
    let (Some(mac), Some(address), None) = (parts.next(), parts.next(), parts.next()) else {
        return Err(item.error(format_args!("expected {ENTRY}")));
    };
    FdbEntry::from_pair(mac.parse(parse_mac)?, address.parse(parse_address)?)
        .map_err(|error| mac.error(error))
}
