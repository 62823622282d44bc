//! Streams and messages that are split, cut short, corrupt, foreign or too large.

use bytes::BytesMut;
use ofproto::message::{BundleAdd, Frame, Message, Opaque, ReplyBody, RequestBody, VERSION};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use testkit::cases::messages::{for_each_case, hex};
use testkit::openflow::{encoded, frame};

#[test]
fn a_stream_splits_alike_however_it_arrives() {
    let mut sent = Vec::new();
    for_each_case(|_, bytes, _| sent.push(bytes));
    for chunk_size in [1, 7, 100, usize::MAX] {
        let (mut buffer, mut received) = (BytesMut::new(), Vec::new());
        for chunk in sent.concat().chunks(chunk_size) {
            buffer.extend_from_slice(chunk);
            while let Some(frame) = Frame::split(&mut buffer).unwrap() {
                received.push(frame.as_bytes().to_vec());
            }
        }
        assert_eq!(received, sent);
    }
}

#[test]
fn bad_framing_is_refused_at_once() {
    let offset = |bytes: &[u8]| Frame::split(&mut bytes.into()).unwrap_err().offset();
    for length in 0..8 {
        assert_eq!(offset(&[4, 2, 0, length, 0, 0, 0, 0]), 2);
    }
    assert_eq!(offset(b"HTTP/1.1 400"), 0);
}

/// Decodes all the way down, and prints what has a text form.
fn inspect(frame: &Frame) -> Result<String, ofproto::DecodeError> {
    let printed = format!("{}{}", frame.heading(), frame.message()?.details());
    assert!(
        printed.chars().all(|it| it == '\n' || !it.is_control()),
        "{printed:?}"
    );
    Ok(match frame.message()? {
        Message::BundleAdd(add) => format!("{:?}", add.message()?),
        Message::FlowMod(change) => change.flow().canonical().to_string(),
        Message::GroupMod(change) => change.group().to_group().to_string(),
        Message::MeterMod(change) => change.meter().to_meter().to_string(),
        other => format!("{other:?}"),
    })
}

#[test]
fn a_message_cut_short_fails_inside_itself_or_is_a_shorter_message() {
    for_each_case(|message, bytes, _| {
        for length in 8..bytes.len() {
            let mut cut = bytes[..length].to_vec();
            cut[2..4].copy_from_slice(&u16::try_from(length).unwrap().to_be_bytes());
            let frame = frame(&cut);
            match frame.message() {
                Err(error) => assert!((8..=length).contains(&error.offset()), "{error}"),
                Ok(shorter) => {
                    assert_ne!(shorter, message);
                    assert_eq!(encoded(&shorter, frame.xid()), cut);
                }
            }
        }
    });
}

#[test]
fn a_corrupt_byte_gives_an_error_or_a_message_that_survives_a_round_trip() {
    for_each_case(|_, bytes, _| {
        for at in (1..bytes.len()).filter(|at| !(2..4).contains(at)) {
            for value in [0, 1, 4, 8, 0x10, 0x80, 0xff] {
                let mut corrupt = bytes.clone();
                corrupt[at] = value;
                let first = frame(&corrupt);
                if let Err(error) = inspect(&first) {
                    assert!(error.offset() <= corrupt.len());
                    continue;
                }
                let second = frame(&encoded(&first.message().unwrap(), 1));
                assert_eq!(second.message(), first.message());
            }
        }
    });
}

#[test]
fn an_error_names_the_offset_in_the_outer_message() {
    let dump = frame(&hex("04130014 00000001 00010000 00000000 0000 0000"));
    let error = dump.message().unwrap_err();
    assert_eq!(error.to_string(), "bad length at offset 16");

    let add = "04040022 00000001 4f4e4600 000008fd 00000001 00000003 0409000a 00000001 0000";
    assert_eq!(inspect(&frame(&hex(add))).unwrap_err().offset(), 34);
}

#[test]
fn a_hello_of_any_version_decodes() {
    for (bytes, versions) in [
        ("01000008 00000001", &[1][..]),
        ("06000008 00000001", &[1, 2, 3, 4, 5, 6]),
        ("06000010 00000001 00010008 00000042", &[1, 6]),
        (
            "06000018 00000001 00630005 ff000000 00010008 00000010",
            &[4],
        ),
        ("21000014 00000001 0001000c 00000000 00000002", &[33]),
        ("0400000b 00000001 010203", &[1, 2, 3, 4]),
        ("0200000c 00000001 00010000", &[1, 2]),
    ] {
        let frame = frame(&hex(bytes));
        let Ok(message @ Message::Hello(hello)) = frame.message() else {
            panic!("{bytes} is a hello");
        };
        assert_eq!(hello.versions().collect::<Vec<_>>(), versions);
        assert_eq!(hello.supports_1_3(), versions.contains(&VERSION));
        assert_eq!(encoded(&message, 1), frame.as_bytes());
    }
}

