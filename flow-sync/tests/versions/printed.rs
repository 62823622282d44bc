//! What Open vSwitch's own tools print, or take, loads and shows no drift.

use testkit::command::Lab;

use crate::support::*;

const NAMED: [&str; 3] = [
    "table=Ingress,ip,actions=goto_table:Policy",
    "table=Policy,priority=1,ip,actions=ct(table=Ingress),resubmit(,Policy)",
    "group_id=1,type=all,bucket=actions=resubmit(,Policy)",
];

fn name_table(lab: &Lab, table: u8, name: &str) {
    lab.vsctl(&format!(
        "-- --id=@t create Flow_Table name={name} -- set bridge br0 flow_tables:{table}=@t"
    ));
}

#[test]
fn table_names_are_bound_and_printed() {
    for protocols in ["[]", "OpenFlow13"] {
        let lab = Lab::new();
        lab.vsctl(&format!("set bridge br0 protocols={protocols}"));
        lab.write("main.flows", &NAMED);
        lab.flow_sync("check main.flows").exits(0);
        lab.flow_sync("apply br0 main.flows")
            .exits(1)
            .says("no table is called \"Ingress\"");
        lab.assert_flows(&[""; 0]);

        name_table(&lab, 2, "Ingress");
        lab.ofctl("mod-table br0 5 name:Policy");
        lab.flow_sync("diff br0 main.flows")
            .exits(1)
            .says("table=Ingress, ip actions=goto_table:Policy");
        lab.flow_sync("apply br0 main.flows").exits(0);
        lab.assert_flows(&[
            "table=2, ip actions=goto_table:5",
            "table=5, priority=1,ip actions=ct(table=2),resubmit(,5)",
        ]);
        lab.flow_sync("dump br0")
            .says("ct(table=Ingress),resubmit(,Policy)");
        lab.write(
            "pasted.flows",
            &[
                lab.ofctl("--names dump-flows br0"),
                lab.ofctl("--names dump-groups br0"),
            ],
        );
        lab.flow_sync("diff br0 pasted.flows --exclusive").exits(0);
    }
}

#[test]
fn run_follows_a_name_to_its_table_and_through_a_restart() {
    let lab = Lab::new();
    lab.write("main.flows", &["table=Policy,actions=drop"]);
    let _daemon = lab.run("main.flows");
    lab.ofctl("mod-table br0 5 name:Policy");
    lab.wait_for_flows(&["table=5, actions=drop"]);
    lab.crash();
    lab.wait_for_flows(&["table=5, actions=drop"]);
    lab.ofctl("mod-table br0 6 name:Policy");
    lab.wait_for_flows(&["table=6, actions=drop"]);
}

#[test]
fn a_bundle_file_gives_what_ovs_ofctl_makes_of_it() {
    let lab = Lab::new();
    let lines = [
        "group add group_id=1,type=all,bucket=actions=output:1",
        "flow add priority=1,ip,actions=group:1",
        "flow priority=2,actions=drop",
    ];
    load(&lab, V15, "bundle", &lines);
    lab.write("main.flows", &lines);
    lab.flow_sync("diff br0 main.flows --exclusive --json")
        .exits(0)
        .counts(&[("unchanged", 3)]);
}

#[test]
fn a_dump_by_any_tool_in_any_version_shows_no_drift_whichever_wrote_it() {
    let flows = [
        "priority=1,reg0=1,reg1=2/2,actions=load:0x5->NXM_NX_REG2[],set_field:6->reg3,output:1",
        "table=3,priority=2,xreg2=0x100000002,actions=move:NXM_NX_REG0[]->NXM_NX_REG1[],load:1->NXM_NX_REG4[3..6]",
        "table=3,priority=3,tcp,tcp_flags=+syn,actions=mod_dl_src:02:00:00:00:00:01,mod_nw_dst:192.0.2.1,set_tunnel:5",
    ];
    let lab = Lab::new();
    for writer in [V10, V13, V15] {
        load(&lab, writer, "add-flows", &flows);
        let mut dumps = [V10, V13, V14, V15]
            .map(|it| lab.ovs.ofctl_over(it, ["dump-flows", "br0"]).unwrap())
            .to_vec();
        for extra in [&[][..], &["--offload-stats"]] {
            let args = [&["bridge/dump-flows"], extra, &["br0"]].concat();
            dumps.push(lab.ovs.appctl(args).unwrap());
        }
        for dump in dumps {
            lab.write("pasted.flows", &[&dump]);
            let outcome = lab.flow_sync("diff br0 pasted.flows --exclusive");
            assert_eq!(
                outcome.code(),
                Some(0),
                "written in {writer}: {dump}{outcome:#?}"
            );
        }
    }
}

#[test]
fn our_dump_shows_the_true_match_and_the_writers_spelling() {
    let lab = Lab::new();
    load(
        &lab,
        V10,
        "add-flows",
        &["vlan_tci=0x6000/0xe000,actions=drop"],
    );
    lab.add_flows(&["table=1,actions=load:0x5->NXM_NX_REG2[]"]);
    lab.flow_sync("dump br0")
        .says("vlan_tci=0x6000/0xe000 actions=drop # only OpenFlow 1.0")
        .says("load:0x5->NXM_NX_REG2[]");
}
