//! A mistake in an overlay file is named with its place, and changes nothing.

use testkit::command::Lab;
use testkit::command::overlay::{overlay_to, tunnel};

const TOML: &str = r#"local_ip = "192.0.2.10"
arp_responder = true

[tunnels]
vxlan_udp_port = 4789

[networks.blue]
network_type = "vxlan"
segment_id = 7001
local_vlan = 301

[networks.blue.ports]
"192.0.2.21" = ["flood", ["fa:16:3e:00:00:aa", "198.51.100.1"]]
"192.0.2.22" = [["fa:16:3e:00:00:bb", "198.51.100.2"]]

[networks.red]
network_type = "vxlan"
segment_id = 7002
local_vlan = 302
"#;

const JSON: &str = r#"{
  "local_ip": "192.0.2.10",
  "arp_responder": true,
  "tunnels": { "vxlan_udp_port": 4789 },
  "networks": {
    "blue": {
      "network_type": "vxlan",
      "segment_id": 7001,
      "local_vlan": 301,
      "ports": {
        "192.0.2.21": ["flood", ["fa:16:3e:00:00:aa", "198.51.100.1"]],
        "192.0.2.22": [["fa:16:3e:00:00:bb", "198.51.100.2"]]
      }
    },
    "red": {
      "network_type": "vxlan",
      "segment_id": 7002,
      "local_vlan": 302
    }
  }
}"#;

const FILES: [(&str, &str); 2] = [("bad.toml", TOML), ("bad.json", JSON)];

/// The number of the first line that holds `needle`.
fn line_of(text: &str, needle: &str) -> usize {
    1 + text.lines().position(|line| line.contains(needle)).unwrap()
}

/// Applies `files`, which must fail, and gives the message. It quotes no line of the file, so
/// whatever it names, it names on purpose.
#[track_caller]
fn refusal(lab: &Lab, files: &str) -> String {
    let outcome = lab.flow_sync(&format!("apply br0 {files} --json"));
    outcome.exits(2).json()["error"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// Each mistake is good text, the bad text that takes its place, and what the error must name.
#[track_caller]
fn assert_refused(mistakes: &[(&str, &str, &str)]) {
    let lab = Lab::with_patch_port();
    lab.apply_overlay(&overlay_to(&[11])).exits(0);
    let before = (lab.ports(), lab.flows());
    let mut vague = Vec::new();
    for (file, text) in FILES {
        lab.write(file, &[text]);
        lab.flow_sync(&format!("check {file}")).exits(0);
        for (good, bad, key) in mistakes {
            lab.write(file, &[text.replacen(good, bad, 1)]);
            let place = format!("{file}:{}:", line_of(text, good));
            let error = refusal(&lab, file);
            if !error.contains(&place) || !error.contains(key) {
                vague.push(format!("{bad}: expected {place} and {key} in: {error}"));
            }
            lab.flow_sync(&format!("check {file}")).fails_with(file);
        }
    }
    assert_eq!((lab.ports(), lab.flows()), before);
    assert!(vague.is_empty(), "{vague:#?}");
}

#[test]
fn an_unknown_key_is_refused_at_each_level() {
    assert_refused(&[
        ("arp_responder", "arp_respnder", "arp_respnder"),
        ("vxlan_udp_port", "udp_port", "udp_port"),
        ("segment_id", "segmentation_id", "segmentation_id"),
    ]);
}

#[test]
fn a_value_out_of_range_or_of_the_wrong_type_is_refused() {
    assert_refused(&[
        ("302", "0", "local_vlan"),
        ("302", "4095", "local_vlan"),
        ("302", "65838", "local_vlan"),
        ("302", "-1", "local_vlan"),
        ("302", "\"two\"", "local_vlan"),
        ("7002", "16777216", "segment_id"),
        ("7002", "4294974298", "segment_id"),
        ("7002", "-1", "segment_id"),
        ("4789", "0", "vxlan_udp_port"),
        ("4789", "65536", "vxlan_udp_port"),
        ("\"vxlan\"", "\"vlan\"", "network_type"),
        ("true", "\"yes\"", "arp_responder"),
    ]);
}

#[test]
fn a_vlan_or_a_segment_used_twice_is_refused() {
    assert_refused(&[("302", "301", "local_vlan"), ("7002", "7001", "segment_id")]);
}

#[test]
fn a_bad_mac_or_address_is_refused() {
    assert_refused(&[
        ("192.0.2.10", "192.0.2", "local_ip"),
        ("192.0.2.22", "192.0.2.256", "192.0.2.256"),
        ("198.51.100.2", "198.51.100.2/24", "198.51.100.2/24"),
        ("fa:16:3e:00:00:bb", "fa:16:3e:00:bb", "fa:16:3e:00:bb"),
        (
            "fa:16:3e:00:00:bb",
            "fa:16:3e:00:00:zz",
            "fa:16:3e:00:00:zz",
        ),
        ("\"flood\"", "\"flod\"", "ports.\"192.0.2.21\"[0]"),
    ]);
}

#[test]
fn one_mac_behind_two_hosts_is_refused() {
    assert_refused(&[
        ("00:00:bb", "00:00:aa", "fa:16:3e:00:00:aa"),
        ("00:00:bb", "00:00:AA", "fa:16:3e:00:00:aa"),
    ]);
}

#[test]
fn a_host_listed_twice_or_impossible_and_broken_syntax_are_refused_with_their_line() {
    assert_refused(&[
        ("192.0.2.22", "192.0.2.21", "192.0.2.21"),
        ("7002", "7002 7003", ""),
        ("192.0.2.22", "0.0.0.0", "0.0.0.0"),
        ("192.0.2.22", "224.0.0.1", "224.0.0.1"),
    ]);
}

#[test]
fn a_vlan_or_a_segment_used_in_two_files_is_refused() {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&overlay_to(&[11]));
    for (file, text) in FILES {
        for (good, taken, key) in [("302", "1", "local_vlan"), ("7002", "1001", "segment_id")] {
            let renamed = text.replace("blue", "green");
            lab.write(file, &[renamed.replace(good, taken)]);
            let error = refusal(&lab, &format!("overlay.json {file}"));
            let place = format!("{file}:{}:", line_of(text, good));
            assert!(
                error.contains(&place) && error.contains(key),
                "{place} {error}"
            );
        }
    }
    assert_eq!((lab.tunnels(), lab.flows()), (vec![], vec![]));
}

#[test]
fn a_remote_in_the_other_address_family_is_skipped_with_a_warning() {
    for (file, text) in FILES {
        let lab = Lab::with_patch_port();
        lab.write(file, &[text.replace("192.0.2.22", "2001:db8::22")]);
        for verb in ["check", "apply br0"] {
            let outcome = lab.flow_sync(&format!("{verb} {file} --json"));
            let warnings = outcome.exits(0).json()["warnings"].to_string();
            assert!(warnings.contains("2001:db8::22"), "{outcome:#?}");
            assert!(outcome.stderr.contains("2001:db8::22"), "{outcome:#?}");
        }
        assert_eq!(lab.tunnels(), [tunnel(21)]);
        let flows = lab.flows().concat();
        assert!(flows.contains("00:00:aa") && !flows.contains("00:00:bb"));
    }
}
