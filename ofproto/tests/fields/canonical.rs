//! The canonical form of bytes that came from elsewhere.

use ofproto::{Match, MatchView};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testkit::cases::fields::{case_for, common_fields};

fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace(' ', "");
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

fn canonical(fields: &[u8]) -> Match {
    MatchView::new(fields).unwrap().canonical()
}

#[test]
fn other_encodings_become_the_dumped_one() {
    for (hex, text) in [
        ("00010004 00000001 00000002 fffe", "in_port=LOCAL,reg0=1"),
        ("00000602 0800 00000a01 20", "ip,ip_dscp=8"),
        ("00000802 1005", "dl_vlan=5,dl_vlan_pcp=0"),
        ("80000d04 1005 1fff", "dl_vlan=5"),
        ("00010108 00000005 ffffffff", "reg0=5"),
        ("80010008 00000001 00000002", "reg0=1,reg1=2"),
        ("8000070c 000000000000 000000000000", "eth"),
        ("80005804 00000000 80000a02 0800", "ip"),
        ("00015008 00000000 00000005", "tun_metadata0=5"),
    ] {
        assert_eq!(canonical(&bytes(hex)), text.parse().unwrap(), "{hex}");
    }
}

#[test]
fn what_the_switch_would_refuse_or_lose_keeps_its_bytes() {
    for hex in [
        "00010004 00000001 00010004 00000002",          // reg0 twice
        "80010008 00000001 00000002 00010004 00000003", // xreg0 and reg0
        "80001604 0a000001 80000a02 0800",              // ip_src before ip
        "00010108 000000ff 0000000f",                   // bits outside the mask
        "00000904 2000 e000",                           // a priority without a tag
        "80000c02 0005 80000e01 03",                    // the same in OXM
        "80000b04 0800 ff00",                           // a masked eth_type
        "80000a02 0800 00000a01 21",                    // ECN bits in nw_tos
    ] {
        assert_eq!(canonical(&bytes(hex)).as_bytes(), bytes(hex), "{hex}");
    }
}

#[test]
fn a_wildcard_does_not_erase_an_earlier_value_of_its_field() {
    for field in common_fields().filter(|field| field.bytes() <= 16) {
        let [prerequisite, exact, _] = case_for(field);
        let once: Match = format!("{field}={exact},{prerequisite}").parse().unwrap();
        for entry in once.view() {
            let zeros = vec![0; entry.value().len()];
            let payload = zeros.len() + entry.mask().map_or(0, <[u8]>::len);
            let mut header = entry.as_bytes()[..entry.as_bytes().len() - payload].to_vec();
            header[2] |= 1;
            header[3] = u8::try_from(header.len() - 4 + 2 * zeros.len()).unwrap();
            let twice = [once.as_bytes(), &header, &zeros, &zeros].concat();
            assert_eq!(canonical(&twice).as_bytes(), twice, "{once}");
        }
    }
}

#[test]
fn unknown_fields_survive_bytes_and_text() {
    let (unknown, short_register, ip) =
        ("ffff0206 12345678 abcd", "00010002 0001", "80000a02 0800");
    let matching = canonical(&bytes(&format!("{unknown}{ip}{short_register}")));
    assert_eq!(
        matching.as_bytes(),
        bytes(&format!("{ip}{unknown}{short_register}"))
    );
    assert_eq!(matching.to_string().parse(), Ok(matching));
}

#[test]
fn a_field_cut_short_is_an_error_with_its_offset() {
    for tail in ["80", "80000a02 08", "ffff0202 1234", "ffff0202 12345678"] {
        let error = MatchView::new(&bytes(&format!("80000a02 0800 {tail}"))).unwrap_err();
        assert_eq!(error.offset(), 6, "{tail}");
    }
}

/// An entry that often has a real header, and values that often mean something.
fn entry() -> impl Strategy<Value = Vec<u8>> {
    let class = prop::sample::select(&[0_u16, 1, 0x8000, 0x8001][..]);
    let len = prop::sample::select(&[0_u8, 1, 2, 2, 4, 4, 6, 8, 16][..]);
    let byte = prop::sample::select(&[0_u8, 0, 0, 1, 6, 8, 0x10, 0xff, 0xff][..]);
    let number = prop_oneof![0..12_u8, 0..128_u8];
    (
        class,
        number,
        any::<bool>(),
        len,
        prop::collection::vec(byte, 32),
    )
        .prop_map(|(class, number, masked, len, payload)| {
            let len = len << u8::from(masked);
            let rest = [number << 1 | u8::from(masked), len];
            [&class.to_be_bytes(), &rest, &payload[..len.into()]].concat()
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn canonical_form_is_idempotent_and_printable(entries in prop::collection::vec(entry(), 0..5)) {
        let once = canonical(&entries.concat());
        prop_assert_eq!(&once.view().canonical(), &once);
        prop_assert_eq!(once.to_string().is_empty(), once.view().is_empty());
    }
}
