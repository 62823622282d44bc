//! Any bytes are refused at an offset within them, or are a message that prints and that encodes
//! to an equal one, and in any other version to one that decodes. Framing does not depend on how
//! the bytes arrive.
#![cfg_attr(fuzzing, no_main)]

use std::hint::black_box;
use std::sync::Arc;

use flow_sync_fuzz::flows::{self, encoded, encoded_as, framed};
use flow_sync_fuzz::{Seeds, frames, reads, target};
use ofproto::message::{
    FlowMod, Frame, Framer, GroupMod, GroupView, Message, MeterView, ReplyBody,
};
use ofproto::{DecodeError, Flow, FlowView, Link, PortNo, Version};
use testkit::cases::messages::{for_each_case, for_each_version_case, hex};

target!(check, seeds);

fn seeds() -> Seeds {
    let mut all = Vec::new();
    let mut in_each_version = |message: Message<'_>| {
        all.extend(
            Version::ALL
                .iter()
                .filter_map(|&it| encoded_as(&message, it)),
        );
    };
    flows::linked().for_each(|flow| in_each_version(Message::FlowMod(FlowMod::add(flow.view()))));
    for_each_case(|message, _, _| in_each_version(message));
    for_each_version_case(|_, _, bytes, _| all.push(bytes));
    all.extend(STREAMS.map(hex));
    all.into_iter().collect()
}

/// A reply about groups in two parts, and a forwarded request.
const STREAMS: [&str; 2] = [
    "06130010 00000007 00070001 00000000
     06130020 00000007 00070000 00000000 00100000 00000001 00000000 00000000 06150008 00000008",
    "06200020 00000000 060f0018 00000002 00020000 00000001 00000000 ffffffff",
];

fn check(bytes: &[u8]) {
    let whole = frames([bytes], Frame::split);
    assert_eq!(frames(reads(bytes, bytes), Frame::split), whole);
    check_framer(bytes);
    let Some(frame) = framed(bytes) else { return };
    check_1_3(&frame);
    check_any_version(&frame);
}

fn check_framer(bytes: &[u8]) {
    let cut = |reads: &mut dyn Iterator<Item = &[u8]>| {
        let mut framer = Framer::default();
        frames(reads, |buffer| framer.split(buffer))
    };
    let whole = cut(&mut [bytes].into_iter());
    assert_eq!(cut(&mut reads(bytes, bytes)), whole);
    let mut framer = Framer::default();
    let (all, _) = frames([bytes], |buffer| framer.split_at_end(buffer));
    assert!(all.starts_with(&whole.0));
    for frame in all {
        black_box((frame.heading().to_string(), frame.decode().is_ok()));
    }
}

fn check_any_version(frame: &Frame) {
    let message = match frame.decode().and_then(|it| use_contents(it).map(|()| it)) {
        Ok(message) => message,
        Err(error) => return assert!(error.offset() <= frame.as_bytes().len(), "{error}"),
    };
    let printed = format!("{}{message}", frame.heading());
    let is_unsafe = |c: char| c.is_control() && c != '\n';
    assert!(!printed.contains(is_unsafe), "{printed:?}");
    black_box(message.encode(7, &mut Default::default()).is_ok());
    // Bytes that mean nothing in one version can be malformed in another.
    let shown = format!("{message:?}{printed}");
    let has_raw_bytes = ["Opaque(", "Experimenter(", "Other(", "raw_"]
        .iter()
        .any(|it| shown.contains(it));
    for &version in Version::ALL {
        let Some(once) = encoded_as(&message, version) else {
            continue;
        };
        let again = framed(&once).unwrap();
        assert_eq!(again.as_bytes(), once, "the stated length is wrong");
        match again.decode() {
            Ok(decoded) => drop(black_box(decoded.to_string())),
            Err(_) if has_raw_bytes && version.wire() != frame.version() => {}
            Err(error) => panic!("{version}: {error}: {message}"),
        }
    }
}

fn check_1_3(frame: &Frame) {
    let bytes = frame.as_bytes();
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
        Message::RequestForward(forward) => use_contents(forward.message()?)?,
        Message::NiciraFlowMod(change) => use_old_flow(change.flow()),
        Message::FlowMod(change) => use_flow(change.flow()),
        Message::GroupMod(change) => use_group(change.group()),
        Message::MeterMod(change) => use_meter(change.meter()),
        Message::MultipartReply(reply) => match reply.body() {
            ReplyBody::Flows(all) => all.iter().for_each(|it| use_flow(it.flow())),
            ReplyBody::Monitor(all) => all.iter().filter_map(|it| it.flow()).for_each(use_flow),
            ReplyBody::NiciraFlows(all) => all.iter().for_each(|it| use_old_flow(it.flow())),
            ReplyBody::NiciraMonitor(all) => all.iter().for_each(|it| use_old_flow(it.flow())),
            ReplyBody::Groups(all) => all.iter().for_each(use_group),
            ReplyBody::Meters(all) => all.iter().for_each(use_meter),
            _ => {}
        },
        _ => {}
    }
    Ok(())
}

fn use_old_flow(flow: Option<Flow>) {
    if let Some(mut flow) = flow {
        flow.set_flags(ofproto::FlowFlags::RESET_COUNTS);
        use_flow(flow.view());
    }
}

/// What only versions other than 1.3 ask of a flow.
fn use_spellings(view: FlowView<'_>) {
    let (matching, canonical) = (view.matching(), view.canonical());
    black_box((view.exact(), view.spelled_in(), matching.split_xregs()));
    black_box((matching.misreported(), matching.with_vlan_priority(5, 6)));
    black_box(
        view.instructions()
            .same_effect(canonical.view().instructions()),
    );
    black_box(view.instructions().same_effect(Default::default()));
    for &version in Version::ALL {
        black_box(view.may_be_spelled_in(version));
    }
    if let Some(stand_in) = view.stand_in() {
        assert!(stand_in.view().is_stand_in(), "{stand_in}");
        assert_eq!(stand_in.view().matching(), matching);
    }
}

/// Does what a sync and the guard do with a flow from the switch.
fn use_flow(view: FlowView<'_>) {
    use_spellings(view);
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
    assert!(group.same_as_dumped(&view.to_group()));
    if view.buckets().iter().all(|it| it.id().is_none()) {
        assert_eq!(group.view(), view);
    }
    for &version in Version::ALL {
        black_box(GroupMod::add(view).parts(version).is_ok());
    }
    group.append_buckets(view);
    black_box(group.strip_for_1_3());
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
