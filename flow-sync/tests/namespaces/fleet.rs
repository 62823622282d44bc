//! From three bare switches to a working network, with one file and one command for each.

use std::net::TcpStream;

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::Lab;
use testkit::command::fdb::Fdb;
use testkit::command::overlay::{vm_ip, vm_mac};

use crate::host::{self, Underlay, Vm, run};
use crate::{assert_carries_data, wait_for_ping};

const UNDERLAY_MTU: u16 = 1400;

fn add_port(lab: &Lab, vm: u8) {
    let (mac, ip) = (vm_mac(vm), vm_ip(vm));
    lab.vsctl(&format!(
        "add-port br-int vm{vm} -- set interface vm{vm} external_ids:flow-sync-network=blue \
         external_ids:attached-mac={mac} external_ids:ip-address={ip}"
    ));
}

#[track_caller]
fn assert_all_talk([one, two, three]: &[Vm; 3]) {
    for (from, to) in [(one, two), (two, three), (three, one)] {
        wait_for_ping(from, to);
        assert_carries_data(&mut connect(from, to));
    }
}

#[track_caller]
fn connect(from: &Vm, to: &Vm) -> [TcpStream; 2] {
    let mut ends = None;
    wait_until("a connection", || {
        ends = from.connect(to).ok();
        ends.is_some()
    })
    .unwrap();
    ends.unwrap()
}

#[test]
fn traffic_outlasts_a_move_a_lost_leader_a_wiped_database_and_a_crash() {
    let (underlay, fdb) = (Underlay::new(), Fdb::empty(3));
    let hosts = host::NUMBERS.map(|number| underlay.add_host(number, UNDERLAY_MTU));
    let labs = hosts.each_ref().map(|it| &it.1);
    let _daemons = host::NUMBERS.map(|number| {
        let (host, lab) = &hosts[usize::from(number) - 1];
        let file = format!(
            "local_ip = '192.0.2.{number}'\nfdb = '{}'\n\n[host]\nbridge = 'br-int'\n\
             datapath_type = 'netdev'\n\n[networks.blue]\nnetwork_type = 'vxlan'\nsegment_id = 1001",
            fdb.servers()
        );
        lab.write("overlay.toml", &[file]);
        let mut daemon = host.enter(|| lab.spawn("run br-tun overlay.toml")).unwrap();
        daemon.wait_for_log("+ bridge br-int");
        daemon
    });

    // The VMs take their MTU from what flow-sync gives an internal port.
    labs[0].vsctl("add-port br-int own -- set interface own type=internal external_ids:flow-sync-network=blue");
    labs[0].vsctl("--timeout=60 wait-until interface own mtu_request!=[]");
    let mtu = labs[0]
        .vsctl("get interface own mtu_request")
        .trim()
        .parse()
        .unwrap();
    assert_eq!(mtu, UNDERLAY_MTU - 50);
    let vms = host::NUMBERS.map(|number| {
        let (host, lab) = &hosts[usize::from(number) - 1];
        let vm = Vm::new(number, host, &format!("vm{number}"), mtu);
        add_port(lab, number);
        vm
    });
    assert_all_talk(&vms);
    let mut connection = connect(&vms[0], &vms[2]);

    let destination = hosts[1].0.path();
    run(
        &hosts[2].0,
        &format!("ip link set vm3 netns {}", destination.display()),
    );
    run(&hosts[1].0, "ip link set vm3 arp off up");
    add_port(labs[1], 3);
    assert_all_talk(&vms);
    labs[2].vsctl("del-port vm3");
    let rows = ["flood@1", "flood@2", "vm1@1", "vm2@2", "vm3@2"];
    fdb.wait_for_rows("blue", &rows);
    assert_carries_data(&mut connection);

    fdb.cluster.kill(fdb.cluster.leader().unwrap()).unwrap();
    assert_carries_data(&mut connection);
    let late = Vm::new(4, &hosts[2].0, "vm4", mtu);
    add_port(labs[2], 4);
    wait_for_ping(&late, &vms[0]);

    fdb.cluster.wipe().unwrap();
    assert_carries_data(&mut connection);
    let rows = [
        "flood@1", "flood@2", "flood@3", "vm1@1", "vm2@2", "vm3@2", "vm4@3",
    ];
    fdb.wait_for_rows("blue", &rows);
    assert_all_talk(&vms);

    labs[0].ovs.kill(Daemon::Switch).unwrap();
    assert!(!vms[0].pings(&vms[1]));
    labs[0].ovs.launch(Daemon::Switch).unwrap();
    assert_all_talk(&vms);
    assert_carries_data(&mut connection);
    for lab in labs {
        wait_until("health", || lab.flow_sync("status").code() == Some(0)).unwrap();
    }
}
