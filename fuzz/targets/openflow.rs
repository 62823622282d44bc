//! Any bytes are refused at an offset within them, or are a message that prints and that encodes
//! to an equal one. Framing does not depend on how the bytes arrive.
#![cfg_attr(fuzzing, no_main)]

#[path = "../../ofproto/tests/messages/cases/mod.rs"]
mod cases;

use std::hint::black_box;
use std::sync::Arc;

use flow_sync_fuzz::flows::{self, encoded, framed};
use flow_sync_fuzz::{Seeds, frames, reads, target};
use ofproto::message::{FlowMod, Frame, GroupView, Message, MeterView, ReplyBody};
use ofproto::{DecodeError, FlowView, Link, PortNo};

target!(check, seeds);

fn seeds() -> Seeds {
    let mut all: Vec<_> = flows::linked()
        .map(|flow| encoded(&Message::FlowMod(FlowMod::add(flow.view()))))
        .collect();
    cases::for_each_case(|_, bytes, _| all.push(bytes));
    all.into_iter().collect()
}

fn check(bytes: &[u8]) {
    let whole = frames([bytes], Frame::split);
    assert_eq!(frames(reads(bytes, bytes), Frame::split), whole);
    let Some(frame) = framed(bytes) else { return };
    let message = match frame.message() {
        Ok(message) => message,
        Err(error) => return assert!(error.offset() <= bytes.len(), "{error}"),
    };
    assert_eq!(frame.name(), message.name());
    let printed = format!("{}{}", frame.heading(), message.details());
    let is_unsafe = |c: char| c.is_control() && c != '\n';
    assert!(!printed.contains(is_unsafe), "{printed:?}");
    if let Err(error) = use_contents(message) {
        return assert!(error.offset() <= bytes.len(), "{error}");
    }

    let once = encoded(&message);
    let again = framed(&once).unwrap();
    assert_eq!(again.as_bytes(), once, "the stated length is wrong");
    assert_eq!(again.message(), Ok(message));
    assert_eq!(encoded(&again.message().unwrap()), once);
}

fn use_contents(message: Message<'_>) -> Result<(), DecodeError> {
    match message {
        Message::BundleAdd(add) => use_contents(add.message()?)?,
        Message::FlowMod(change) => use_flow(change.flow()),
        Message::GroupMod(change) => use_group(change.group()),
        Message::MeterMod(change) => use_meter(change.meter()),
        Message::MultipartReply(reply) => match reply.body() {
            ReplyBody::Flows(all) => all.iter().for_each(|it| use_flow(it.flow())),
            ReplyBody::Monitor(all) => all.iter().filter_map(|it| it.flow()).for_each(use_flow),
            ReplyBody::Groups(all) => all.iter().for_each(use_group),
            ReplyBody::Meters(all) => all.iter().for_each(use_meter),
            _ => {}
        },
        _ => {}
    }
    Ok(())
}

/// Does what the reconciler and the guard do with a flow from the switch.
fn use_flow(view: FlowView<'_>) {
    black_box((view.portable(), view.merge_conjunctions(view)));
    black_box((view.could_have_learned(view), view.learn_targets().count()));
    black_box((view.groups().count(), view.meters().count()));
    black_box(view.tunnel_option_lengths().count());

    let mut flow = view.to_flow();
    flow.name_ports(name);
    black_box(flow.to_string());
    if let Link::Partial(rest) = flow.link(|_| None) {
        assert_eq!(rest.view().matching(), view.matching());
        assert!(rest.view().ports().count() < view.ports().count());
    }
    let link = flow.link(|name| name.parse().ok().map(PortNo::new));
    assert_eq!((link, flow.view()), (Link::Complete, view));
    flow.fit_to_tlv_lengths(|index| Some(4 << (index % 4)));
}

fn use_group(view: GroupView<'_>) {
    let mut group = view.to_group();
    black_box((group.groups().count(), group.ports().count()));
    group.name_ports(name);
    black_box(group.to_string());
    let _ = group.link(|_| None);
    let _ = group.link(|name| name.parse().ok().map(PortNo::new));
    assert_eq!(group.view(), view);
}

fn use_meter(view: MeterView<'_>) {
    let meter = view.to_meter();
    assert_eq!(meter.view().to_meter(), meter);
    assert_eq!(
        meter.view().bands().iter().count(),
        view.bands().iter().count()
    );
}

/// Names each number that a port can have.
fn name(number: PortNo) -> Option<Arc<str>> {
    Some(number.to_u16()?.to_string().into())
}
