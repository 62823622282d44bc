//! Messages name things as the user knows them.

use testkit::command::Lab;

use super::{guard, status_when};

#[test]
fn a_guard_calls_a_port_by_its_name() {
    let lab = Lab::new();
    lab.vsctl("set interface vm1 external_ids:iface-id=abc");
    lab.ofctl("add-group br0 group_id=1,type=ff,bucket=watch_port:1,actions=output:1");
    let daemon = guard(&lab, "");
    lab.wait_for_save();
    lab.crash_and("del-port vm1 -- add-port br0 vm1 -- set interface vm1 type=dummy external_ids:iface-id=xyz");
    status_when(&lab, |status| status["held"] == 2);
    let status = lab.flow_sync("status br0");
    status
        .says("in_port=vm1 ")
        .says("port \"vm1\" (iface-id \"abc\")")
        .says("is another");
    lab.wait_for_saved("vm1-gone1");
    for text in [status.stdout, daemon.log(), lab.saved()] {
        assert!(
            !text.contains("mirror") && !text.contains("u003d"),
            "{text}"
        );
    }
}

#[test]
fn no_name_can_reverse_the_text_around_it() {
    let (lab, port, file) = (Lab::new(), "a\u{202e}b", "x\u{2066}.flows");
    lab.add_port(port, 7);
    lab.write(
        file,
        &[
            r#"in_port="a\u202eb",actions=drop"#,
            r#"in_port="a\u202eb\u200fz",actions=drop"#,
        ],
    );
    let applied = lab.flow_sync(&format!("apply br0 {file}"));
    let daemon = lab.run(file);
    let (status, dump) = (lab.flow_sync("status br0"), lab.flow_sync("dump br0"));
    lab.write("dump.flows", &[&dump.stdout]);
    lab.flow_sync("diff br0 dump.flows --exclusive").exits(0);
    for text in [applied.stdout, status.stdout, dump.stdout, daemon.log()] {
        assert!(text.contains("202e") && text.is_ascii(), "{text}");
    }
}

#[test]
fn an_address_without_quotes_is_not_called_a_float() {
    let lab = Lab::without_bridge();
    lab.write("overlay.toml", &["local_ip = 192.0.2.10"]);
    lab.flow_sync("check overlay.toml")
        .fails_with("in double quotes");
}

#[test]
fn a_wrong_path_is_called_what_it_is() {
    let lab = Lab::new();
    let database = lab.ovs.dir().join("db.sock");
    let cases = [
        (
            format!("apply unix:{} main.flows", database.display()),
            "is this a bridge's OpenFlow socket?",
        ),
        (
            format!("apply unix:{} main.flows", "x".repeat(120)),
            "at most 107 bytes",
        ),
        (
            "guard br0 --state-dir main.flows".to_owned(),
            "a file is where the folder should be",
        ),
        (
            "run br0 main.flows --metrics-file absent/m.prom".to_owned(),
            "its folder must exist",
        ),
    ];
    for (command, cause) in cases {
        lab.flow_sync(&command).fails_with(cause);
    }
}
