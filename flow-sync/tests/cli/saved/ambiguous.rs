//! Forms that could mean several things. The message gives the place, the cause and the fix.

use testkit::command::Lab;

use super::overlays::{JSON, TOML};
use super::{save, utf16le};

/// Each case is a file, the `LINE:COLUMN` of a mistake, and words that its message must have.
#[track_caller]
fn assert_named<B: AsRef<[u8]>>(name: &str, cases: &[(B, &str, &str)]) {
    let lab = Lab::without_bridge();
    let mut vague = Vec::new();
    for (bytes, place, words) in cases {
        save(&lab, name, bytes.as_ref());
        let outcome = lab.flow_sync(&format!("check {name} --json"));
        let error = outcome.exits(2).json()["error"]
            .as_str()
            .unwrap()
            .to_owned();
        let message = error.split_once(&format!("{name}:{place}: "));
        if !message.is_some_and(|(_, message)| message.contains(words)) {
            vague.push(format!("expected {place} and {words:?} in: {error}"));
        }
        let is_raw = |c: char| c.is_control() && c != '\n';
        assert!(!(error + &outcome.stderr).contains(is_raw), "{outcome:?}");
    }
    assert!(vague.is_empty(), "{vague:#?}");
}

#[test]
fn what_is_pasted_along_with_flows_is_named() {
    assert_named(
        "a.flows",
        &[
            (
                "$ ovs-ofctl dump-flows br0\nactions=drop\n",
                "1:1",
                "shell prompt",
            ),
            (
                "actions=drop\nroot@host:~# ovs-ofctl dump-flows br0\n",
                "2:1",
                "shell prompt",
            ),
            ("[root@host ~]# \n", "1:1", "shell prompt"),
            ("host:~# ovs-ofctl dump-flows br0\n", "1:1", "shell prompt"),
            ("ovs-ofctl add-flow br0 actions=drop\n", "1:1", "command"),
            ("```text\nactions=drop\n```\n", "1:1", "Markdown"),
            ("// why\nactions=drop\n", "1:1", "comment with `#`"),
            (
                "in_port(1), packets:0, bytes:0, actions:2\n",
                "1:1",
                "datapath",
            ),
            (
                "\x1b[1;33mpriority=\x1b[m1 actions=drop\n",
                "1:1",
                "--color=never",
            ),
            ("ip actions=1 table=0, arp actions=2\n", "1:14", "joined"),
            ("ip,act\nions=drop\n", "1:4", "wrapped"),
            ("ip,actions=output:1,outp\nut:2\n", "2:1", "wrapped"),
            ("group_id=1,type=all,\nbucket=actions=1\n", "2:1", "wrapped"),
            ("ip,\nactions=drop\n", "1:4", "wrapped"),
            ("ip, \\\nactions=drop\n", "1:5", "join"),
            ("priority = 1 actions=drop\n", "1:9", "no spaces"),
            ("actions=drop\nip,actions=resubmit(,", "2:20", "cut off"),
            ("# end\u{feff}actions=drop\n", "1:7", "second file"),
        ],
    );
}

#[test]
fn a_look_alike_never_becomes_part_of_a_name() {
    assert_named(
        "a.flows",
        &[
            ("actions=output:“vm1”\n", "1:16", "curly quote"),
            ("in_port=patch–int,actions=drop\n", "1:14", "plain `-`"),
            ("in_port=vm\u{200b}1,actions=drop\n", "1:11", "invisible"),
            ("actions=output:1;\n", "1:17", "semicolon"),
            ("actions=output:1,\\\n", "1:18", "continue a line"),
            ("in_port='vm1',actions=drop\n", "1:9", "double quotes"),
            ("actions=output:$PORT\n", "1:16", "not expanded"),
            ("actions=output:１\n", "1:16", "full-width"),
            ("actions=output:a\u{9b}2J\n", "1:17", "control character"),
        ],
    );
}

#[test]
fn a_wrong_or_mixed_encoding_is_named() {
    let (flow, wide) = (b"actions=drop\n", utf16le("\u{feff}ip,actions=drop\n"));
    let utf32 = "\u{feff}actions=drop\n"
        .chars()
        .flat_map(|c| u32::from(c).to_le_bytes());
    assert_named(
        "a.flows",
        &[
            (b"actions=output:\"caf\xe9\"\n".to_vec(), "1:20", "Latin-1"),
            (b"ip\xa0actions=drop\n".to_vec(), "1:3", "0xa0"),
            (
                [&b"# a"[..], &utf16le("ip,actions=drop")].concat(),
                "1:5",
                "UTF-16",
            ),
            ([&flow[..], &wide].concat(), "2:1", "UTF-16"),
            ([&wide, &flow[..]].concat(), "2:7", "UTF-16"),
            (wide[..wide.len() - 3].to_vec(), "1:15", "cut off"),
            (utf32.collect(), "1:1", "UTF-32"),
        ],
    );
    let latin1 = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<u8>>();
    assert_named("a.toml", &[(latin1(TOML), "3:17", "Latin-1")]);
    assert_named("a.json", &[(latin1(JSON), "4:23", "Latin-1")]);
}

#[test]
fn a_damaged_toml_file_is_named() {
    assert_named(
        "a.toml",
        &[
            (TOML.replace("\"vxlan\"", "“vxlan”"), "4:16", "curly quote"),
            (TOML.replace("vxlan\"", "vxlan”"), "4:22", "curly quote"),
            (TOML.replace("3e:00", "3e\n:00"), "8:27", "wrapped"),
            (
                TOML.replace("= 7", "= 7\nlocal_vlan = 8"),
                "7:1",
                "used twice",
            ),
            (TOML[..TOML.len() - 3].to_owned(), "8:62", "cut off"),
            (TOML[..TOML.len() - 6].to_owned(), "8:48", "cut off"),
            (format!("```toml\n{TOML}```"), "1:1", "Markdown"),
            ("# nothing\n".to_owned(), "1:1", "empty"),
        ],
    );
}

#[test]
fn a_damaged_json_file_is_named() {
    assert_named(
        "a.json",
        &[
            (JSON.replace("\"vxlan\"", "“vxlan”"), "5:21", "curly quote"),
            (JSON.replace('"', "'"), "2:3", "single quotes"),
            (JSON.replace("true", "True"), "3:20", "true or false"),
            (JSON.replace("1001", "0x3e9"), "6:19", "in quotes"),
            (
                JSON.replace(" 7,", " 7, \"local_vlan\": 8,"),
                "7:22",
                "different values",
            ),
            (JSON[..JSON.len() - 2].to_owned(), "9:6", "cut off"),
            (JSON.repeat(2), "11:1", "its own file"),
            (String::new(), "1:1", "empty"),
        ],
    );
}
