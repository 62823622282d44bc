//! A live ovn-controller's integration bridge.

use std::process::{Child, Command, Stdio};

use ovs_sandbox::wait_until;
use rustix::process::{Pid, Signal, kill_process};
use testkit::command::Lab;

use crate::support::*;

/// OVN's databases and daemons, beside the lab's switch. They end when it is dropped.
struct Ovn<'a> {
    lab: &'a Lab,
    daemons: Vec<Child>,
}

impl<'a> Ovn<'a> {
    fn start(lab: &'a Lab) -> Self {
        let mut ovn = Self {
            lab,
            daemons: Vec::new(),
        };
        for db in ["nb", "sb"] {
            ovn.run(&format!(
                "ovsdb-tool create {db}.db /usr/share/ovn/ovn-{db}.ovsschema"
            ));
            ovn.spawn(&format!(
                "ovsdb-server {db}.db --remote=punix:ovn{db}_db.sock --unixctl={db}.ctl"
            ));
            wait_until("the database", || {
                lab.ovs.dir().join(format!("ovn{db}_db.sock")).exists()
            })
            .unwrap();
        }
        let dir = lab.ovs.dir().display();
        lab.vsctl(&format!(
            "set Open_vSwitch . external_ids:system-id=hv1 \
             external_ids:ovn-remote=unix:{dir}/ovnsb_db.sock external_ids:ovn-encap-type=geneve \
             external_ids:ovn-encap-ip=192.0.2.10"
        ));
        // A change that comes before the root rows and the chassis may never be confirmed.
        ovn.run("ovn-nbctl --timeout=60 init");
        ovn.run("ovn-sbctl --timeout=60 init");
        ovn.spawn("ovn-northd");
        ovn.spawn("ovn-controller");
        ovn.run("ovn-sbctl --timeout=60 wait-until Chassis hv1");
        ovn
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = self.lab.ovs.command(words.next().unwrap());
        let dir = self.lab.ovs.dir();
        command.args(words).current_dir(dir);
        command.envs(
            ["OVN_RUNDIR", "OVN_LOGDIR", "OVN_DBDIR", "OVN_SYSCONFDIR"].map(|name| (name, dir)),
        );
        command
    }

    fn spawn(&mut self, line: &str) {
        let child = self.command(line).stderr(Stdio::null()).spawn();
        self.daemons
            .push(child.expect("Debian's ovn-host and ovn-central"));
    }

    #[track_caller]
    fn run(&self, line: &str) {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Returns once the controller has installed the change.
    #[track_caller]
    fn nbctl(&self, args: &str) {
        self.run(&format!("ovn-nbctl --timeout=60 --wait=hv {args}"));
    }

    fn add_vm(&self, n: u8) {
        self.lab
            .vsctl(&format!("set interface vm{n} external_ids:iface-id=lp{n}"));
        self.nbctl(&format!(
            "lsp-add sw lp{n} -- lsp-set-addresses lp{n} 02:00:00:00:00:0{n}"
        ));
        let is_bound = || {
            self.lab
                .vsctl(&format!("get interface vm{n} external_ids"))
                .contains("ovn-installed")
        };
        wait_until("the port to be bound", is_bound).unwrap();
    }

    /// Gives the host a tunnel to another, and a provider bridge that the controller patches to.
    fn add_neighbours(&self) {
        self.lab.vsctl(
            "add-br br-ex -- set Open_vSwitch . external_ids:ovn-bridge-mappings=public:br-ex",
        );
        self.run("ovn-sbctl --timeout=60 chassis-add hv2 geneve 192.0.2.11");
        self.nbctl(
            "lsp-add sw out -- lsp-set-type out localnet -- lsp-set-addresses out unknown \
             -- lsp-set-options out network_name=public",
        );
        wait_until("the tunnel and the patch port", || {
            let ports = self.lab.vsctl("list-ports br-int");
            ports.contains("ovn-hv2") && ports.contains("patch-br-int")
        })
        .unwrap();
    }

    fn signal_controller(&self, signal: Signal) {
        kill_process(Pid::from_child(self.daemons.last().unwrap()), signal).unwrap();
    }
}

impl Drop for Ovn<'_> {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}

fn everything(lab: &Lab) -> Vec<String> {
    let dumps = [
        "--no-stats dump-flows",
        "dump-groups",
        "dump-meters",
        "dump-tlv-map",
        "get-frags",
    ]
    .map(|it| lab.lines_in(V15, &format!("{it} br-int")));
    dumps.concat()
}

fn reaches(lab: &Lab, to: u8) -> bool {
    let packet =
        format!("in_port=1,dl_src=02:00:00:00:00:01,dl_dst=02:00:00:00:00:0{to},dl_type=0x88b5");
    let trace = lab
        .ovs
        .appctl(["ofproto/trace", "br-int", &packet])
        .unwrap();
    trace.contains(&format!("output:{to}"))
}

#[test]
fn it_is_the_same_after_a_crash_and_the_controller_carries_on() {
    let lab = Lab::without_bridge();
    lab.ovs.add_bridge("br-int").unwrap();
    (1..=3).for_each(|n| lab.ovs.add_port("br-int", &format!("vm{n}"), n).unwrap());
    let _guard = lab.spawn("guard br-int --state-dir state");
    let ovn = Ovn::start(&lab);
    ovn.nbctl("ls-add sw -- lr-add router -- lrp-add router lrp 02:00:00:00:01:01 10.0.0.1/24");
    ovn.nbctl("lsp-add sw up -- lsp-set-type up router -- lsp-set-addresses up router -- lsp-set-options up router-port=lrp");
    (1..=2).for_each(|n| ovn.add_vm(n));
    ovn.nbctl("lb-add lb 10.0.0.100:80 10.0.0.2:80,10.0.0.3:80 tcp -- ls-lb-add sw lb");
    ovn.nbctl("set load_balancer lb selection_fields=ip_src,tp_src");
    ovn.nbctl(
        "meter-add logs drop 10 pktps -- --log --meter=logs acl-add sw to-lport 100 udp drop",
    );
    ovn.nbctl("sync");
    ovn.signal_controller(Signal::STOP);
    let before = everything(&lab);
    assert!(
        before.len() > 300 && before.concat().contains("selection_method=hash"),
        "{before:#?}"
    );
    // Neutron keeps its canary there, which is left out.
    assert!(before.concat().contains("table=23,"));
    assert!(reaches(&lab, 2) && !reaches(&lab, 3));
    wait_for_good_status(&lab, "br-int");
    lab.flow_sync("doctor --timeout 50s").exits(0);

    lab.crash();
    wait_for(&before, || everything(&lab));
    wait_for_good_status(&lab, "br-int");
    assert!(reaches(&lab, 2));

    ovn.signal_controller(Signal::CONT);
    ovn.add_vm(3);
    wait_until("the new port's flows", || {
        reaches(&lab, 3) && reaches(&lab, 2)
    })
    .unwrap();
    ovn.nbctl("sync");
    wait_for_good_status(&lab, "br-int");
    assert!(everything(&lab).concat().contains("selection_method=hash"));

    // The controller writes a new port's flows a moment after it has made the port.
    ovn.add_neighbours();
    let mut last = None;
    let result = wait_until("no findings", || {
        last.insert(lab.flow_sync("doctor")).code() == Some(0)
    });
    assert!(result.is_ok(), "{last:#?}");
}
