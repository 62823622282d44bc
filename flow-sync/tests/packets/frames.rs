//! Untagged Ethernet frames between numbered VMs.

pub type Frame = Vec<u8>;

pub const BROADCAST: [u8; 6] = [0xff; 6];

const SHORTEST_FRAME: usize = 60;

pub fn mac(vm: u8) -> [u8; 6] {
    [0xfa, 0x16, 0x3e, 0, 0, vm]
}

pub fn data(from: u8, to: [u8; 6]) -> Frame {
    frame(from, to, 0x88b5, b"across the overlay")
}

pub fn arp_request(from: u8, about: u8) -> Frame {
    frame(from, BROADCAST, 0x0806, &arp(1, from, [0; 6], about))
}

pub fn arp_reply(from: u8, to: u8) -> Frame {
    frame(from, mac(to), 0x0806, &arp(2, from, mac(to), to))
}

pub fn tagged(frame: &[u8], vlan: u8) -> Frame {
    let (addresses, rest) = frame.split_at(12);
    [addresses, &[0x81, 0, 0, vlan], rest].concat()
}

fn arp(operation: u8, sender: u8, target_mac: [u8; 6], target: u8) -> Vec<u8> {
    let ip = |vm| [198, 51, 100, vm];
    let header = [0, 1, 8, 0, 6, 4, 0, operation];
    [
        &header[..],
        &mac(sender),
        &ip(sender),
        &target_mac,
        &ip(target),
    ]
    .concat()
}

fn frame(from: u8, to: [u8; 6], ethertype: u16, payload: &[u8]) -> Frame {
    let mut frame = [&to[..], &mac(from), &ethertype.to_be_bytes(), payload].concat();
    frame.resize(SHORTEST_FRAME, 0);
    frame
}
