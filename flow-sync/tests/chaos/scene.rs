//! A daemon behind the relay, the tables that its bridge may hold, and the faults to inflict.

use std::sync::Arc;

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::guard::{GUARD, stop};
use testkit::command::relay::{Held, Point, Relay, relayed};
use testkit::command::{DROP, Lab, Process};

pub const GROUP: &str = "group_id=1,type=all,bucket=actions=output:1";
const METER: &str = "meter=1,pktps,band=type=drop,rate=10";
const MAPPING: &str = "{class=0x102,type=0x80,len=4}->tun_metadata0";
/// Both versions have flows here, and the second has more.
const LIMITED_TABLE: &str = "table=3,";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Run,
    Guard,
}

pub const VERBS: [Verb; 2] = [Verb::Run, Verb::Guard];

/// What can happen while a message of a bundle is held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blow {
    Cut,
    KillSwitch,
    KillDaemon,
    StopDaemon,
    /// The switch is frozen as the message arrives, and is then killed.
    StallSwitch,
    KillDatabase,
    Flush,
    Renumber,
    NewVersion,
    /// The message waits until the switch has dropped the bundle.
    Timeout,
}

/// One of two versions of the flows, as `ovs-ofctl` dumps them. From one to the other, some flows
/// stay, some change, and some come and go.
fn flows(version: usize, port: &str) -> Vec<String> {
    let mut flows = vec![
        DROP.to_owned(),
        "table=4, priority=1 actions=meter:1,group:1".to_owned(),
        "table=4, priority=2,tun_metadata0=0x1 actions=drop".to_owned(),
    ];
    let (output, own) = (version + 1, version + 2);
    for n in 1..=12 {
        flows.extend([
            format!("priority={n},in_port={port} actions=output:1"),
            format!("table=1, priority={n} actions=output:{output},output:{port}"),
            format!("table=2, priority={n},reg0={own:#x} actions=group:1"),
        ]);
    }
    flows.extend((1..=own).map(|n| format!("{LIMITED_TABLE} priority={n} actions=drop")));
    flows.sort_unstable();
    flows
}

pub struct Scene {
    // Fields drop in order, and the daemon's log is in the lab's folder.
    daemon: Option<Process>,
    pub relay: Relay,
    pub lab: Arc<Lab>,
    pub verb: Verb,
    version: usize,
    /// The number of the port `vm3`.
    port: u16,
    /// The whole tables that the bridge may hold until it has settled.
    allowed: Vec<Vec<String>>,
}

impl Scene {
    pub fn new(verb: Verb) -> Self {
        let (lab, relay) = relayed();
        let mut scene = Self {
            daemon: None,
            relay,
            lab,
            verb,
            version: 0,
            port: 3,
            allowed: Vec::new(),
        };
        if verb == Verb::Guard {
            scene.lab.ofctl(&format!("add-group br0 {GROUP}"));
            scene.lab.ofctl(&format!("add-meter br0 {METER}"));
            scene.lab.ofctl(&format!("add-tlv-map br0 {MAPPING}"));
        }
        scene.publish();
        scene.start_daemon();
        match verb {
            Verb::Run => scene.daemon().wait_for_log("in sync"),
            Verb::Guard => scene.lab.wait_for_save(),
        }
        scene.settle();
        scene
    }

    pub fn daemon(&mut self) -> &mut Process {
        self.daemon.as_mut().unwrap()
    }

    pub fn kill_daemon(&mut self) {
        self.daemon = None;
    }

    pub fn start_daemon(&mut self) {
        self.daemon = Some(self.relay.spawn(match self.verb {
            Verb::Run => "run br0 main.flows --exclusive",
            Verb::Guard => GUARD,
        }));
    }

    /// What the bridge should come to hold.
    pub fn table(&self) -> Vec<String> {
        flows(self.version, &self.port.to_string())
    }

    pub fn is_first_version(&self) -> bool {
        self.version == 0
    }

    /// Goes to the other version: in the file for `run`, and as the bridge's owner for `guard`.
    pub fn change_version(&mut self) {
        self.version ^= 1;
        self.publish();
        if self.verb == Verb::Guard {
            self.lab.wait_for_save();
        }
    }

    fn publish(&mut self) {
        self.allowed.push(self.table());
        let mut file = flows(self.version, "vm3");
        file.extend([GROUP, METER, MAPPING].map(str::to_owned));
        match self.verb {
            Verb::Run => self.lab.write("main.flows", &file),
            Verb::Guard => self.lab.replace_flows(&self.table()),
        }
    }

    /// Chooses another number for `vm3`, and returns the `ovs-vsctl` command that asks for it.
    pub fn renumber(&mut self) -> String {
        self.port = 3 + (self.port - 2) % 5;
        self.allowed.push(self.table());
        format!("set interface vm3 ofport_request={}", self.port)
    }

