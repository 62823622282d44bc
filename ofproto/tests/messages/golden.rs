//! Each message's bytes and name, as specified and as `ovs-ofctl` reads them.

use std::collections::BTreeSet;

use bytes::BytesMut;
use ofproto::message::*;
use ovs_sandbox::Sandbox;
use testkit::cases::messages::{for_each_case, hex};
use testkit::openflow::{encoded, frame};

const XID: u32 = 7;

#[test]
fn messages_encode_to_and_decode_from_their_bytes() {
    for_each_case(|message, bytes, _| {
        assert_eq!(encoded(&message, XID), bytes, "{message:?}");
        let frame = frame(&bytes);
        assert_eq!((frame.version(), frame.xid()), (VERSION, XID));
        assert_eq!(frame.message(), Ok(message));
        assert_eq!(encoded(&frame.message().unwrap(), XID), bytes);
    });
}

fn printed_by_ofctl(sandbox: &Sandbox, bytes: &[u8]) -> String {
    let path = sandbox.dir().join("messages");
    std::fs::write(&path, bytes).unwrap();
    sandbox.ofctl(["ofp-parse".as_ref(), &*path]).unwrap()
}

#[test]
fn ofctl_reads_each_message_as_meant() {
    let sandbox = Sandbox::start().unwrap();
    for_each_case(|message, _, expected| {
        let printed = printed_by_ofctl(&sandbox, &encoded(&message, XID));
        assert!(printed.contains(expected), "{expected:?} in {printed}");
    });
}

#[test]
fn error_names_are_those_of_ofctl() {
    let standard = (0..20).flat_map(|kind| (0..24).map(move |code| ErrorCode::new(kind, code)));
    let nicira = (0..64).map(|code| ErrorCode::extension(0x2320, code));
    let onf = (2290..4460).map(|code| ErrorCode::extension(0x4f4e_4600, code));
    let codes: Vec<_> = standard.chain(nicira).chain(onf).collect();
    let mut stream = BytesMut::new();
    for &code in &codes {
        let error = Message::Error(ErrorMessage::new(code, &[]));
        error.encode(XID, &mut stream).unwrap();
    }

    let printed = printed_by_ofctl(&Sandbox::start().unwrap(), &stream);
    let verdicts: Vec<_> = printed
        .split("OFPT_ERROR (OF1.3) (xid=0x7):")
        .skip(1)
        .collect();
    assert_eq!(verdicts.len(), codes.len());
    for (code, verdict) in codes.iter().zip(verdicts) {
        let theirs = verdict.split_whitespace().next();
        assert_eq!(code.name(), theirs.filter(|it| !it.starts_with("***")));
    }
}

#[test]
fn an_unknown_error_shows_its_numbers() {
    assert_eq!(ErrorCode::new(99, 1).to_string(), "error type 99, code 1");
    let extension = ErrorCode::extension(0xabc, 2);
    assert_eq!(extension.to_string(), "error 2 of experimenter 0xabc");
}

/// Asks the decoder which types it knows, so that a new type without a case fails here.
#[test]
fn every_type_has_a_case() {
    let extensions = ["00002320", "4f4e4600"]
        .into_iter()
        .flat_map(|id| (0..5000).map(move |subtype| format!("{id} {subtype:08x}")));
    let mut probes: Vec<(u8, String)> = (0..=255).map(|kind| (kind, String::new())).collect();
    probes.retain(|(kind, _)| ![4, 18, 19].contains(kind));
    for part in [18, 19] {
        probes.extend((0..256).map(|kind| (part, format!("{kind:04x} 0000 00000000"))));
        probes.extend(
            extensions
                .clone()
                .map(|id| (part, format!("ffff0000 00000000 {id}"))),
        );
    }
    probes.extend(extensions.map(|id| (4, id)));

    let mut typed = BTreeSet::new();
    for (kind, body) in probes {
        let probe = frame(&encoded(
            &Message::Opaque(Opaque::new(VERSION, kind, &hex(&body))),
            XID,
        ));
        let decoded = format!("{:?}", probe.message());
        if !decoded.contains("Opaque(") && !decoded.contains("Experimenter(") {
            typed.insert(probe.name());
        }
    }
    let mut covered = BTreeSet::new();
    for_each_case(|message, bytes, _| {
        assert_eq!(frame(&bytes).name(), message.name());
        covered.insert(message.name());
    });
    let differing: Vec<_> = typed.symmetric_difference(&covered).collect();
    assert!(differing.is_empty(), "{differing:?}");
}

#[test]
fn messages_without_a_type_have_the_headings_of_ofctl() {
    let sandbox = Sandbox::start().unwrap();
    for bytes in [
        "01120008 00000001",
        "0110000c 00000002 00000000",
        "02140008 00000003",
        "06120010 00000004 00030000 00000000",
        "05210010 00000005 00000001 00000000",
        "04040010 00000006 00002320 00000012",
        "04040014 00000007 00002320 0000000a 00000001",
        "04120018 00000008 ffff0000 00000000 00002320 00000003",
    ] {
        let heading = frame(&hex(bytes)).heading().to_string();
        let printed = printed_by_ofctl(&sandbox, &hex(bytes));
        assert!(printed.starts_with(&heading), "{heading} in {printed}");
    }
}
