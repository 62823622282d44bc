//! Restarts under Neutron's real agent. `scripts/test-neutron` installs that, and runs these.

use std::collections::BTreeSet;
use std::{env, fs};

use ovs_sandbox::{Daemon, wait_until};
use serde_json::Value;
use testkit::command::{Lab, Process};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn scenario() -> String {
    format!("{ROOT}/samples/neutron/mixed/agent.json")
}

/// A compute node whose agent has set it up, and a `flow-sync host` that has seen that.
struct Node {
    agent: Option<Process>,
    host: Process,
    lab: Lab,
}

impl Node {
    fn new() -> Self {
        let lab = Lab::without_bridge();
        let settings: Value = serde_json::from_slice(&fs::read(scenario()).unwrap()).unwrap();
        lab.ovs.add_bridge("br-int").unwrap();
        for port in settings["local_ports"].as_array().unwrap() {
            let (name, id, mac) = (
                port["name"].as_str().unwrap(),
                &port["id"],
                &port["mac_address"],
            );
            lab.vsctl(&format!(
                "add-port br-int {name} -- set interface {name} type=dummy \
                 external_ids:iface-id={id} external_ids:attached-mac={mac}"
            ));
        }
        let host = lab.spawn("host --state-dir state");
        let agent = None;
        let mut node = Self { agent, host, lab };
        node.start_agent();
        node.wait_for_agent("iteration:1 completed", 1);
        wait_until("the host", || {
            node.lab.flow_sync("status").code() == Some(0)
        })
        .unwrap();
        node
    }

    fn start_agent(&mut self) {
        let python = env::var("NEUTRON_PYTHON").expect("run scripts/test-neutron");
        let mut agent = self.lab.ovs.command(python);
        agent.args(["-B", &format!("{ROOT}/tests/neutron/agent.py"), &scenario()]);
        self.agent = Some(self.lab.spawn_command(&mut agent));
    }

    fn agent_log(&self) -> String {
        fs::read_to_string(self.lab.ovs.dir().join("agent.log")).unwrap_or_default()
    }

    #[track_caller]
    fn wait_for_agent(&self, needle: &str, count: usize) {
        let waited = wait_until(needle, || self.agent_log().matches(needle).count() >= count);
        assert!(waited.is_ok(), "{}", self.agent_log());
    }

    /// The flows of both bridges. Conjunction ids and the order of outputs differ from one
    /// building to the next, so only tables, priorities and other matches are compared.
    fn flows(&self) -> Vec<String> {
        let dumps = ["br-int", "br-tun"].map(|it| self.lab.ovs.dump_flows(it).unwrap());
        let key = |flow: &String| {
            let fields = flow.split(" actions=").next().unwrap().split(',');
            String::from_iter(fields.filter(|it| !it.starts_with("conj_id=")))
        };
        let mut keys = Vec::from_iter(dumps.concat().iter().map(key));
        keys.sort_unstable();
        keys
    }

    fn controllers(&self) -> String {
        (self.lab).vsctl("--columns=_uuid,type,other_config,external_ids list controller")
    }

    fn restart_under_a_hold(&self) {
        self.lab.ovs.kill(Daemon::Switch).unwrap();
        let begin = |args: &str| self.lab.flow_sync(&format!("hitless begin {args}"));
        begin("").exits(0).says("has a primary controller");
        begin("--demote-controllers").exits(0).says("holding until");
        self.lab.ovs.launch(Daemon::Switch).unwrap();
        let end = self.lab.flow_sync("hitless end --timeout 1h");
        end.exits(0).says("2 controllers demoted");
    }
}

