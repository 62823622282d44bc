//! Ping and TCP cross an overlay of three hosts, through an outage and its repair.
//!
//! This needs root: run `scripts/test-namespaces`. Every device is in a namespace with no name,
//! which goes with the test's process, however that ends.

mod fleet;
mod host;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use ovs_sandbox::{Daemon, wait_until};

use host::{NamespaceHost, Underlay, Vm};

#[track_caller]
fn wait_for_ping(from: &Vm, to: &Vm) {
    wait_until("an answer to ping", || from.pings(to)).unwrap();
}

/// Sends enough to fill many packets of the full size.
#[track_caller]
fn assert_carries_data([sender, receiver]: &mut [TcpStream; 2]) {
    let sent: Vec<u8> = (0..=250).cycle().take(100_000).collect();
    let mut received = vec![0; sent.len()];
    thread::scope(|scope| {
        scope.spawn(|| sender.write_all(&sent).unwrap());
        receiver.read_exact(&mut received).unwrap();
    });
    assert!(received == sent, "the data changed on the way");
}

#[test]
fn traffic_stops_after_a_restart_without_flow_sync_and_resumes_by_itself_with_it() {
    let underlay = Underlay::new();
    let hosts = host::NUMBERS.map(|number| NamespaceHost::new(number, &underlay));
    let ([one, two, three], lab) = (hosts.each_ref().map(|it| &it.vm), &hosts[0].lab);
    for host in &hosts {
        host.lab.flow_sync("apply br0 overlay.json").exits(0);
    }
    for (from, to) in [(one, two), (one, three), (two, three)] {
        wait_for_ping(from, to);
        assert_carries_data(&mut from.connect(to).unwrap());
    }
    let mut connection = one.connect(two).unwrap();

    lab.ovs.restart(Daemon::Switch).unwrap();
    assert!(!one.pings(two) && !three.pings(one));
    assert!(one.connect(three).is_err());
    wait_for_ping(two, three);

    let _daemon = lab.run("overlay.json");
    wait_for_ping(one, two);
    assert_carries_data(&mut connection);

    lab.ovs.kill(Daemon::Switch).unwrap();
    assert!(!one.pings(two));
    lab.ovs.launch(Daemon::Switch).unwrap();
    wait_for_ping(one, two);
    wait_for_ping(three, one);
    assert_carries_data(&mut connection);
    assert_carries_data(&mut three.connect(one).unwrap());
}
