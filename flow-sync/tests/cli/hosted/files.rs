//! The `[host]` table itself.

use serde_json::json;
use testkit::command::Lab;

use super::file;

#[test]
fn a_mistake_is_named_and_nothing_is_made() {
    let lab = Lab::without_bridge();
    for (host, flags, cause) in [
        (json!({"brige": "br-int"}), "br-tun", "brige"),
        (
            json!({"bridge": "br/int"}),
            "br-tun",
            "host.bridge: expected a bridge's name",
        ),
        (
            json!({"underlay_mtu": 90000}),
            "br-tun",
            "from 576 to 65535",
        ),
        (json!({}), "br-int", "another bridge for the tunnels"),
        (json!({}), "br-tun --no-db", "leave out --no-db"),
        (json!({}), "unix:br-tun.mgmt", "give that by its name"),
        (json!({}), "br-tun --confirm 1", "cannot undo"),
        (json!({}), "br-tun other.toml", "the bridge's only overlay"),
    ] {
        let mut file = file(10, None);
        file["host"] = host;
        lab.write_overlay(&file);
        lab.write("other.toml", &["local_ip = '192.0.2.10'"]);
        lab.flow_sync(&format!("apply {flags} overlay.json"))
            .fails_with(cause);
    }
    assert_eq!(lab.vsctl("list-br"), "");
}

#[test]
fn only_a_file_with_a_host_may_leave_out_its_vlans() {
    let lab = Lab::without_bridge();
    let mut file = file(10, None);
    file["networks"]["red"]["local_vlan"] = 1.into();
    lab.write_overlay(&file);
    lab.flow_sync("check overlay.json").exits(0);
    file.as_object_mut().unwrap().remove("host");
    lab.write_overlay(&file);
    lab.flow_sync("check overlay.json").fails_with("local_vlan");
}
