//! Whole random flows, from text and from bytes and back.

use fastrand::Rng;
use ofproto::Flow;
use ofproto::message::{FlowMod, Message};
use testkit::cases::random::random_flow;
use testkit::openflow::{Switch, encoded, frame, linked, parse};

const SEEDS: std::ops::Range<u64> = 0..1500;
/// Where the match begins in a flow-mod.
const MATCH_AT: usize = 48;

fn encode(flow: &Flow) -> Vec<u8> {
    encoded(&Message::FlowMod(FlowMod::add(flow.view())), 1).to_vec()
}

fn decode(bytes: &[u8]) -> Option<Flow> {
    match frame(bytes).message().ok()? {
        Message::FlowMod(change) => Some(change.flow().to_flow()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn text_and_bytes_survive_a_round_trip() {
    for seed in SEEDS {
        let line = random_flow(seed).line;
        let (named, flow) = (parse(&line), linked(&line));
        assert_eq!(parse(&named.to_string()), named, "{line}");
        let bytes = encode(&flow);
        let decoded = decode(&bytes).unwrap();
        assert_eq!(encode(&decoded), bytes, "{line}");
        assert_eq!(encode(&decoded.view().canonical()), bytes, "{line}");
        assert_eq!(encode(&parse(&decoded.to_string())), bytes, "{line}");
    }
}

#[test]
fn damaged_flows_are_refused_or_print_and_have_one_canonical_form() {
    let mut decoded = 0;
    for seed in SEEDS {
        let (whole, mut rng) = (
            encode(&linked(&random_flow(seed).line)),
            Rng::with_seed(seed),
        );
        for _ in 0..10 {
            let mut bytes = whole.clone();
            for _ in 0..rng.u8(1..4) {
                bytes[rng.usize(MATCH_AT..whole.len())] ^= 1 << rng.u8(..8);
            }
            let Some(flow) = decode(&bytes) else { continue };
            decoded += 1;
            assert_eq!(decode(&encode(&flow)).as_ref(), Some(&flow));
            assert!(flow.to_string().contains("actions="));
            let canonical = flow.view().canonical();
            assert_eq!(
                encode(&canonical.view().canonical()),
                encode(&canonical),
                "{flow}"
            );
        }
    }
    assert!(decoded > 1000, "{decoded}");
}

#[test]
fn unknown_fields_and_actions_survive_in_any_flow() {
    const FIELD: &str = "unknown_field=7777020400000001";
    const ACTION: &str = "raw_action(ffff00100000232000c8010203040506)";
    for seed in SEEDS.take(300) {
        let line = random_flow(seed).line;
        let Some((head, actions)) = line
            .split_once(" actions=")
            .filter(|it| !it.1.contains("drop") && !it.1.contains("meter:"))
        else {
            continue;
        };
        let bytes = encode(&linked(&format!(
            "{head},{FIELD} actions={ACTION},{actions}"
        )));
        let text = decode(&bytes).unwrap().view().canonical().to_string();
        assert!(text.contains(FIELD) && text.contains(ACTION), "{text}");
        assert_eq!(encode(&parse(&text)), bytes, "{text}");
    }
}

#[test]
fn what_only_a_controller_can_write_has_text_that_ovs_ofctl_does_not_misread() {
    let switch = Switch::start();
    for line in [
        "ip actions=dec_ttl_silent",
        "actions=output_reg(NXM_NX_REG0[0..15],max_len=0)",
    ] {
        assert_eq!(switch.send(&[parse(line)])[0].to_string(), line);
        assert!(switch.sandbox.ofctl(["parse-flow", line]).is_err());
    }
}

/// The bytes follow the layouts in Open vSwitch 3.7.1.
#[test]
fn recent_fields_and_actions_have_their_wire_forms() {
    let hex = |bytes: &[u8]| -> String { bytes.iter().map(|byte| format!("{byte:02x}")).collect() };
    let flow = parse(
        "xxreg7[0..31]=5 actions=sample(probability=9,obs_domain_id=7,obs_point_id=reg1[8..15],egress)",
    );
    assert_eq!(
        hex(flow.view().matching().as_bytes()),
        "ffff40080000232000000005"
    );
    assert_eq!(
        hex(flow.view().instructions().applied().as_bytes()),
        "ffff0028000023200033000900000000\
         00000000000000070001020402070000\
         ffff020000000000"
    );
    assert_eq!(parse(&flow.to_string()), flow);
}
