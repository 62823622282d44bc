//! Each message's bytes in each version, as specified and as `ovs-ofctl` reads them.

use bytes::BytesMut;
use ofproto::Version::{self, V1_0, V1_3, V1_4, V1_5};
use ofproto::message::*;
use ovs_sandbox::Sandbox;
use testkit::cases::messages::{for_each_case, for_each_version_case, hex};
use testkit::openflow::{encoded, encoded_as, frame};

use crate::Faults;

const XID: u32 = 7;

fn printed_by_ofctl(sandbox: &Sandbox, bytes: &[u8]) -> String {
    let path = sandbox.dir().join("messages");
    std::fs::write(&path, bytes).unwrap();
    sandbox.ofctl(["ofp-parse".as_ref(), &*path]).unwrap()
}

#[test]
fn messages_encode_to_and_decode_from_their_bytes() {
    let (sandbox, mut faults) = (Sandbox::start().unwrap(), Faults::default());
    for_each_version_case(|version, message, bytes, expected| {
        let ours = encoded_as(&message, version, XID);
        faults.unless(ours == bytes, || format!("{version} {message}\n{ours:x}"));
        let frame = frame(&bytes);
        let decoded = frame.decode().unwrap();
        assert_eq!(encoded_as(&decoded, version, XID), bytes, "{decoded}");
        // OpenFlow 1.5 has other actions, which print as the ones that they stand for.
        let [ours, again] = [message, decoded].map(|it| it.details().to_string());
        faults.unless(ours == again, || format!("{version}{ours}\n{again}"));

        let printed = printed_by_ofctl(&sandbox, &bytes);
        let heading = frame.heading().to_string();
        let agrees = printed.contains(expected) && printed.starts_with(&heading);
        faults.unless(agrees, || format!("{heading} {expected:?} in {printed}"));
    });
    faults.finish();
}

#[test]
fn every_message_of_1_3_means_the_same_in_each_version_that_has_it() {
    let (sandbox, mut faults) = (Sandbox::start().unwrap(), Faults::default());
    for_each_case(|message, bytes, expected| {
        assert_eq!(encoded_as(&message, V1_3, XID), bytes);
        assert_eq!(frame(&bytes).decode(), Ok(message));
        for version in [V1_0, V1_4, V1_5] {
            let mut bytes = BytesMut::new();
            if let Err(error) = message.encode_as(version, XID, &mut bytes) {
                faults.unless(version == V1_0, || format!("{message}: {error}"));
                continue;
            }
            let frame = frame(&bytes);
            let decoded = frame.decode().unwrap();
            assert_eq!(encoded_as(&decoded, version, XID), bytes, "{decoded}");
            let printed = printed_by_ofctl(&sandbox, &bytes);
            let is_read =
                printed.starts_with(&frame.heading().to_string()) && !printed.contains("***");
            faults.unless(is_read, || format!("{} {printed}", frame.heading()));
            if version == V1_0 {
                continue;
            }
            let printed = printed.replace("bucket_id:0,", "");
            faults.unless(printed.contains(expected), || {
                format!("{expected:?} in {printed}")
            });
            let is_same = decoded.details().to_string() == message.details().to_string();
            faults.unless(is_same || has_successor(&message), || {
                format!("{version} {message}\n{decoded}")
            });
        }
    });
    faults.finish();
}

/// Whether OpenFlow 1.4 sends a message of another form in its place.
fn has_successor(message: &Message<'_>) -> bool {
    matches!(
        message,
        Message::SetAsync(_)
            | Message::GetAsyncReply(_)
            | Message::QueueConfigRequest(_)
            | Message::QueueConfigReply(_)
            | Message::MonitorCancel(_)
    )
}

#[test]
fn error_names_are_those_of_ofctl() {
    let (sandbox, mut faults) = (Sandbox::start().unwrap(), Faults::default());
    for version in [V1_0, V1_4, V1_5] {
        let mut bodies: Vec<Vec<u8>> = Vec::new();
        let pair = |kind: u16, code: u16| [kind.to_be_bytes(), code.to_be_bytes()].concat();
        bodies.extend((0..20).flat_map(|kind| (0..24).map(move |code| pair(kind, code))));
        if version == V1_0 {
            let vendor = |kind, code| [pair(0xb0c2, 0), pair(0, 0x2320), pair(kind, code)].concat();
            let codes = (256..270).chain(512..545);
            bodies.extend(codes.flat_map(|code| (0..6).map(move |kind| vendor(kind, code))));
        } else {
            bodies.extend((0..64).map(|code| [pair(0xffff, code), pair(0, 0x2320)].concat()));
            bodies.extend((2290..4460).map(|code| [pair(0xffff, code), b"ONF\0".into()].concat()));
        }
        let raw = |body: &Vec<u8>| {
            let error = Message::Opaque(Opaque::new(version.wire(), 1, body));
            encoded_as(&error, version, XID).to_vec()
        };
        let errors: Vec<_> = bodies.iter().map(raw).collect();
        let printed = printed_by_ofctl(&sandbox, &errors.concat());
        let verdicts: Vec<_> = printed.split("(xid=0x7):").skip(1).collect();
        assert_eq!(verdicts.len(), errors.len());
        for (bytes, verdict) in errors.iter().zip(verdicts) {
            let frame = frame(bytes);
            let Ok(message @ Message::Error(error)) = frame.decode() else {
                panic!("{bytes:02x?}");
            };
            let theirs = verdict.split_whitespace().next();
            let Some(theirs) = theirs.filter(|it| !it.starts_with("***")) else {
                continue;
            };
            let unnamed = [
                "OFPFMFC_BAD_EMERG_TIMEOUT",
                "OFPFMFC_UNSUPPORTED",
                "OFPBFC_BAD_VERSION",
                "NXQOFC_QUEUE_ERROR",
            ];
            let expected = Some(theirs).filter(|it| !unnamed.contains(it));
            let agrees = error.name() == expected && encoded_as(&message, version, XID) == bytes;
            faults.unless(agrees, || {
                format!("{version}: {error} for {theirs}, {:02x?}", &bytes[8..])
            });
        }
    }
    faults.finish();
}

#[test]
fn a_hello_offers_exactly_its_versions() {
    let hello = Hello::offering([V1_5, V1_3]);
    let bytes = encoded_as(&Message::Hello(hello), V1_3, XID);
    assert_eq!(format!("{bytes:x}"), "06000010000000070001000800000050");
    assert!(hello.versions().eq([4, 6]));
    for &version in Version::ALL {
        assert_eq!(version.to_string().parse(), Ok(version));
    }
}

#[test]
fn a_failed_hello_of_1_0_keeps_its_bytes_whatever_its_code() {
    let bytes = hex("0101000e 00000007 00001600 6869");
    assert_eq!(encoded(&frame(&bytes).message().unwrap(), XID), bytes);
}
