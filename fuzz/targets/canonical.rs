//! A flow's canonical form is its own canonical form, selects the same packets, and does the same
//! to them. So two flows with one canonical form cannot differ.
//!
//! An input is the length of a match, its fields, and the instructions.
#![cfg_attr(fuzzing, no_main)]

use flow_sync_fuzz::flows::{self, encoded, framed};
use flow_sync_fuzz::packets::select_the_same;
use flow_sync_fuzz::{Seeds, target};
use ofproto::action::Instruction;
use ofproto::message::{FlowMod, Message};
use ofproto::{FlowView, Instructions, Match, MatchView};

target!(check, seeds);

/// Fields in encodings that no canonical match has.
const OTHER_ENCODINGS: [&[u8]; 7] = [
    b"\0\0\0\x02\xff\xfe",                           // 16-bit in_port
    b"\0\0\x06\x02\x08\0\0\0\x0a\x01\x20",           // ip, nw_tos
    b"\0\0\x09\x04\x30\x05\xff\xff",                 // vlan_tci
    b"\x80\x01\0\x08\0\0\0\x01\0\0\0\x02",           // xreg0
    b"\0\x01\xde\x10sixteen bytes...",               // xxreg0
    b"\0\x01\x51\x08\0\0\0\x05\0\0\xff\xff",         // tun_metadata0
    b"\x80\0\x58\x04\0\0\0\0\x80\0\x0a\x02\x86\xdd", // packet_type, ipv6
];

fn seeds() -> Seeds {
    let input = |fields: &[u8], instructions: &[u8]| {
        Some([&[u8::try_from(fields.len()).ok()?], fields, instructions].concat())
    };
    let dumped = flows::linked().filter_map(|flow| {
        let view = flow.view();
        input(view.matching().as_bytes(), view.instructions().as_bytes())
    });
    let others = OTHER_ENCODINGS.iter().filter_map(|it| input(it, &[]));
    dumped.chain(others).collect()
}

fn check(bytes: &[u8]) {
    let Some((&length, rest)) = bytes.split_first() else {
        return;
    };
    let (fields, instructions) = rest.split_at(rest.len().min(length.into()));
    check_match(
        MatchView::new(fields)
            .or_else(|error| MatchView::new(&fields[..error.offset()]))
            .unwrap(),
    );

    let empty = encoded(&Message::FlowMod(FlowMod::add(FlowView::default())));
    if let Some(frame) = framed(&[&empty, instructions].concat())
        && let Ok(Message::FlowMod(change)) = frame.message()
    {
        check_instructions(change.flow());
    }
}

fn check_match(matching: MatchView<'_>) {
    let canonical = matching.canonical();
    assert_eq!(canonical.view().canonical(), canonical, "{matching}");
    assert!(
        select_the_same(matching, canonical.view()),
        "{matching} is not {canonical}"
    );
    // What keeps its bytes may be a match that no switch takes, and so has no meaning as text.
    if canonical.view() != matching {
        assert_eq!(canonical.to_string().parse::<Match>(), Ok(canonical));
    }
}

fn check_instructions(flow: FlowView<'_>) {
    let canonical = flow.canonical();
    assert_eq!(canonical.view().canonical(), canonical);
    assert_eq!(effects(flow), effects(canonical.view()));

    let text = flow.instructions().to_string();
    // No switch takes two lists to apply, and as text they would run together.
    let is_list = |it: &Instruction<'_>| matches!(it, Instruction::ApplyActions(_));
    if flow.instructions().iter().filter(is_list).count() < 2
        && let Ok(reread) = text.parse::<Instructions>()
    {
        let expected = canonical.view().instructions();
        assert_eq!(reread.view().as_bytes(), expected.as_bytes(), "{text}");
    }
}

/// What the flow does, in words, which the encoder has no part in. A switch runs instructions in a
/// fixed order, whatever theirs on the wire.
fn effects(flow: FlowView<'_>) -> Vec<String> {
    let describe = |instruction| match instruction {
        Instruction::ApplyActions(it) | Instruction::WriteActions(it) if it.is_empty() => None,
        Instruction::ApplyActions(actions) => Some(format!("apply {actions}")),
        Instruction::WriteActions(actions) => Some(format!("write {actions}")),
        other => Some(format!("{other:?}")),
    };
    let mut effects: Vec<_> = flow.instructions().iter().filter_map(describe).collect();
    effects.sort();
    effects
}
