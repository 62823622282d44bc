//! `punix:`, `ptcp:` and `pssl:`, where the switch or the database connects to us.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::{UnixListener, UnixStream};

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::remote::{
    KEYS, LONG_NAMES, call, datapath_id, lab_with_keys, our_port, serve_database,
};
use testkit::command::{BASE, Lab, Process, base_and};

const MAX_PENDING: usize = 64;

/// Starts `run` on each kind of listener, which takes the place of `LISTENER` in `args`. The test
/// gets the connection string that leads there.
fn with_each_listener(args: &str, test: impl Fn(&Lab, &mut Process, &str)) {
    for (kind, ip) in [
        ("unix", ""),
        ("tcp", "127.0.0.1"),
        ("tcp", "[::1]"),
        ("ssl", "127.0.0.1"),
    ] {
        let lab = lab_with_keys("switch");
        let listener = match kind {
            "unix" => format!("p{}", socket(&lab)),
            _ => format!("p{kind}:0:{ip}"),
        };
        let mut daemon = lab.spawn(&format!(
            "run {} {KEYS}",
            args.replace("LISTENER", &listener)
        ));
        daemon.wait_for_log("listening on");
        let target = match kind {
            "unix" => socket(&lab),
            _ => format!("{kind}:{ip}:{}", our_port(&daemon, &format!("p{kind}"))),
        };
        test(&lab, &mut daemon, &target);
    }
}

/// The switch calls only sockets in its own folder.
fn socket(lab: &Lab) -> String {
    format!("unix:{}", lab.ovs.dir().join("listener").display())
}

/// Opens more connections than may be pending, which say nothing or stop short.
fn loiter(target: &str) -> Vec<Box<dyn Read>> {
    const START_OF_TLS: &[u8] = b"\x16";
    let (kind, address) = target.split_once(':').unwrap();
    let connect = |n| -> Box<dyn Read> {
        if kind == "unix" {
            return Box::new(UnixStream::connect(address).unwrap());
        }
        let mut peer = TcpStream::connect(address).unwrap();
        if kind == "ssl" && n % 2 == 1 {
            peer.write_all(START_OF_TLS).unwrap();
        }
        Box::new(peer)
    };
    (0..MAX_PENDING + 8).map(connect).collect()
}

#[test]
fn a_switch_is_served_past_silent_peers_and_through_a_restart() {
    with_each_listener("LISTENER main.flows", |lab, daemon, target| {
        let _silent = loiter(target);
        call(lab, "br0", target);
        lab.wait_for_flows(&BASE);
        lab.ovs.restart(Daemon::Switch).unwrap();
        lab.wait_for_flows(&BASE);
        assert_eq!(daemon.log().matches("listening on").count(), 1);
    });
}

#[test]
fn a_database_is_followed_past_silent_peers_and_through_a_restart() {
    with_each_listener("br0 main.flows --db LISTENER", |lab, daemon, target| {
        let _silent = loiter(target);
        lab.add_port(LONG_NAMES[0], 11);
        let server = serve_database(lab, target, Some("switch"));
        daemon.wait_for_log("in sync");
        drop(server);

        lab.add_port(LONG_NAMES[1], 12);
        lab.write(
            "main.flows",
            &[format!("in_port={},actions=drop", LONG_NAMES[1])],
        );
        let _server = serve_database(lab, target, Some("switch"));
        lab.wait_for_flows(&["in_port=12 actions=drop"]);
    });
}

#[test]
fn the_oldest_silent_peer_makes_room() {
    let lab = Lab::new();
    let daemon = lab.spawn("run ptcp:0:127.0.0.1 main.flows");
    let mut silent = loiter(&format!("tcp:127.0.0.1:{}", our_port(&daemon, "ptcp")));
    silent[0].read_to_end(&mut Vec::new()).unwrap();
    assert!(
        !daemon.log().contains("did not finish"),
        "it merely timed out"
    );
}