#[test]
fn foreign_messages_stay_opaque_and_survive() {
    for bytes in [
        "04c8000b 00000001 010203",
        "04120012 00000001 00630000 00000000 0102",
        "010e000c 00000001 01020304",
        "0101000c 00000001 00030000",
        "04040012 00000001 00abcdef 000008fd 0102",
        "0413001a 00000001 ffff0001 00000000 00002320 0000074e 0102",
    ] {
        let frame = frame(&hex(bytes));
        let message = frame.message().unwrap();
        assert!(match message {
            Message::MultipartReply(reply) => matches!(
                reply.body(),
                ReplyBody::Opaque(..) | ReplyBody::Experimenter(_)
            ),
            Message::MultipartRequest(request) => matches!(request.body(), RequestBody::Opaque(..)),
            _ => matches!(message, Message::Opaque(_) | Message::Experimenter(_)),
        });
        assert_eq!(encoded(&message, 1), frame.as_bytes());
    }
}

#[test]
fn an_oversized_message_leaves_the_buffer_as_it_was() {
    let largest = [0; 65_527];
    let fits = Message::Opaque(Opaque::new(VERSION, 200, &largest));
    assert_eq!(encoded(&fits, 1).len(), 65_535);

    let mut out = BytesMut::from(&b"earlier"[..]);
    let bundled = Message::BundleAdd(BundleAdd::new(1, &fits));
    assert_eq!(bundled.encode(1, &mut out).unwrap_err().size(), 65_559);
    assert_eq!(out, b"earlier"[..]);
}

#[test]
fn a_forwarded_bundle_member_gets_the_new_xid() {
    let add = Message::BundleAdd(BundleAdd::new(1, &Message::BarrierRequest));
    let received = frame(&encoded(&add, 1));
    assert_eq!(encoded(&received.message().unwrap(), 2), encoded(&add, 2));
}

#[cfg(feature = "codec")]
#[test]
fn the_codec_frames_both_ways_and_reports_a_cut_stream() {
    use std::io::ErrorKind;

    use ofproto::codec::Codec;
    use tokio_util::codec::{Decoder, Encoder};

    let (mut codec, mut stream) = (Codec::new(), BytesMut::new());
    let ping = Message::EchoRequest(b"ping");
    codec.encode((3, ping), &mut stream).unwrap();
    let frame = codec.decode(&mut stream).unwrap().unwrap();
    assert_eq!((frame.xid(), frame.message()), (3, Ok(ping)));

    codec.encode(frame, &mut stream).unwrap();
    stream.truncate(10);
    assert!(codec.decode(&mut stream).unwrap().is_none());
    assert!(codec.decode_eof(&mut stream).is_err());

    stream[3] = 0;
    let error = codec.decode(&mut stream).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
}

#[test]
fn bundles_nest_one_level_deep() {
    let mut bytes = encoded(&Message::BarrierRequest, 1);
    for depth in 1..=2700 {
        let member = frame(&bytes);
        let member = member.message().unwrap();
        bytes = encoded(&Message::BundleAdd(BundleAdd::new(1, &member)), 1);
        let error = inspect(&frame(&bytes)).err().map(|it| it.to_string());
        assert_eq!(
            error.as_deref(),
            (depth > 1).then_some("bundle inside a bundle at offset 24")
        );
    }
}

fn all_bytes() -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    for_each_case(|_, bytes, _| all.push(bytes));
    all
}

proptest! {
    #![proptest_config(Config {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_mutated_message_is_refused_or_prints_and_survives(
        mut bytes in select(all_bytes()),
        edits in prop::collection::vec((any::<Index>(), prop_oneof![0..32u8, any::<u8>()]), 0..5),
        tail in prop_oneof![3 => Just(vec![]), 1 => prop::collection::vec(0..17u8, 0..33)],
    ) {
        bytes.extend(tail);
        for (at, value) in edits {
            *at.get_mut(&mut bytes[1..]) = value;
        }
        let length = u16::try_from(bytes.len()).unwrap();
        bytes[2..4].copy_from_slice(&length.to_be_bytes());
        let first = frame(&bytes);
        match inspect(&first) {
            Err(error) => prop_assert!(error.offset() <= bytes.len()),
            Ok(_) => {
                let again = encoded(&first.message().unwrap(), 1);
                let second = frame(&again);
                prop_assert_eq!(second.message(), first.message());
                prop_assert_eq!(encoded(&second.message().unwrap(), 1), again);
            }
        }
    }

    #[test]
    fn an_unknown_message_survives_unchanged(
        (version, kind) in prop_oneof![(Just(VERSION), 30..=255u8), (select(vec![1, 2, 3, 5, 6]), 2..=255u8)],
        body in prop::collection::vec(any::<u8>(), 0..64),
    ) {
        let message = Message::Opaque(Opaque::new(version, kind, &body));
        let received = frame(&encoded(&message, 1));
        prop_assert_eq!(received.message(), Ok(message));
        prop_assert_eq!(received.name(), message.name());
    }
}

#[test]
fn filters_keep_their_port_and_group_apart() {
    use ofproto::message::{FlowFilter, FlowMod, RequestBody};
    use ofproto::{FlowView, PortNo};

    let port = PortNo::new(2);
    let delete = FlowMod::delete(FlowView::default());
    let filter = FlowFilter::default().with_out_group(3).with_out_port(port);
    for message in [
        Message::FlowMod(delete.with_out_port(port).with_out_group(3)),
        RequestBody::Flows(filter).into(),
    ] {
        let mut bytes = BytesMut::new();
        message.encode(1, &mut bytes).unwrap();
        assert!(bytes.windows(8).any(|it| it == [0, 0, 0, 2, 0, 0, 0, 3]));
    }
}
