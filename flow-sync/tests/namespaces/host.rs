//! Hosts on the userspace datapath, each with one VM, joined by a Linux bridge.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use ovs_sandbox::{Error, Namespace, Sandbox};
use serde_json::json;
use testkit::command::Lab;
use testkit::command::overlay::{overlay, vm_ip, vm_mac};

pub const NUMBERS: [u8; 3] = [1, 2, 3];

/// Covers two retransmissions of a SYN.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(60);

#[track_caller]
pub fn run(namespace: &Namespace, line: &str) {
    let mut words = line.split_whitespace();
    namespace.run(words.next().unwrap(), words).unwrap();
}

/// Joins `device` in `here` to `eth0` in `there`.
fn add_cable(here: &Namespace, device: &str, there: &Namespace) {
    let there = there.path();
    let peer = format!("peer name eth0 netns {}", there.display());
    run(here, &format!("ip link add {device} type veth {peer}"));
}

pub struct Underlay(Namespace);

impl Underlay {
    pub fn new() -> Self {
        let namespace = Namespace::new().unwrap();
        run(&namespace, "ip link add lan up type bridge");
        Self(namespace)
    }

    /// A host whose switch has only `br-phy`, from which the userspace datapath sends its tunnels' packets.
    pub fn add_host(&self, number: u8, mtu: u16) -> (Namespace, Lab) {
        let host = Namespace::new().unwrap();
        add_cable(&self.0, &format!("host{number}"), &host);
        run(
            &self.0,
            &format!("ip link set host{number} master lan mtu {mtu} up"),
        );
        // The host's kernel must not answer ARP on the devices that the switch reads.
        run(&host, &format!("ip link set eth0 arp off mtu {mtu} up"));
        let ovs = Sandbox::start_in(&host).unwrap();
        let lab = Lab { ovs };
        lab.vsctl(&format!(
            "add-br br-phy -- add-port br-phy eth0 -- set bridge br-phy datapath_type=netdev \
             other_config:hwaddr=02:00:00:00:00:0{number} -- set interface br-phy mtu_request={mtu}"
        ));
        run(
            &host,
            &format!("ip address add 192.0.2.{number}/24 dev br-phy"),
        );
        run(&host, "ip link set br-phy up");
        (host, lab)
    }
}

pub struct NamespaceHost {
    pub lab: Lab,
    pub vm: Vm,
}

impl NamespaceHost {
    /// A host with `overlay.json` written, and nothing on `br0` but the patch port.
    pub fn new(number: u8, underlay: &Underlay) -> Self {
        let (host, lab) = underlay.add_host(number, 1500);
        let vm = Vm::new(number, &host, "vif", 1450);
        // br-int is a plain learning switch, which needs no help after a restart.
        lab.vsctl(&format!(
            "add-br br-int -- set bridge br-int datapath_type=netdev \
             -- add-port br-int vif tag={number} \
             -- add-br br0 -- set bridge br0 datapath_type=netdev fail_mode=secure"
        ));
        lab.add_patch_ports();

        let remotes = NUMBERS.into_iter().filter(|other| *other != number);
        let ports = remotes.map(|n| {
            (
                format!("192.0.2.{n}"),
                json!(["flood", [vm_mac(n), vm_ip(n)]]),
            )
        });
        lab.write_overlay(&overlay(number, number, ports.collect()));
        Self { lab, vm }
    }
}

pub struct Vm {
    namespace: Namespace,
    number: u8,
}

impl Vm {
    /// `device` is the host's end of its cable.
    pub fn new(number: u8, host: &Namespace, device: &str, mtu: u16) -> Self {
        let (vm, mac, ip) = (Namespace::new().unwrap(), vm_mac(number), vm_ip(number));
        add_cable(host, device, &vm);
        run(host, &format!("ip link set {device} arp off mtu {mtu} up"));
        run(&vm, &format!("ip link set eth0 address {mac} mtu {mtu} up"));
        run(&vm, &format!("ip address add {ip}/24 dev eth0"));
        // The userspace datapath does not fill in checksums, so ping would work and TCP would not.
        run(&vm, "ethtool --offload eth0 tx off");
        Self {
            namespace: vm,
            number,
        }
    }

    /// Whether this VM gets an answer from the other within a second.
    pub fn pings(&self, other: &Self) -> bool {
        let args = ["-n", "-c1", "-i0.2", "-w1", &vm_ip(other.number)];
        match self.namespace.run("ping", args) {
            Ok(_) => true,
            Err(Error::Failed { status, .. }) if status.code() == Some(1) => false,
            Err(error) => panic!("{error}"),
        }
    }

    /// Both ends of a new connection from this VM to the other.
    pub fn connect(&self, other: &Self) -> io::Result<[TcpStream; 2]> {
        let listen = || TcpListener::bind((vm_ip(other.number), 0)).unwrap();
        let listener = other.namespace.enter(listen).unwrap();
        let address = listener.local_addr().unwrap();
        let dial = || TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
        let ends = [self.namespace.enter(dial).unwrap()?, listener.accept()?.0];
        for end in &ends {
            end.set_read_timeout(Some(TRANSFER_TIMEOUT))?;
            end.set_write_timeout(Some(TRANSFER_TIMEOUT))?;
        }
        Ok(ends)
    }
}