#[test]
fn only_the_expected_datapath_is_served() {
    let lab = Lab::new();
    lab.ovs.add_bridge("other").unwrap();
    let (target, id) = (socket(&lab), datapath_id(&lab, "br0"));
    let daemon = lab.spawn(&format!("run p{target} main.flows --datapath-id {id}"));
    daemon.wait_for_mention("listening on");
    call(&lab, "other", &target);
    daemon.wait_for_mention(&format!(
        "datapath id {}, not {id}",
        datapath_id(&lab, "other")
    ));
    call(&lab, "br0", &target);
    lab.wait_for_flows(&BASE);
    assert_eq!(lab.ovs.dump_flows("other").unwrap(), [""; 0]);
}

#[test]
fn the_first_switch_keeps_its_place_while_it_is_away() {
    let lab = Lab::new();
    lab.ovs.add_bridge("other").unwrap();
    let target = socket(&lab);
    let mut daemon = lab.spawn(&format!("run p{target} main.flows"));
    daemon.wait_for_log("listening on");
    call(&lab, "br0", &target);
    daemon.wait_for_log("in sync");
    lab.vsctl("del-controller br0");
    daemon.wait_for_log("lost the switch");
    call(&lab, "other", &target);
    daemon.wait_for_log("refused a peer: the switch has datapath id");
    call(&lab, "br0", &target);
    lab.wait_for_flows(&BASE);
    assert_eq!(lab.ovs.dump_flows("other").unwrap(), [""; 0]);
}

#[test]
fn apply_waits_for_the_switch_until_its_timeout() {
    let lab = Lab::new();
    let target = socket(&lab);
    let apply = format!("apply p{target} main.flows");
    lab.flow_sync(&format!("{apply} --timeout 100ms"))
        .fails_with("timed out");
    call(&lab, "br0", &target);
    lab.flow_sync(&apply).exits(0);
    lab.assert_flows(&BASE);
    assert!(!lab.ovs.dir().join("listener").exists());
}

#[test]
fn packet_ins_do_no_harm() {
    const PUNT: &str = "priority=20,in_port=3 actions=CONTROLLER:65535";
    let lab = Lab::new();
    lab.write("main.flows", &base_and(&[PUNT]));
    lab.ovs.appctl(["vlog/set", "vconn:console:dbg"]).unwrap();
    lab.ovs
        .appctl(["vlog/disable-rate-limit", "vconn"])
        .unwrap();
    let mut daemon = lab.spawn(&format!("run p{} main.flows", socket(&lab)));
    daemon.wait_for_log("listening on");
    call(&lab, "br0", &socket(&lab));
    daemon.wait_for_log("in sync");
    wait_until("packet-ins", || {
        lab.receive_packet("vm3");
        lab.ovs
            .log(Daemon::Switch)
            .unwrap()
            .matches("OFPT_PACKET_IN")
            .count()
            >= 5
    })
    .unwrap();
    lab.catch_up();
    lab.assert_flows(&base_and(&[PUNT]));
    assert!(!daemon.log().contains("WARN"), "{}", daemon.log());
    assert!(!lab.ovs.log(Daemon::Switch).unwrap().contains("error reply"));
}

#[test]
fn only_a_stale_socket_is_replaced() {
    let lab = Lab::new();
    let path = lab.ovs.dir().join("listener");
    let apply = format!("apply p{} main.flows", socket(&lab));

    fs::write(&path, "precious").unwrap();
    lab.flow_sync(&apply).fails_with("not a socket");
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
    fs::remove_file(&path).unwrap();

    let live = UnixListener::bind(&path).unwrap();
    lab.flow_sync(&apply)
        .fails_with("another program is listening");
    UnixStream::connect(&path).unwrap();

    drop(live);
    // A process that another test is starting may hold the socket for a moment.
    wait_until("a stale socket", || UnixStream::connect(&path).is_err()).unwrap();
    call(&lab, "br0", &socket(&lab));
    lab.flow_sync(&apply).exits(0);
    lab.assert_flows(&BASE);
}