    /// Plays a rival. A commit that fails leaves the table as the rival did.
    pub fn rewrite_flows(&mut self) {
        let rewritten = |flow: String| match flow.split_once("actions=") {
            Some((key, _)) if key.starts_with("table=1,") => format!("{key}actions=drop"),
            _ => flow,
        };
        self.allowed
            .push(self.table().into_iter().map(rewritten).collect());
        self.lab.ofctl("mod-flows br0 table=1,actions=drop");
    }

    /// The ports come with the bridge, as flows would be held back for an absent one.
    pub fn remake_bridge(&self) {
        self.lab.vsctl("del-br br0");
        let ports = [(1, 1), (2, 2), (3, self.port)].map(|(vm, number)| {
            format!(
                "-- add-port br0 vm{vm} -- set interface vm{vm} type=dummy ofport_request={number}"
            )
        });
        let ports = ports.join(" ");
        self.lab
            .vsctl(&format!("add-br br0 -- set-fail-mode br0 secure {ports}"));
    }

    /// Empties a bridge whose table 3 takes no flow, and waits for the rest to return.
    pub fn lose_flows_that_no_longer_fit(&mut self, policy: &str) {
        let mut rest = self.table();
        rest.retain(|flow| !flow.starts_with(LIMITED_TABLE));
        self.lab.limit_table(0, policy);
        self.lab.ofctl("del-flows br0");
        self.lab.wait_for_flows(&rest);
        self.allowed.push(rest);
    }

    /// Holds the bundle that `cause` brings about at `point`, and deals the blow.
    pub fn interrupt(&mut self, cause: impl FnOnce(&mut Self), point: Point, blow: Blow) {
        self.interrupt_each(cause, &[(point, blow)]);
    }

    /// Each blow but the last must end the connection, and leave work for another bundle.
    pub fn interrupt_each(&mut self, cause: impl FnOnce(&mut Self), blows: &[(Point, Blow)]) {
        let config = "open_vswitch . other_config";
        let times_out = blows.iter().any(|&(_, blow)| blow == Blow::Timeout);
        if times_out {
            self.lab
                .vsctl(&format!("set {config}:bundle-idle-timeout=1"));
        }
        let mut points = blows.iter().map(|&(point, _)| point);
        let mut trap = points.next().map(|point| self.relay.trap(point));
        cause(self);
        for &(_, blow) in blows {
            let held = trap.unwrap().wait();
            trap = points
                .next()
                .map(|point| self.relay.trap_after(&held, point));
            self.strike(blow, held);
        }
        if times_out {
            self.lab
                .vsctl(&format!("remove {config} bundle-idle-timeout"));
        }
    }

    fn strike(&mut self, blow: Blow, held: Held) {
        let ovs = &self.lab.ovs;
        match blow {
            Blow::Cut => held.cut(),
            Blow::KillSwitch => {
                ovs.kill(Daemon::Switch).unwrap();
                held.cut();
                ovs.launch(Daemon::Switch).unwrap();
            }
            Blow::StallSwitch => {
                ovs.stall(Daemon::Switch).unwrap();
                held.release();
                ovs.restart(Daemon::Switch).unwrap();
            }
            Blow::KillDaemon | Blow::StopDaemon => {
                match self.daemon.take() {
                    Some(daemon) if blow == Blow::StopDaemon => stop(daemon),
                    daemon => drop(daemon),
                }
                // What it had already written still reaches the switch.
                held.release();
                self.start_daemon();
            }
            Blow::KillDatabase => {
                ovs.kill(Daemon::Database).unwrap();
                held.release();
                ovs.launch(Daemon::Database).unwrap();
            }
            Blow::Renumber => {
                let renumber = self.renumber();
                self.lab.vsctl(&renumber);
                held.release();
            }
            Blow::NewVersion => {
                self.change_version();
                held.release();
            }
            Blow::Flush => {
                self.lab.flush();
                held.release();
            }
            Blow::Timeout => {
                wait_until("the bundle to time out", || held.has_timed_out()).unwrap();
                held.release();
            }
        }
    }

    /// Waits until all is as it should be, and returns the partial tables that commits have left.
    #[track_caller]
    pub fn converge(&mut self) -> Vec<Vec<String>> {
        self.lab.wait_for_flows(&self.table());
        // A daemon that has only just started may not have seen the bridge yet.
        self.daemon().wait_for_mention("in sync");
        let mut tables = self.relay.take_tables();
        let allowed = std::mem::take(&mut self.allowed);
        self.allowed.push(self.table());
        tables.retain(|table| !table.is_empty() && !allowed.contains(table));
        tables
    }

    /// Waits until all is as it should be, and checks that the bridge never held a partial table.
    #[track_caller]
    pub fn settle(&mut self) {
        let partial = self.converge();
        assert!(partial.is_empty(), "partial tables: {partial:#?}");
        assert_eq!(self.relay.seen().unbundled, 0, "writes outside a bundle");
    }
}
