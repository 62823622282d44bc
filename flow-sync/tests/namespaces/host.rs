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
fn run(namespace: &Namespace, line: &str) {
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
}

pub struct NamespaceHost {
    pub lab: Lab,
    vm: Namespace,
    number: u8,
}

impl NamespaceHost {
    /// A host with `overlay.json` written, and nothing on `br0` but the patch port.
    pub fn new(number: u8, Underlay(underlay): &Underlay) -> Self {
        let [host, vm] = [(); 2].map(|()| Namespace::new().unwrap());
        add_cable(underlay, &format!("host{number}"), &host);
        run(underlay, &format!("ip link set host{number} master lan up"));
        add_cable(&host, "vif", &vm);
        // The host's kernel must not answer ARP on the devices that the switch reads.
        run(&host, "ip link set eth0 arp off up");
        run(&host, "ip link set vif arp off up");

        let (mac, ip) = (vm_mac(number), vm_ip(number));
        run(&vm, &format!("ip link set eth0 address {mac} mtu 1450 up"));
        run(&vm, &format!("ip address add {ip}/24 dev eth0"));
        // The userspace datapath does not fill in checksums, so ping would work and TCP would not.
        run(&vm, "ethtool --offload eth0 tx off");

        let lab = Lab {
            ovs: Sandbox::start_in(&host).unwrap(),
        };
        // br-int is a plain learning switch, which needs no help after a restart.
        lab.vsctl(&format!(
            "add-br br-phy -- add-port br-phy eth0 -- set bridge br-phy datapath_type=netdev \
             other_config:hwaddr=02:00:00:00:00:0{number} \
             -- add-br br-int -- set bridge br-int datapath_type=netdev \
             -- add-port br-int vif tag={number} \
             -- add-br br0 -- set bridge br0 datapath_type=netdev fail_mode=secure"
        ));
        lab.add_patch_ports();
        run(
            &host,
            &format!("ip address add 192.0.2.{number}/24 dev br-phy"),
        );
        run(&host, "ip link set br-phy up");

        let remotes = NUMBERS.into_iter().filter(|other| *other != number);
        let ports = remotes.map(|n| {
            (
                format!("192.0.2.{n}"),
                json!(["flood", [vm_mac(n), vm_ip(n)]]),
            )
        });
        lab.write_overlay(&overlay(number, number, ports.collect()));
        Self { lab, vm, number }
    }

    /// Whether this host's VM gets an answer from the other's within a second.
    pub fn pings(&self, other: &Self) -> bool {
        let args = ["-n", "-c1", "-i0.2", "-w1", &vm_ip(other.number)];
        match self.vm.run("ping", args) {
            Ok(_) => true,
            Err(Error::Failed { status, .. }) if status.code() == Some(1) => false,
            Err(error) => panic!("{error}"),
        }
    }

    /// Both ends of a new connection from this host's VM to the other's.
    pub fn connect(&self, other: &Self) -> io::Result<[TcpStream; 2]> {
        let listen = || TcpListener::bind((vm_ip(other.number), 0)).unwrap();
        let listener = other.vm.enter(listen).unwrap();
        let address = listener.local_addr().unwrap();
        let dial = || TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
        let ends = [self.vm.enter(dial).unwrap()?, listener.accept()?.0];
        for end in &ends {
            end.set_read_timeout(Some(TRANSFER_TIMEOUT))?;
            end.set_write_timeout(Some(TRANSFER_TIMEOUT))?;
        }
        Ok(ends)
    }
}
