//! The hot paths allocate nothing per flow.

use std::hint::black_box;

use bytes::BytesMut;
use ofproto::action::{Action, Instruction};
use ofproto::message::{BundleAdd, FlowFilter, FlowMod, Frame, Message, ReplyBody, RequestBody};
use ofproto::parse_flows;
use testkit::openflow::{BRIDGE, Connection, body, switch};

use crate::files::samples;

/// Decodes each action and those inside it, and counts them.
fn walk<'a>(actions: impl Iterator<Item = Action<'a>>) -> usize {
    let inner = |action| match black_box(action) {
        Action::Conntrack(track) => walk(track.actions()),
        Action::Fork(fork) => walk(fork.actions()),
        _ => 0,
    };
    actions.map(|action| 1 + inner(action)).sum()
}

#[test]
fn decoding_and_walking_a_real_dump_allocates_nothing_per_flow() {
    let sandbox = switch();
    let ovn = |kind| std::fs::read_to_string(samples().join("ovn/br-int").with_extension(kind));
    let mapping = ovn("tlv").unwrap();
    sandbox
        .ofctl(["add-tlv-map", BRIDGE, mapping.trim()])
        .unwrap();
    sandbox
        .ofctl(["add-group", BRIDGE, "group_id=1,type=all"])
        .unwrap();
    let add_flows = ["add-flows", BRIDGE, "-"];
    sandbox
        .ofctl_with_input(add_flows, &ovn("flows").unwrap())
        .unwrap();
    let parts = Connection::open(&sandbox).ask(RequestBody::Flows(FlowFilter::default()));
    let mut stream: BytesMut = parts.iter().flat_map(Frame::as_bytes).collect();

    let (mut flows, mut fields, mut actions) = (0, 0, 0);
    let allocations = allocation_counter::measure(|| {
        while let Some(frame) = Frame::split(&mut stream).unwrap() {
            let ReplyBody::Flows(entries) = body(&frame) else {
                panic!("not a dump");
            };
            for flow in entries.iter().map(|entry| entry.flow()) {
                flows += 1;
                for field in flow.matching() {
                    black_box((field.field().unwrap(), field.value(), field.mask()));
                    fields += 1;
                }
                for instruction in flow.instructions().iter() {
                    if let Instruction::ApplyActions(list) | Instruction::WriteActions(list) =
                        instruction
                    {
                        actions += walk(list.iter());
                    }
                }
            }
        }
    });
    assert_eq!(flows, sandbox.dump_flows(BRIDGE).unwrap().len());
    assert!(flows > 100 && fields > flows && actions > flows);
    // The first split makes the buffer shared.
    assert_eq!(allocations.count_total, 1);
}

#[test]
fn encoding_a_bundle_allocates_nothing() {
    let text = std::fs::read_to_string(samples().join("neutron/mixed/br-tun.flows")).unwrap();
    let flows = parse_flows(&text).unwrap();
    let mut out = BytesMut::with_capacity(1 << 20);
    let allocations = allocation_counter::measure(|| {
        for (xid, flow) in (1..).zip(&flows) {
            let add = Message::FlowMod(FlowMod::add(flow.view()));
            let bundled = Message::BundleAdd(BundleAdd::new(1, &add));
            bundled.encode(xid, &mut out).unwrap();
        }
    });
    assert_eq!(allocations.count_total, 0);
    let frames = std::iter::from_fn(|| Frame::split(&mut out).unwrap());
    assert_eq!(frames.count(), flows.len());
}