#[test]
fn the_agent_notices_each_restart_and_no_stale_flow_is_left() {
    let node = Node::new();
    let (flows, controllers) = (node.flows(), node.controllers());
    for round in 1..=10 {
        let repairs = node.host.log().matches("repaired").count();
        node.restart_under_a_hold();
        node.wait_for_agent("OVS is restarted", round);
        node.wait_for_agent("Configuration for devices up", round + 1);
        let _ = wait_until("the agent's flows", || node.flows() == flows);
        assert_eq!(node.flows(), flows);
        assert_eq!(node.controllers(), controllers);
        // A flush at the release would have needed a second restore of each bridge.
        let log = node.host.log();
        let restores = log
            .lines()
            .filter(|it| it.contains("repaired"))
            .skip(repairs);
        assert_eq!(
            restores.filter(|it| !it.contains(" 0 added")).count(),
            2,
            "{log}"
        );
    }
}

#[test]
fn with_the_server_down_no_flow_that_the_agent_had_is_withdrawn() {
    let node = Node::new();
    let flows = node.flows();
    fs::write(node.lab.ovs.dir().join("server_down"), "").unwrap();
    node.restart_under_a_hold();
    node.wait_for_agent("OVS is restarted", 1);
    node.wait_for_agent("MessagingTimeout: the server is down", 4);
    let now = node.flows();
    assert!(flows.iter().all(|it| now.contains(it)), "{now:#?}");
}

#[test]
fn a_rollback_cures_the_sweep_of_an_agent_whose_messages_are_lost() {
    let mut node = Node::new();
    let tunnel_flows = |node: &Node| {
        let flows = node.lab.ovs.dump_flows("br-tun").unwrap();
        // A `learn` action has the cookie too, and the agent floods in no fixed order.
        let without_cookie = |flow: &String| {
            let (cookie, rest) = flow.split_once(", ").unwrap();
            let rest = rest.replace(cookie, "");
            BTreeSet::from_iter(rest.split(',').map(str::to_owned))
        };
        BTreeSet::from_iter(flows.iter().map(without_cookie))
    };
    let on_state = |node: &Node, verb: &str, args: &str| {
        (node.lab).flow_sync(&format!("{verb} br-tun --state-dir state {args}"))
    };
    node.agent = None;
    node.lab.flow_sync("status").exits(0);
    let good = tunnel_flows(&node);
    fs::write(node.lab.ovs.dir().join("messages_lost"), "").unwrap();
    node.lab.crash();
    let restore = || {
        let history = on_state(&node, "history", "--json").json();
        let mut revisions = history["revisions"].as_array()?.iter();
        revisions.find(|it| it["cause"] == "restore")?["revision"].as_u64()
    };
    wait_until("the restore", || restore().is_some()).unwrap();
    let restore = restore().unwrap();
    assert_eq!(tunnel_flows(&node), good);

    node.start_agent();
    node.wait_for_agent("iteration:1 completed", 2);
    // The agent sweeps when it next has a port to look at.
    (node.lab).vsctl("add-port br-int spare -- set interface spare type=dummy");
    let status = || node.lab.flow_sync("status br-tun");
    wait_until("the sweep", || status().stdout.contains("swept away")).unwrap();
    let swept = tunnel_flows(&node);
    assert!(swept.is_subset(&good), "{swept:#?}");
    assert!(swept.len() < good.len());
    println!("{}", status().says("flow-sync rollback").stdout);
    println!("{}", node.lab.flow_sync("doctor").stdout);
    let went = || on_state(&node, "history", &format!("--since {restore} --table 20"));
    wait_until("the sweep's revision", || went().stdout.contains("\n- ")).unwrap();
    println!("{}{}", on_state(&node, "history", "").stdout, went().stdout);

    for flags in ["--add-only", ""] {
        let rollback = on_state(&node, "rollback", &format!("--to {restore} {flags}"));
        println!("{}{}", rollback.exits(0).stdout, rollback.stderr);
        assert_eq!(tunnel_flows(&node), good);
    }
    let status = node.lab.flow_sync("status br-tun --json").exits(0).json();
    assert_eq!(status["daemons"][0]["problems"], Value::Array(Vec::new()));
    node.lab.crash();
    node.wait_for_agent("OVS is restarted", 1);
    wait_until("the flows", || tunnel_flows(&node) == good).unwrap();
}
