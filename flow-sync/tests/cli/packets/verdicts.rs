//! The ports that a packet leaves by.

use std::path::Path;

use testkit::command::Lab;

use super::assert_all_pass;

#[test]
fn every_way_to_leave_the_bridge_counts() {
    let ways = [
        ("in_port", "vm1"),
        ("output:vm1", "drop"),
        ("output:vm3,output:vm2,output:vm3", "vm2 vm3"),
        ("load:77->reg0,output:reg0[0..15]", "77"),
        ("load:0xfffd->reg0,output:reg0[0..15]", "controller"),
        ("group:1", "vm3, vm2"),
        ("group:2", "vm2"),
        ("group:3", "vm3"),
        ("clone(ct(commit),output:vm2),output:vm3", "vm2, vm3"),
        ("output(port=vm2,max_len=100)", "vm2"),
        ("meter:1,output:vm2", "vm2"),
        ("controller,output:vm2", "CONTROLLER, vm2"),
        ("controller(pause),output:vm2", "controller"),
        ("write_actions(output:vm2)", "vm2"),
        ("bundle(eth_src,0,hrw,ofport,members:vm2)", "vm2"),
        ("dec_ttl,output:vm2", "drop"),
        ("check_pkt_larger(100)->reg0[0],resubmit(,1)", "vm2"),
        ("push_mpls:0x8847,pop_mpls:0x0800,resubmit(,1)", "vm2"),
        ("debug_recirc,output:vm2", "vm2"),
        ("output:vm2,ct(table=1),resubmit(,0)", "drop"),
        ("flood", "vm2, vm3, 77, unused"),
        ("all", "vm2, vm3, 77, unused"),
        ("normal", "vm2, vm3, 77, unused"),
    ];
    let mut flows = Vec::from(
        [
            "meter=1,kbps,band=type=drop,rate=100",
            "group_id=1,type=all,bucket=output:vm2,bucket=output:vm3",
            "group_id=2,type=select,bucket=output:vm2,bucket=output:vm2",
            "group_id=3,type=ff,bucket=watch_port:vm3,output:vm3,bucket=watch_port:vm2,output:vm2",
            "table=1,reg0=0 actions=output:vm2",
            "table=1,reg0=1 actions=output:vm3",
        ]
        .map(String::from),
    );
    let mut packets = Vec::new();
    for (port, (actions, ports)) in (1..).zip(ways) {
        flows.push(format!("tcp,tp_dst={port} actions={actions}"));
        packets.push(format!("in_port=vm1,tcp,tp_dst={port} => {ports}"));
    }
    let [flows, packets] = [&flows, &packets].map(|it| Vec::from_iter(it.iter().map(|it| &**it)));
    assert_all_pass(&flows, &packets, "");
}

#[test]
fn a_port_that_only_the_flows_mention_is_reached_by_output_and_by_flood() {
    let flows = ["ip actions=output:vm2", "arp actions=flood"];
    let packets = ["in_port=vm1,ip => drop", "in_port=vm1,arp => LOCAL"];
    let report = super::test(&Lab::without_bridge(), &flows, &packets, "--json");
    let packets = &report.exits(1).json()["packets"];
    assert_eq!(packets[0]["actual"], serde_json::json!(["vm2"]));
    assert_eq!(packets[1]["actual"], serde_json::json!(["vm2", "LOCAL"]));
}

#[test]
fn conntrack_returns_the_state_that_the_packet_gives() {
    let flows = [
        "ip,ct_state=-trk actions=output:tap,ct(table=1)",
        "table=1,ip,ct_state=+new actions=output:new1,ct(table=2)",
        "table=1,ip,ct_state=+est actions=output:est1,ct(table=2)",
        "table=2,ct_state=+new actions=output:new2",
        "table=2,ct_state=+est actions=output:est2",
        "table=2,priority=0 actions=drop",
    ];
    let packets = [
        "tcp => tap, new1, new2",
        "tcp,ct_state=-trk => tap, new1, new2",
        "tcp,ct_state=+trk+est => tap, est1, est2",
        "ct_state=trk|est,tcp => tap, est1, est2",
        "tcp,ct_state=+est-new => tap, est1, est2",
        "tcp --ct-next trk,est => tap, est1, new2",
        "tcp --ct-next 'trk,new' --ct-next=trk,est => tap, new1, est2",
        "--ct-next trk,est tcp,ct_state=+inv => tap, est1",
    ];
    assert_all_pass(&flows, &packets, "");
}

#[test]
fn a_state_holds_for_any_number_of_passes() {
    let flow = |table| format!("table={table},ip actions=ct(table={})", table + 1);
    let flows = Vec::from_iter((0..20).map(flow));
    let mut flows = Vec::from_iter(flows.iter().map(String::as_str));
    flows.push("table=20,ct_state=+est actions=output:vm2");
    assert_all_pass(&flows, &["ip,ct_state=+est => vm2", "ip => drop"], "");
}

#[test]
fn no_packet_teaches_the_switch_anything() {
    let flows = [
        "in_port=vm1 actions=learn(table=0,priority=40000,dl_dst=dl_src,output:in_port),normal",
        "priority=0 actions=normal",
    ];
    let packets = [
        "in_port=vm1,dl_src=02:00:00:00:00:01,udp,tp_dst=53 --generate => vm2, vm3",
        "in_port=vm2,dl_src=02:00:00:00:00:02,dl_dst=02:00:00:00:00:01 => vm1, vm3",
    ];
    assert_all_pass(&flows, &packets, "");
}

#[test]
fn the_samples_forward_as_their_agents_meant() {
    let lab = Lab::without_bridge();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples");
    let tunnels = [
        "in_port=patch-int,dl_vlan=1,dl_dst=ff:ff:ff:ff:ff:ff \
         => vxlan-c000020b, vxlan-c000020c, vxlan-c000020d",
        "in_port=vxlan-c000020b,tun_id=1001 => patch-int",
        "in_port=vxlan-c000020b,tun_id=999 => drop",
    ];
    let ovn = [
        "in_port=3,tcp,dl_src=02:00:00:01:01:01,dl_dst=02:00:00:01:01:02,\
         nw_src=10.0.1.11,nw_dst=10.0.1.12,nw_ttl=64,tp_dst=80 => 2",
        "in_port=3,tcp,dl_src=02:00:00:01:01:01,dl_dst=02:00:00:01:01:02,\
         nw_src=10.0.1.99,nw_dst=10.0.1.12,nw_ttl=64,tp_dst=80 => drop",
    ];
    for (sample, packets) in [("neutron/mixed/overlay.json", &tunnels[..]), ("ovn", &ovn)] {
        lab.write("main.packets", packets);
        let mut command = lab.command("test --packets main.packets");
        let outcome = lab
            .spawn_command(command.arg(samples.join(sample)))
            .finish();
        outcome.exits(0).says(&format!("{} passed", packets.len()));
    }
}
