//! A tunnel bridge of any size, shaped as Neutron's l2population leaves it.

use std::io::{self, Write};
use std::net::Ipv4Addr;

use anyhow::{Result, bail, ensure};
use ovs_sandbox::Sandbox;

const FIRST_OFPORT: u32 = 10;
const LAST_OFPORT: u32 = 0xfeff;
const FIRST_VNI: u32 = 1000;
const VLANS: u32 = 4094;
const VLAN_PRESENT: u32 = 0x1000;
/// A MAC's number fills the last three bytes of its addresses.
const MOST_MACS: u32 = 1 << 24;
const HOSTS_IN_A_FLOOD: u32 = 20;
/// The range that RFC 2544 sets aside for benchmarks.
const UNDERLAY: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
/// Keeps a command line well within the kernel's limit.
const PORTS_IN_A_TRANSACTION: usize = 1000;

/// The tunnel ports and flows for some remote hosts, networks and MAC addresses.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    hosts: u32,
    networks: u32,
    macs: u32,
}

impl Workload {
    /// Refuses sizes for which port numbers, VLANs or addresses would run out.
    pub fn new(hosts: u32, networks: u32, macs: u32) -> Result<Self> {
        for (name, count, range) in [
            ("hosts", hosts, 1..=LAST_OFPORT - FIRST_OFPORT + 1),
            ("networks", networks, 1..=VLANS),
            ("macs", macs, 0..=MOST_MACS),
        ] {
            ensure!(range.contains(&count), "{name} must be in {range:?}");
        }
        Ok(Self {
            hosts,
            networks,
            macs,
        })
    }

    /// The same hosts and networks, with more MACs.
    pub fn with_macs_times(&self, factor: u32) -> Result<Self> {
        Self::new(self.hosts, self.networks, self.macs.saturating_mul(factor))
    }

    /// How many MACs there are.
    pub fn macs(&self) -> u32 {
        self.macs
    }

    /// How many flows there are: one for each host, and two for each network and MAC.
    pub fn flow_count(&self) -> usize {
        (self.hosts + 2 * self.networks + 2 * self.macs) as usize
    }

    /// Adds a VXLAN port for each host, with the number that the flows use for it.
    pub fn add_ports(&self, ovs: &Sandbox, bridge: &str) -> Result<()> {
        let commands: Vec<_> = (0..self.hosts)
            .map(|host| {
                let address = UNDERLAY.to_bits() + host;
                format!(
                    "-- add-port {bridge} vxlan-{address:08x} -- set interface vxlan-{address:08x} \
                     type=vxlan options:remote_ip={} options:key=flow ofport_request={}",
                    Ipv4Addr::from_bits(address),
                    self.ofport(host),
                )
            })
            .collect();
        for transaction in commands.chunks(PORTS_IN_A_TRANSACTION) {
            ovs.vsctl(transaction.iter().flat_map(|command| command.split(' ')))?;
        }
        let failed = ovs.vsctl("--bare --columns=error find interface ofport=-1".split(' '))?;
        if let Some(error) = failed.lines().next() {
            bail!("a tunnel port failed: {error}");
        }
        Ok(())
    }

    /// Writes the flows in `ovs-ofctl` syntax, one on each line.
    pub fn write_flows(&self, mut out: impl Write) -> io::Result<()> {
        let hosts = (0..self.hosts).map(|host| self.host_flow(host));
        let networks = (0..self.networks).flat_map(|network| self.network_flows(network));
        let macs = (0..self.macs).flat_map(|mac| self.mac_flows(mac));
        for flow in hosts.chain(networks).chain(macs) {
            writeln!(out, "cookie=0x5eed,{flow}")?;
        }
        out.flush()
    }

    fn ofport(&self, host: u32) -> u32 {
        host % self.hosts + FIRST_OFPORT
    }

    fn host_flow(&self, host: u32) -> String {
        let port = self.ofport(host);
        format!("table=0,priority=1,in_port={port},actions=goto_table:4")
    }

    /// The flow that tags what comes from a tunnel, and the one that floods.
    fn network_flows(&self, network: u32) -> [String; 2] {
        let (vlan, vni) = (network + 1, FIRST_VNI + network);
        let outputs: Vec<_> = (0..self.hosts.min(HOSTS_IN_A_FLOOD))
            .map(|member| format!("output:{}", self.ofport(network * 7 + member)))
            .collect();
        [
            format!(
                "table=4,priority=1,tun_id={vni},\
                 actions=push_vlan:0x8100,set_field:{}->vlan_vid,goto_table:10",
                VLAN_PRESENT | vlan
            ),
            format!(
                "table=22,priority=1,dl_vlan={vlan},actions=pop_vlan,set_field:{vni}->tun_id,{}",
                outputs.join(",")
            ),
        ]
    }

    /// The unicast flow and the ARP responder.
    fn mac_flows(&self, number: u32) -> [String; 2] {
        let network = number % self.networks;
        let (vlan, vni, port) = (network + 1, FIRST_VNI + network, self.ofport(number));
        let [_, a, b, c] = number.to_be_bytes();
        let mac = format!("fa:16:3e:{a:02x}:{b:02x}:{c:02x}");
        let ip = Ipv4Addr::new(10, a, b, c);
        [
            format!(
                "table=20,priority=2,dl_vlan={vlan},dl_dst={mac},\
                 actions=pop_vlan,set_field:{vni}->tun_id,output:{port}"
            ),
            format!(
                "table=21,priority=1,arp,dl_vlan={vlan},arp_tpa={ip},actions=set_field:2->arp_op,\
                 move:NXM_NX_ARP_SHA[]->NXM_NX_ARP_THA[],move:NXM_OF_ARP_SPA[]->NXM_OF_ARP_TPA[],\
                 set_field:{mac}->arp_sha,set_field:{ip}->arp_spa,\
                 move:NXM_OF_ETH_SRC[]->NXM_OF_ETH_DST[],set_field:{mac}->eth_src,IN_PORT"
            ),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_switch_takes_every_port_and_keeps_every_flow_apart() {
        let workload = Workload::new(30, 4, 300).unwrap();
        let ovs = Sandbox::start().unwrap();
        ovs.add_bridge("br0").unwrap();
        workload.add_ports(&ovs, "br0").unwrap();
        let mut flows = Vec::new();
        workload.write_flows(&mut flows).unwrap();
        ovs.ofctl_with_input(["add-flows", "br0", "-"], str::from_utf8(&flows).unwrap())
            .unwrap();

        assert_eq!(workload.flow_count(), 638);
        assert_eq!(ovs.dump_flows("br0").unwrap().len(), 638);
        let ports = ovs.ofctl(["show", "br0"]).unwrap();
        assert!(ports.contains(" 10(vxlan-") && ports.contains(" 39(vxlan-"));
    }

    #[test]
    fn sizes_that_do_not_fit_are_refused() {
        assert!(Workload::new(65270, 4094, 1 << 24).is_ok());
        assert!(Workload::new(0, 1, 1).is_err());
        assert!(Workload::new(65271, 1, 1).is_err());
        assert!(Workload::new(1, 0, 1).is_err());
        assert!(Workload::new(1, 4095, 1).is_err());
        assert!(Workload::new(1, 1, (1 << 24) + 1).is_err());
    }
}
