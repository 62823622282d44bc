//! The container-network example, through a restart of the switch and one of its own.

use std::fs::{self, File};
use std::io::Write;
use std::process::{ChildStdin, Stdio};

use ovs_sandbox::{Daemon, Sandbox, wait_until};

use super::await_sent;
use crate::example::{Running, example};
use crate::support::BRIDGE;

const LASTING: [&str; 5] = [
    r#"{"pod": {"name": "web", "ip": "10.1.0.2"}}"#,
    r#"{"pod": {"name": "client", "ip": "10.1.0.3"}}"#,
    r#"{"node": {"ip": "192.0.2.11", "subnet": "10.2.0.0"}}"#,
    r#"{"service": {"id": 1, "ip": "10.96.0.1", "port": 80, "backends": ["10.1.0.2"]}}"#,
    r#"{"allow": {"id": 1, "from": ["10.1.0.3"], "to": ["10.1.0.2"], "port": 80}}"#,
];
const PASSING: [&str; 4] = [
    r#"{"pod": {"name": "job", "ip": "10.1.0.4"}}"#,
    r#"{"node": {"ip": "192.0.2.12", "subnet": "10.3.0.0"}}"#,
    r#"{"service": {"id": 2, "ip": "10.96.0.2", "port": 80, "backends": ["10.1.0.4"]}}"#,
    r#"{"allow": {"id": 2, "from": ["10.1.0.3"], "to": ["10.1.0.4"], "port": 80}}"#,
];

struct ContainerAgent<'a> {
    ovs: &'a Sandbox,
    input: ChildStdin,
    orders: usize,
    _running: Running,
}

impl<'a> ContainerAgent<'a> {
    fn start(ovs: &'a Sandbox, orders: &[&str]) -> Self {
        let mut command = example(ovs, "container_agent");
        let output = File::create(ovs.dir().join("output")).unwrap();
        command
            .args([BRIDGE, "192.0.2.10"])
            .stdin(Stdio::piped())
            .stdout(output);
        let mut running = Running::start(&mut command);
        let mut input = running.input();
        writeln!(input, "{}\n\"start\"", orders.join("\n")).unwrap();
        let agent = Self {
            ovs,
            input,
            orders: orders.len() + 1,
            _running: running,
        };
        agent.await_output("ready", agent.orders);
        agent
    }

    fn order(&mut self, orders: &[&str]) {
        writeln!(self.input, "{}", orders.join("\n")).unwrap();
        self.orders += orders.len();
        self.await_output("ready", self.orders);
    }

    fn await_output(&self, words: &str, count: usize) {
        let output = || fs::read_to_string(self.ovs.dir().join("output")).unwrap();
        let result = wait_until(words, || output().matches(words).count() == count);
        assert!(result.is_ok(), "{}", output());
    }
}

/// The bridge's ports, flows, groups and meters.
fn state(ovs: &Sandbox) -> Vec<String> {
    let dumps = ["dump-groups", "dump-meters"].map(|it| ovs.ofctl([it, BRIDGE]).unwrap());
    let text = dumps.concat() + &ovs.vsctl(["list-ports", BRIDGE]).unwrap();
    let mut lines = ovs.dump_flows(BRIDGE).unwrap();
    lines.extend(
        text.lines()
            .filter(|it| !it.contains("xid"))
            .map(str::to_owned),
    );
    lines.sort();
    lines
}

/// Sends a TCP packet from the client.
fn connect(ovs: &Sandbox, from_port: u16, address: &str, port: u16) {
    let packet = format!(
        "eth(src=02:00:0a:01:00:03,dst=02:00:00:00:00:01),eth_type(0x0800),ipv4(src=10.1.0.3,\
         dst={address},proto=6,tos=0,ttl=64,frag=no),tcp(src={from_port},dst={port}),tcp_flags(syn)"
    );
    ovs.appctl(["netdev-dummy/receive", "client", &packet])
        .unwrap();
}

fn number_of(ovs: &Sandbox, port: &str) -> u16 {
    let number = ovs.vsctl(["get", "interface", port, "ofport"]).unwrap();
    number.trim().parse().unwrap()
}

#[test]
fn it_loses_and_leaks_nothing() {
    let ovs = &Sandbox::start().unwrap();
    let mut agent = ContainerAgent::start(ovs, &LASTING);
    let lasting = state(ovs);
    let outputs = |packet: &str| ovs.trace(BRIDGE, packet).unwrap().outputs().to_vec();
    let to_web = |from: &str, port: u16| {
        outputs(&format!(
            "in_port=client,tcp,nw_src={from},nw_dst=10.1.0.2,tcp_dst={port}"
        ))
    };
    assert_eq!(to_web("10.1.0.3", 80), ["web"]);
    assert_eq!(
        [to_web("10.1.0.3", 81), to_web("10.1.0.9", 80)],
        [[""; 0]; 2]
    );
    assert_eq!(
        outputs("in_port=web,arp,arp_op=1,arp_tpa=10.1.0.3"),
        ["web"]
    );
    connect(ovs, 1000, "10.96.0.1", 80);
    await_sent(ovs, number_of(ovs, "web"), 1);
    connect(ovs, 1001, "10.1.0.2", 22);
    agent.await_output("denied from client", 1);

    agent.order(&PASSING);
    let all = state(ovs);
    assert!(
        all.contains(&"job".to_owned()) && all.len() > lasting.len() + 10,
        "{all:#?}"
    );
    ovs.restart(Daemon::Switch).unwrap();
    wait_until("everything to return", || state(ovs) == all).unwrap();
    connect(ovs, 1002, "10.96.0.2", 80);
    await_sent(ovs, number_of(ovs, "job"), 1);

    drop(agent);
    ovs.appctl(["vlog/set", "vconn:console:dbg"]).unwrap();
    ovs.appctl(["vlog/disable-rate-limit", "vconn"]).unwrap();
    let agent = ContainerAgent::start(ovs, &[&LASTING[..], &PASSING].concat());
    let log = ovs.log(Daemon::Switch).unwrap();
    assert!(
        log.contains("OFPST_FLOW request") && !log.contains("BUNDLE_CONTROL"),
        "{log}"
    );
    assert_eq!(state(ovs), all);

    // Some things went while it was down.
    drop(agent);
    let mut agent = ContainerAgent::start(ovs, &LASTING);
    assert_eq!(state(ovs), lasting);
    agent.order(&[r#"{"delete": "pod/web"}"#]);
    assert!(!state(ovs).contains(&"web".to_owned()));
}
