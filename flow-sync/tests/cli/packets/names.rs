//! The names of ports and of tables.

use testkit::command::Lab;

use super::{assert_all_pass, test};

#[test]
fn a_port_may_have_any_name() {
    let flows = [
        r#"in_port="my port" actions=output:"a\"b, c",output:"7",output:7,output:"drop""#,
        r#"in_port="7" actions=output:ovs-netdev,output:br-test,output:p7,output:"\u0023=>é""#,
        "in_port=LOCAL actions=output:a-name-far-longer-than-fifteen-bytes-1",
        "in_port=7 actions=output:a-name-far-longer-than-fifteen-bytes-2,LOCAL",
    ];
    let packets = [
        r#"in_port="my port" => "a\"b, c", "7", 7, "drop""#,
        r##"in_port="7" => ovs-netdev, br-test, p7, "#=>é" # a comment"##,
        "in_port=local => a-name-far-longer-than-fifteen-bytes-1",
        "in_port=7 => a-name-far-longer-than-fifteen-bytes-2, LOCAL",
    ];
    assert_all_pass(&flows, &packets, "");
}

#[test]
fn a_flag_ties_a_name_to_a_number() {
    let flows = [
        "in_port=1 actions=load:2->reg5,goto_table:9",
        "table=out actions=output:reg5[0..15],output:br0",
    ];
    let flags = "--port vm1=1 --port vm2=2 --port br0=LOCAL --table out=9";
    assert_all_pass(&flows, &["in_port=vm1 => vm2, LOCAL"], flags);
}

#[test]
fn named_tables_get_numbers_that_let_every_goto_lead_forward() {
    let flows = [
        "table=aaa,tcp actions=output:vm2",
        "table=3 actions=goto_table:aaa",
        "table=zzz actions=goto_table:3",
        "table=start actions=resubmit(,1),resubmit(,bbb),goto_table:zzz",
        "table=bbb,udp actions=output:vm3",
    ];
    let lab = Lab::without_bridge();
    test(&lab, &flows, &["tcp => vm2", "udp => vm3"], "")
        .exits(0)
        .says("table \"start\" is taken as table 0");

    let circle = [
        "actions=goto_table:a",
        "table=a actions=goto_table:b",
        "table=b actions=goto_table:a",
    ];
    test(&lab, &circle, &["tcp => drop"], "").fails_with("no number for table \"a\"");
}
