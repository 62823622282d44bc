//! `decode`, beside `ovs-ofctl ofp-parse`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use ofproto::message::{FlowMod, Message};
use ofproto::{Flow, Version};
use testkit::cases::messages::{for_each_case, for_each_version_case, hex};
use testkit::command::{Lab, Outcome};
use testkit::openflow::encoded_as;

const BARRIER: &str = "04140008 00000002";
const BARRIER_LINE: &str = "OFPT_BARRIER_REQUEST (OF1.3) (xid=0x2):\n";

fn decode(lab: &Lab, flags: &str, bytes: &[u8]) -> Outcome {
    fs::write(lab.path("stream"), bytes).unwrap();
    lab.flow_sync(&format!("decode {flags} stream"))
}

#[test]
fn every_type_of_message_has_the_heading_that_ofctl_gives_it() {
    let mut messages = Vec::new();
    for_each_case(|_, bytes, _| messages.push(bytes));
    let lab = Lab::without_bridge();
    let ours = decode(&lab, "", &messages.concat());
    let theirs = lab.ofctl(&format!("ofp-parse {}", lab.path("stream").display()));
    let headings = |text: &str| -> Vec<String> {
        let lines = text
            .lines()
            .filter_map(|line| line.split_once(" (xid=0x7):"));
        lines.map(|(name, _)| name.to_owned()).collect()
    };
    let mut theirs = headings(&theirs);
    // ovs-ofctl gives a bundle's member a heading of its own.
    theirs.dedup_by({
        let mut skipped = false;
        move |_, before| {
            skipped = !skipped && before.starts_with("ONFT_BUNDLE_ADD_MESSAGE");
            skipped
        }
    });
    assert_eq!(headings(&ours.exits(0).stdout), theirs);
    assert_eq!(theirs.len(), messages.len());

    let json = decode(&lab, "--json", &messages.concat()).exits(0).json();
    let name = |it: &serde_json::Value| format!("{} (OF1.3)", it["name"].as_str().unwrap());
    let names: Vec<_> = json["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(name)
        .collect();
    assert_eq!(names, theirs);
}

#[test]
fn every_version_is_printed_in_full() {
    let (mut stream, mut versions) = (Vec::new(), Vec::new());
    for_each_version_case(|version, message, bytes, _| {
        stream.extend(bytes);
        versions.push((version.wire(), message.details().to_string()));
    });
    let json = decode(&Lab::without_bridge(), "--json", &stream)
        .exits(0)
        .json();
    let printed = json["messages"].as_array().unwrap();
    assert_eq!(printed.len(), versions.len());
    for (printed, (version, text)) in printed.iter().zip(versions) {
        assert_eq!(printed["version"], version);
        assert_eq!(printed["text"], text.trim());
    }
}

#[test]
fn a_flow_reads_as_text_in_each_version() {
    let flow: Flow = "priority=9,ip,actions=load:5->reg0[0..7],2"
        .parse()
        .unwrap();
    let add = Message::FlowMod(FlowMod::add(flow.view()));
    let stream: Vec<_> = (Version::ALL.iter())
        .flat_map(|&version| encoded_as(&add, version, 7))
        .collect();
    let text = "(xid=0x7): ADD priority=9,ip actions=load:0x5->NXM_NX_REG0[0..7],output:2";
    assert_eq!(
        decode(&Lab::without_bridge(), "", &stream).exits(0).stdout,
        format!(
            "NXT_FLOW_MOD {text}\nOFPT_FLOW_MOD (OF1.3) {text}\n\
             OFPT_FLOW_MOD (OF1.4) {text}\nOFPT_FLOW_MOD (OF1.5) {text}\n"
        )
    );
}

#[test]
fn a_malformed_forwarded_request_is_a_failure() {
    let stream = hex("06200014 00000000 060f000c 00000002 00020000");
    let outcome = decode(&Lab::without_bridge(), "", &stream);
    outcome.exits(2);
    let reason = "malformed OFPT_REQUESTFORWARD at offset 0";
    assert!(outcome.stderr.contains(reason), "{}", outcome.stderr);
}

#[test]
fn a_group_that_has_passed_64_kib_is_one_message() {
    let bucket = "0020 0010 00000000 00000010 00000001 00000000 00000000 00000008 00010000";
    let stream = hex(&format!(
        "06130010 00000007 00070001 00000000
         06130040 00000007 00070000 00000000 0030 0100 00000002 0020 0000 00000000 {}",
        bucket.repeat(2049)
    ));
    let lab = Lab::without_bridge();
    for rest in ["", "06150008 00000008"] {
        let outcome = decode(&lab, "", &[stream.clone(), hex(rest)].concat());
        assert_eq!(outcome.exits(0).stdout.matches("output:1").count(), 2049);
    }
    decode(&lab, "", &stream[..9000]).fails_with("truncated message at offset 16");
}

#[test]
fn unknown_messages_and_other_versions_are_shown() {
    let stream =
        hex("04c8000a 00000001 0102  02140008 00000002  04040011 00000003 00abcdef 00000009 ff");
    assert_eq!(
        decode(&Lab::without_bridge(), "", &stream).exits(0).stdout,
        "OFPT_UNKNOWN (OF1.3) (xid=0x1): type=200 body=0102\n\
         OFPT_BARRIER_REQUEST (OF1.1) (xid=0x2): type=20\n\
         OFPT_EXPERIMENTER (OF1.3) (xid=0x3): experimenter=0xabcdef subtype=9 data=ff\n"
    );
}

#[test]
fn decoding_goes_on_after_a_malformed_body() {
    let lab = Lab::without_bridge();
    let stream = hex(&format!("{BARRIER} 0409000a 00000001 0000 {BARRIER}"));
    let outcome = decode(&lab, "", &stream);
    outcome.fails_with("OFPT_SET_CONFIG at offset 8: truncated data at offset 18");
    let malformed = "OFPT_SET_CONFIG (OF1.3) (xid=0x1): malformed\n";
    assert_eq!(
        outcome.stdout,
        [BARRIER_LINE, malformed, BARRIER_LINE].concat()
    );

    let json = decode(&lab, "--json", &stream).exits(2).json();
    assert_eq!(json["messages"][1]["error"], "truncated data at offset 18");
    assert_eq!(json["messages"][2]["offset"], 18);
    assert!(json["error"].is_string());
}

#[test]
fn a_broken_stream_is_reported_after_what_came_before() {
    let lab = Lab::without_bridge();
    let stream = hex(&format!("{BARRIER} 0402000a 00000001 6869"));
    for length in 9..stream.len() {
        let outcome = decode(&lab, "", &stream[..length]);
        assert_eq!(
            outcome.fails_with("truncated message at offset 8").stdout,
            BARRIER_LINE
        );
    }
    let outcome = decode(&lab, "", &hex(&format!("{BARRIER} 04020003 00000001")));
    assert_eq!(
        outcome.fails_with("bad message length at offset 10").stdout,
        BARRIER_LINE
    );
    lab.flow_sync("decode absent").fails_with("absent");
    lab.flow_sync("decode .").fails_with("cannot read");
}

#[test]
fn a_name_from_the_wire_is_escaped() {
    let name = "1b5b324a 0a610000 00000000 00000000";
    let zeros = |count| "00".repeat(count);
    let status = format!("040c0050 00000000 {} {name} {}", zeros(24), zeros(32));
    decode(&Lab::without_bridge(), "", &hex(&status))
        .exits(0)
        .says(r"0(\x1b[2J\na)");
}

#[test]
fn a_live_pipe_is_printed_as_it_arrives() {
    let lab = Lab::without_bridge();
    let mut command = lab.command("decode -");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    for _ in 0..2 {
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(&hex(BARRIER))
            .unwrap();
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        assert_eq!(line, BARRIER_LINE);
    }
    assert!(child.wait().unwrap().success());
}
