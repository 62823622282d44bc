//! Overlay files, in both formats.

use testkit::command::Lab;

use super::{Form, assert_all_alike, assert_reloads, assert_same_place};

pub const TOML: &str = r#"local_ip = "192.0.2.10"
arp_responder = true
[networks."blue#é"]
network_type = "vxlan"
segment_id = 1001
local_vlan = 7
[networks."blue#é".ports]
"192.0.2.21" = ["flood", ["fa:16:3e:00:00:aa", "198.51.100.1"]]
"#;

pub const JSON: &str = r#"{
  "local_ip": "192.0.2.10",
  "arp_responder": true,
  "networks": { "blue#é//": {
    "network_type": "vxlan",
    "segment_id": 1001,
    "local_vlan": 7,
    "ports": { "192.0.2.21": ["flood", ["fa:16:3e:00:00:aa", "198.51.100.1"]] }
  } }
}
"#;

const VALUES: [Form; 4] = [
    ("values in quotes", |text| {
        let quote = |text: String, word: &&str| text.replace(word, &format!(" \"{word}\""));
        [" 1001", " 7", " true"]
            .iter()
            .fold(text.to_owned(), quote)
            .into()
    }),
    ("upper case", |text| {
        let text = text.replace("1001", "\"0X3E9\"").replace("vxlan", "VXLAN");
        text.replace("fa:16:3e:00:00:aa", "FA:16:3E:00:00:AA")
            .into()
    }),
    ("a decimal point", |text| {
        text.replace("1001", "1001.0").into()
    }),
    ("trailing commas", |text| {
        text.replace("]]", "],]").replace(" }", ", }").into()
    }),
];

fn repeated(text: &str, repeats: fn(&str) -> bool) -> Vec<u8> {
    let lines = text.split_inclusive('\n');
    let lines = lines.map(|line| line.repeat(1 + usize::from(repeats(line))));
    lines.collect::<String>().into()
}

#[test]
fn toml_reads_alike_in_every_form() {
    let own: [Form; 4] = [
        ("repeated lines", |text| repeated(text, |_| true)),
        ("bare upper-case hex", |text| {
            text.replace("1001", "0X3E9").into()
        }),
        ("other strings", |text| {
            let text = text.replace("\"vxlan\"", "'''\nvxlan'''");
            text.replace("\"flood\"", "'flood'").into()
        }),
        ("files joined with no newline", |text| {
            text.replace('\n', "\u{feff}").into()
        }),
    ];
    assert_all_alike(
        &Lab::with_patch_port(),
        "a.toml",
        TOML,
        &[VALUES, own].concat(),
    );
}

#[test]
fn json_reads_alike_in_every_form() {
    let own: [Form; 3] = [
        ("repeated lines", |text| {
            repeated(text, |line| line.ends_with(",\n"))
        }),
        ("C's comments", |text| {
            format!("/* a\n\" */ // b\n{}", text.replace('\n', " // c\n")).into()
        }),
        ("one line", |text| text.replace('\n', "").into()),
    ];
    assert_all_alike(
        &Lab::with_patch_port(),
        "a.json",
        JSON,
        &[&VALUES[..], &own].concat(),
    );
}

#[test]
fn a_mistake_has_one_line_and_column_in_every_encoding() {
    assert_same_place("a.toml", &TOML.replace(" 7", " 5000"), "6:14");
    assert_same_place("a.json", &JSON.replace("1001", "10 01"), "6:22");
}

#[test]
fn run_reloads_every_encoding() {
    for (name, text) in [("a.toml", TOML), ("a.json", JSON)] {
        assert_reloads(&Lab::with_patch_port(), name, |number| {
            let mac = format!("00:00:b{number}");
            (text.replace("00:00:aa", &mac), mac)
        });
    }
}
