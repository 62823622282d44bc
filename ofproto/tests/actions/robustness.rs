//! Bytes and text that no well-behaved peer would give.

use ofproto::action::{Action, Instruction};
use ofproto::message::{FlowMod, Message};
use ofproto::{Actions, DecodeError, Flow, Instructions};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use testkit::cases::actions::accepted_lines;
use testkit::cases::messages::hex;
use testkit::openflow::{Switch, encoded, frame, linked, parse};

use crate::MAX_NESTING;

/// Where the instructions begin in a flow-mod with an empty match.
const INSTRUCTIONS_AT: usize = 56;

fn set_length(record: &mut [u8]) {
    let length = u16::try_from(record.len()).unwrap();
    record[2..4].copy_from_slice(&length.to_be_bytes());
}

/// The flow that has these instructions, byte for byte.
fn decode(instructions: &[u8]) -> Result<Flow, DecodeError> {
    let mut message = encoded(&Message::FlowMod(FlowMod::add(parse("actions=").view())), 1);
    message.extend_from_slice(instructions);
    set_length(&mut message);
    match frame(&message).message()? {
        Message::FlowMod(change) => Ok(change.flow().to_flow()),
        other => panic!("{other:?}"),
    }
}

fn wrapped(header: &str, actions: &[u8]) -> Vec<u8> {
    let mut record = [&hex(header), actions].concat();
    set_length(&mut record);
    record
}

fn applying(actions: &[u8]) -> Result<Flow, DecodeError> {
    decode(&wrapped("0004 0000 00000000", actions))
}

#[test]
fn unknown_actions_and_instructions_survive_every_round_trip() {
    for action in [
        "001a 0008 88e7 0000",                                     // push_pbb
        "ffff 0010 00002320 00c8 010203040506",                    // A later Nicira action.
        "ffff 0008 12345678",                                      // Another vendor's.
        "0019 0010 7777 0204 00000001 00000000",                   // set_field of an unknown field
        "ffff 0010 00002320 0014 ffff 0000 09 00", // controller with an unknown reason
        "ffff 0018 00002320 0021 00010108 000000ff 000000f0 0000", // a value outside its mask
    ] {
        let flow = applying(&hex(action)).unwrap();
        let actions: Vec<_> = flow.view().instructions().applied().iter().collect();
        assert!(matches!(&actions[..], [Action::Unknown(it)] if it.as_bytes() == hex(action)));
        assert_eq!(flow.view().canonical(), flow);
        assert_eq!(parse(&flow.to_string()), flow);
        assert_eq!(Flow::table(0).actions(actions).build(), Ok(flow.clone()));
    }
    let bytes = hex("0007 0008 00000001");
    let flow = decode(&bytes).unwrap();
    assert!(
        flow.view()
            .instructions()
            .iter()
            .eq([Instruction::Unknown(&bytes)])
    );
    assert_eq!(parse(&flow.to_string()), flow);
    for not_unknown in [
        "0012000800000000",
        "001a0010",
        "001a000888e70000001a000888e70000",
    ] {
        assert!(
            format!("raw_action({not_unknown})")
                .parse::<Actions>()
                .is_err()
        );
    }
}

#[test]
fn other_encodings_of_an_action_have_its_canonical_form() {
    let cases = [
        ("0000 0010 00000001 ffe5 000000000000", "output:1"),
        ("ffff 0010 00002320 0001 0002 00000000", "resubmit:2"),
        (
            "0019 0010 0001 2008 0000000000000005",
            "set_field:5->tun_id",
        ),
        (
            "ffff 0018 00002320 0021 00010108 00000010 000000f0 0000",
            "load:1->reg0[4..7]",
        ),
        (
            "ffff 0020 4f4e4600 0c80 0000 0030 0000 0000 0000 80000806 80000606 00000000",
            "move:eth_src->eth_dst",
        ),
        (
            "ffff 0018 00002320 0025 000000000000 0001 0006 0007 0000",
            "controller(id=7)",
        ),
    ];
    let switch = Switch::start();
    for (bytes, text) in cases {
        let expected = parse(&format!("actions={text}"));
        let flow = applying(&hex(bytes)).unwrap();
        assert_ne!(flow, expected);
        assert_eq!(flow.to_string(), expected.to_string());
        assert_eq!(switch.send(&[flow])[0].view().canonical(), expected);
    }
    let disordered = decode(&hex(
        "0001 0008 05000000  0004 0008 00000000  0005 0008 00000000",
    ));
    assert_eq!(
        disordered.unwrap().view().canonical(),
        parse("actions=clear_actions,goto_table:5")
    );
}

#[test]
fn bad_framing_is_an_error_at_its_offset() {
    for (actions, offset) in [
        ("0012 0000 00000000", 2),
        ("0012 0010 00000000", 2),
        ("0012 0008 00000000  0000 0008 00000001", 8),
        ("0012 0010 00000000  0000 0000 00000000", 0),
        ("0012 000c 00000000  0000 0000 00000000", 0),
        (
            "ffff 0018 00002320 002a 000000000000  0000 0010 00000001",
            18,
        ),
    ] {
        let error = applying(&hex(actions)).unwrap_err();
        assert_eq!(error.offset(), INSTRUCTIONS_AT + 8 + offset, "{actions}");
    }
    let clone = |inner: Vec<u8>, _| wrapped("ffff 0000 00002320 002a 000000000000", &inner);
    let nested = |depth| applying(&(0..depth).fold(Vec::new(), clone));
    assert!(nested(MAX_NESTING - 1).is_ok());
    assert!(nested(MAX_NESTING).is_err() && nested(4000).is_err());
}

#[test]
fn values_that_ovs_ofctl_would_mangle_are_refused() {
    for text in [
        "learn(priority=65536)",
        "learn(hard_timeout=0x10)",
        "group:4294967296",
        "dec_ttl(70000)",
        "output:xxreg0[]",
        "ct(commit=0)",
        "pop_queue:1",
        "exit()->reg0",
        &format!("bundle(eth_src,0,hrw,ofport,members:{})", "1,".repeat(2049)),
    ] {
        assert!(text.parse::<Actions>().is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn damaged_bytes_are_refused_or_keep_their_meaning(
        line in select(accepted_lines()),
        damage in prop::collection::vec((any::<Index>(), 0..8), 1..4),
    ) {
        let mut bytes = linked(&line).view().instructions().as_bytes().to_vec();
        for (place, bit) in damage.iter().take(bytes.len()) {
            *place.get_mut(&mut bytes) ^= 1_u8 << bit;
        }
        if let Ok(mut flow) = decode(&bytes) {
            let canonical = flow.view().canonical();
            prop_assert_eq!(canonical.view().canonical(), canonical.clone());
            let text = flow.view().instructions().to_string();
            if let Ok(reread) = text.parse::<Instructions>() {
                prop_assert_eq!(reread.view().as_bytes(), canonical.view().instructions().as_bytes(), "{}", text);
            }
            flow.view().could_have_learned(flow.view());
            flow.name_ports(|_| Some("tap0".into()));
            flow.to_string();
        }
    }

    #[test]
    fn damaged_text_is_refused_or_reads_back(
        line in select(accepted_lines()),
        place in any::<Index>(),
        cut in 0..6_usize,
        insert in "[-(),:=/\\[\\]>\" .0-9a-fxé]{0,2}",
    ) {
        let at = place.index(line.len());
        let line = format!("{}{insert}{}", &line[..at], &line[line.len().min(at + cut)..]);
        if let Ok(flow) = line.parse::<Flow>() {
            prop_assert_eq!(flow.to_string().parse(), Ok(flow), "{}", line);
        }
    }
}
