//! Two switches whose underlay is a Unix socket.

use std::fs;

use ovs_sandbox::wait_until;
use serde_json::{Value, json};
use testkit::command::Lab;
use testkit::command::overlay::{overlay, tunnel};

use crate::frames::{Frame, tagged};

const CAPTURE: &str = "patch-int.pcap";
const PCAP_FILE_HEADER: usize = 24;
const PCAP_RECORD_HEADER: usize = 16;

/// Host 1 or 2. Its `patch-int` is a dummy port, where the test stands in for the VMs.
pub struct Host {
    pub lab: Lab,
    number: u8,
}

impl Host {
    pub fn pair() -> [Self; 2] {
        let [one, two] = [1, 2].map(|number| Self {
            lab: Lab::without_bridge(),
            number,
        });
        let wire = one.lab.ovs.dir().join("wire");
        one.plug_in(&format!("pstream=punix:{}", wire.display()));
        two.plug_in(&format!("stream=unix:{}", wire.display()));
        let is_connected = || {
            two.appctl("netdev-dummy/conn-state eth0")
                .contains(": connected")
        };
        wait_until("the wire", is_connected).unwrap();
        [one, two]
    }

    fn plug_in(&self, wire: &str) {
        let (me, peer) = (self.number, self.peer());
        self.lab.ovs.add_bridge("br0").unwrap();
        self.lab.vsctl(&format!(
            "add-br br-phy -- set bridge br-phy other_config:hwaddr=02:00:00:00:00:0{me} \
             -- add-port br-phy eth0 -- set interface eth0 type=dummy options:{wire} \
             -- add-port br0 patch-int \
             -- set interface patch-int type=dummy options:tx_pcap={CAPTURE}"
        ));
        self.appctl(&format!("netdev-dummy/ip4addr br-phy 192.0.2.{me}/24"));
        self.appctl("ovs/route/add 192.0.2.0/24 br-phy");
        self.appctl(&format!(
            "tnl/neigh/set br-phy 192.0.2.{peer} 02:00:00:00:00:0{peer}"
        ));
    }

    fn appctl(&self, args: &str) -> String {
        self.lab.ovs.appctl(args.split_whitespace()).unwrap()
    }

    fn peer(&self) -> u8 {
        3 - self.number
    }

    /// The hosts know the network by different VLANs.
    fn vlan(&self) -> u8 {
        10 * self.number
    }

    /// An overlay with these l2population entries for the other host.
    pub fn overlay(&self, entries: Value) -> Value {
        let peer = format!("192.0.2.{}", self.peer());
        overlay(self.number, self.vlan(), json!({ peer: entries }))
    }

    #[track_caller]
    pub fn apply(&self, entries: Value) {
        self.lab.apply_overlay(&self.overlay(entries)).exits(0);
    }

    pub fn send(&self, frame: &[u8]) {
        self.send_on_vlan(frame, self.vlan());
    }

    pub fn send_on_vlan(&self, frame: &[u8], vlan: u8) {
        // A tunnel with `local_ip` sends only if the kernel's routes call that address local, and
        // a dummy switch has none. Without the option, the route supplies the same address.
        let tunnel = tunnel(self.peer());
        self.lab
            .vsctl(&format!("remove interface {tunnel} options local_ip"));
        let bytes = tagged(frame, vlan).into_iter();
        let hex: String = bytes.map(|byte| format!("{byte:02x}")).collect();
        self.appctl(&format!("netdev-dummy/receive patch-int {hex}"));
    }

    /// Checks all that the VMs have received. Frames keep their order, so one that was sent before
    /// the last of these and is not among them was dropped.
    #[track_caller]
    pub fn expect(&self, frames: &[Frame]) {
        let expected: Vec<_> = frames.iter().map(|f| tagged(f, self.vlan())).collect();
        wait_until("the frames", || self.received().len() >= expected.len()).unwrap();
        assert_eq!(self.received(), expected);
    }

    fn received(&self) -> Vec<Frame> {
        let capture = fs::read(self.lab.ovs.dir().join(CAPTURE)).unwrap();
        let mut rest = capture.get(PCAP_FILE_HEADER..).unwrap_or_default();
        let next_frame = || {
            let (header, body) = rest.split_at_checked(PCAP_RECORD_HEADER)?;
            let length = u32::from_ne_bytes(header[8..12].try_into().unwrap());
            let frame;
            (frame, rest) = body.split_at_checked(length as usize)?;
            Some(frame.to_vec())
        };
        std::iter::from_fn(next_frame).collect()
    }
}
