//! What an overlay file turns into, measured against Neutron's own agent.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testkit::command::overlay::{COOKIE, comparable, overlay_to, tunnel};
use testkit::command::{CANARY, Lab};

fn sample(name: &str, file: &str) -> String {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/neutron");
    fs::read_to_string(samples.join(name).join(file)).unwrap()
}

/// The agent's flows under another cookie, in `learn` actions too.
fn neutron_flows(name: &str, cookie: &str) -> Vec<String> {
    let dump = sample(name, "br-tun.flows");
    let theirs = dump.split(['=', ',']).nth(1).unwrap();
    comparable(&dump.replace(theirs, cookie))
}

/// A sample's overlay as TOML, with the short form of the flood entry.
fn as_toml(json: &str) -> String {
    let overlay: Value = serde_json::from_str(json).unwrap();
    let settings = |table: &Value| -> String {
        let entries = table.as_object().unwrap().iter();
        let plain = entries.filter(|(_, value)| !value.is_object());
        plain
            .map(|(key, value)| format!("{key:?} = {value}\n"))
            .collect()
    };
    let mut toml = settings(&overlay);
    for (name, network) in overlay["networks"].as_object().unwrap() {
        toml += &format!("[networks.{name}]\n{}", settings(network));
        toml += &format!("[networks.{name}.ports]\n{}", settings(&network["ports"]));
    }
    toml.replace(r#"["00:00:00:00:00:00","0.0.0.0"]"#, r#""flood""#)
}

fn assert_equal_to_neutron(name: &str, file: &str, text: &str) {
    let lab = Lab::with_patch_port();
    lab.write(file, &[text]);
    let flows = neutron_flows(name, COOKIE);
    let ports: Vec<Value> = serde_json::from_str(&sample(name, "ports.json")).unwrap();
    lab.flow_sync(&format!("check {file}")).exits(0);

    let (switch, database) = (lab.witness(), lab.database_witness());
    lab.flow_sync(&format!("apply br0 {file} --json"))
        .exits(0)
        .counts(&[("added", flows.len())])
        .port_counts([ports.len() - 1, 0, 0]);
    assert_eq!(database.transactions(), 1);
    assert_eq!(switch.bundles().len(), 1);
    assert_eq!(switch.bundles()[0].len(), switch.flow_mods().len());
    assert_eq!(lab.named_flows(), flows);
    let made = lab.ports();
    assert_eq!(made.len(), ports.len(), "{made:#?}");
    for port in &ports {
        let ours = &made[port["name"].as_str().unwrap()];
        assert_eq!(ours["type"], port["type"], "{ours}");
        assert_eq!(ours["options"], port["options"], "{ours}");
    }

    let (switch, database) = (lab.witness(), lab.database_witness());
    for verb in ["diff", "apply"] {
        lab.flow_sync(&format!("{verb} br0 {file} --json"))
            .exits(0)
            .counts(&[("unchanged", flows.len())])
            .port_counts([0, 0, 0]);
    }
    switch.assert_no_flow_mod();
    assert_eq!(database.transactions(), 0);
}

#[test]
fn each_sample_gives_neutrons_ports_and_flows_and_a_second_apply_changes_nothing() {
    for name in ["mixed", "ipv6"] {
        assert_equal_to_neutron(name, "overlay.json", &sample(name, "overlay.json"));
    }
}

#[test]
fn each_sample_gives_the_same_as_toml() {
    for name in ["mixed", "ipv6"] {
        let toml = as_toml(&sample(name, "overlay.json"));
        assert_equal_to_neutron(name, "overlay.toml", &toml);
    }
}

#[test]
fn the_cookie_flag_replaces_the_fixed_cookie_in_learn_actions_too() {
    let lab = Lab::with_patch_port();
    lab.write("overlay.json", &[sample("mixed", "overlay.json")]);
    lab.flow_sync("apply br0 overlay.json --cookie 0x5eed")
        .exits(0);
    assert_eq!(lab.named_flows(), neutron_flows("mixed", "0x5eed"));
}

#[test]
fn an_overlay_deletes_strays_under_its_cookie_and_no_others() {
    let lab = Lab::with_patch_port();
    lab.apply_overlay(&overlay_to(&[11])).exits(0);
    lab.add_flows(&[CANARY, "cookie=0xf00,table=20,priority=9,actions=drop"]);
    let expected = lab.flows();
    lab.add_flows(&[format!("cookie={COOKIE},table=20,priority=8,actions=drop")]);
    lab.apply_overlay(&overlay_to(&[11])).exits(0);
    lab.assert_flows(&expected);
}

#[test]
fn a_flow_file_beside_an_overlay_may_name_its_tunnels() {
    let lab = Lab::with_patch_port();
    let mirror = "table=30, priority=5 actions=output:vxlan-c000020b";
    lab.write("all.d/mirror.flows", &[mirror]);
    lab.write("all.d/overlay.json", &[sample("mixed", "overlay.json")]);
    let mut expected = neutron_flows("mixed", COOKIE);
    expected.push(mirror.to_owned());

    let checked = lab.flow_sync("check all.d --json").exits(0).json();
    assert_eq!([&checked["files"], &checked["flows"]], [2, expected.len()]);
    lab.flow_sync("apply br0 all.d/mirror.flows all.d/overlay.json")
        .exits(0);
    assert_eq!(lab.named_flows(), expected);
    lab.flow_sync("diff br0 all.d").exits(0);
}

#[test]
fn two_overlay_files_share_a_tunnel() {
    let lab = Lab::with_patch_port();
    let mut red = overlay_to(&[11, 12]);
    let mut network = red["networks"]["blue"].take();
    (network["segment_id"], network["local_vlan"]) = (json!(1002), json!(2));
    red["networks"] = json!({ "red": network });
    lab.write("red.json", &[red.to_string()]);
    lab.write_overlay(&overlay_to(&[11]));
    lab.flow_sync("apply br0 overlay.json red.json --json")
        .exits(0)
        .port_counts([2, 0, 0]);
    assert_eq!(
        lab.ofctl("dump-flows br0 table=22")
            .matches("output:")
            .count(),
        3
    );

    lab.flow_sync("apply br0 overlay.json").exits(0);
    assert_eq!(lab.tunnels(), [tunnel(11)]);
}

#[test]
fn tunnel_settings_become_port_options_and_follow_the_file() {
    let lab = Lab::with_patch_port();
    let mut overlay = overlay_to(&[11]);
    lab.apply_overlay(&overlay).exits(0);
    let defaults = lab.ports()[&tunnel(11)]["options"].clone();

    overlay["tunnels"] =
        json!({ "vxlan_udp_port": 8472, "df_default": false, "csum": true, "tos": "inherit" });
    lab.apply_overlay(&overlay).exits(0);
    let expected = json!({
        "dst_port": "8472", "df_default": "false", "csum": "true", "tos": "inherit",
        "egress_pkt_mark": "0", "in_key": "flow", "out_key": "flow",
        "local_ip": "192.0.2.10", "remote_ip": "192.0.2.11",
    });
    assert_eq!(lab.ports()[&tunnel(11)]["options"], expected);
    assert!(lab.reaches(11, &tunnel(11)));

    overlay["tunnels"] = json!({ "vxlan_udp_port": 4789, "df_default": true, "csum": false });
    lab.apply_overlay(&overlay).exits(0);
    assert_eq!(lab.ports()[&tunnel(11)]["options"], defaults);
    assert!(lab.reaches(11, &tunnel(11)));
}

#[test]
fn the_vxlan_udp_port_is_for_vxlan_alone() {
    let lab = Lab::with_patch_port();
    let toml = as_toml(&sample("mixed", "overlay.json"));
    lab.write(
        "overlay.toml",
        &[&toml, "[tunnels]", "vxlan_udp_port = 8472"],
    );
    lab.flow_sync("apply br0 overlay.toml")
        .exits(0)
        .says("geneve");
    for port in lab.ports().values() {
        let has_udp_port = port["options"]["dst_port"] == "8472";
        assert_eq!(has_udp_port, port["type"] == "vxlan", "{port}");
    }
}

#[test]
fn an_absent_patch_port_is_not_created_and_holds_its_flows_back() {
    let lab = Lab::with_patch_port();
    let mut overlay = overlay_to(&[11]);
    overlay["patch_port"] = json!("uplink");
    lab.apply_overlay(&overlay).exits(1).says("uplink");
    assert_eq!(lab.tunnels(), [tunnel(11)]);

    lab.add_port("uplink", 50);
    lab.apply_overlay(&overlay).exits(0);
    assert!(
        lab.ofctl("dump-flows br0 in_port=50")
            .contains("goto_table:2")
    );
}
