//! Decides whether two matches select the same packets, by trying packets on them.
//!
//! Of `ofproto` it uses only the names and bytes of a match's fields, so it can judge the
//! canonical form. A match fixes some bits of a packet and leaves the rest free. So if another
//! match accepts it with the free bits all clear, and again with them all set, it accepts it always.

use std::collections::BTreeMap;

use ofproto::{MatchField, MatchView};

/// Whether every packet matches both or neither.
pub fn select_the_same(one: MatchView<'_>, other: MatchView<'_>) -> bool {
    let (one, other) = (tests(one), tests(other));
    [(&one, false), (&one, true), (&other, false), (&other, true)]
        .into_iter()
        .map(|(tests, free)| Packet::made_for(tests, free))
        .all(|packet| packet.passes(&one) == packet.passes(&other))
}

/// A word of a packet or of its metadata.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Word<'a> {
    Named(&'static str),
    Register(usize),
    /// Sixteen bytes of a tunnel option, counted from its end.
    Option(&'static str, usize),
    /// Whether the packet satisfies this unknown entry.
    Unknown(&'a [u8]),
}

const VLAN: Word<'_> = Word::Named("vlan_tci");
const TAGGED: u128 = 0x1000;

/// A word, a value and a mask.
type Test<'a> = (Word<'a>, u128, u128);

struct Packet<'a> {
    words: BTreeMap<Word<'a>, u128>,
    other_words: u128,
}

impl<'a> Packet<'a> {
    fn made_for(tests: &[Test<'a>], free: bool) -> Self {
        let other_words = if free { u128::MAX } else { 0 };
        let mut words = BTreeMap::new();
        for &(word, value, mask) in tests {
            let bits = words.entry(word).or_insert(other_words);
            *bits = *bits & !mask | value & mask;
        }
        // A packet with no tag has no priority either.
        if let Some(tag) = words.get_mut(&VLAN).filter(|tag| **tag & TAGGED == 0) {
            *tag &= 0x0fff;
        }
        Self { words, other_words }
    }

    fn passes(&self, tests: &[Test<'a>]) -> bool {
        tests.iter().all(|(word, value, mask)| {
            (self.words.get(word).unwrap_or(&self.other_words) ^ value) & mask == 0
        })
    }
}

fn tests(matching: MatchView<'_>) -> Vec<Test<'_>> {
    let mut tests = Vec::new();
    for entry in matching {
        match entry.field() {
            None => tests.push((Word::Unknown(entry.as_bytes()), 1, 1)),
            Some(field) if field.bytes() > 16 => test_option(field.name(), entry, &mut tests),
            Some(field) => test_field(field.name(), entry, &mut tests),
        }
    }
    // To mention a header is to ask for Ethernet, unless the match asks for another type.
    let packet_type = Word::Named("packet_type");
    let mut names = matching
        .iter()
        .filter_map(|entry| Some(entry.field()?.name()));
    if names.any(needs_headers) && !tests.iter().any(|it| it.0 == packet_type && it.2 != 0) {
        tests.push((packet_type, 0, u32::MAX.into()));
    }
    tests
}

fn needs_headers(name: &str) -> bool {
    const STARTS: &str =
        "eth_ vlan_ mpls_ ip nw_ tcp_ udp_ sctp_ icmp nd_ arp_ nsh_ ct_nw ct_ip ct_tp";
    STARTS.split(' ').any(|start| name.starts_with(start))
}

fn number(bytes: &[u8]) -> u128 {
    (bytes.iter()).fold(0, |number, &byte| number << 8 | u128::from(byte))
}

fn test_option<'a>(name: &'static str, entry: MatchField<'a>, tests: &mut Vec<Test<'a>>) {
    let part = |bytes: &[u8], index| bytes.rchunks(16).nth(index).map_or(0, number);
    tests.push((Word::Named(name), 1, 1));
    for index in 0..8 {
        let mask = entry.mask().map_or(u128::MAX, |mask| part(mask, index));
        // An option has at most 124 bytes.
        let mask = if index == 7 { mask << 32 >> 32 } else { mask };
        tests.push((Word::Option(name, index), part(entry.value(), index), mask));
    }
}

fn test_field<'a>(name: &'static str, entry: MatchField<'a>, tests: &mut Vec<Test<'a>>) {
    let (value, length) = (number(entry.value()), entry.value().len());
    let mask = number(entry.mask().unwrap_or(&[0xff; 16][..length]));
    if let Some(index) = name.trim_start_matches('x').strip_prefix("reg") {
        let count = length / 4;
        let last = index.parse::<usize>().unwrap() * count + count - 1;
        return tests.extend((0..count).map(|back| {
            let part = |bits: u128| bits >> (32 * back) & 0xffff_ffff;
            (Word::Register(last - back), part(value), part(mask))
        }));
    }
    let named = Word::Named(name);
    tests.push(match name {
        "in_port" => {
            let reserved = if value >= 0xff00 { 0xffff_0000 } else { 0 };
            (
                Word::Named("in_port_oxm"),
                reserved | value,
                mask << 16 | mask,
            )
        }
        "nw_tos" => (Word::Named("ip_dscp"), value >> 2, mask >> 2),
        "vlan_vid" => (VLAN, value, mask & 0x1fff),
        "vlan_pcp" => (VLAN, value << 13, (mask & 7) << 13),
        // The switch matches only the set bits of these.
        "tun_erspan_ver" | "tun_erspan_dir" | "tun_erspan_hwid" | "tun_gtpu_flags"
        | "tun_gtpu_msgtype" => (named, value, value),
        // No packet has the other bits of these.
        "tun_flags" => (named, value, mask & 1),
        "ip_frag" => (named, value, mask & 3),
        "ip_dscp" => (named, value, mask & 0x3f),
        "ct_state" => (named, value, mask & 0xff),
        "ipv6_label" => (named, value, mask & 0xf_ffff),
        _ => (named, value, mask),
    });
}

#[test]
fn spellings_are_the_same_and_near_misses_are_not() {
    let judge = |one: &[u8], other: &str| {
        let other: ofproto::Match = other.parse().unwrap();
        select_the_same(MatchView::new(one).unwrap(), other.view())
    };
    let xreg0 = [0x80, 1, 0, 8, 0, 0, 0, 1, 0, 0, 0, 2];
    assert!(judge(&xreg0, "reg0=1,reg1=2"));
    for other in [
        "reg0=2,reg1=1",
        "reg0=1",
        "reg0=1/1,reg1=2",
        "eth,xreg0=0x100000002",
    ] {
        assert!(!judge(&xreg0, other), "{other}");
    }
    let vlan_tci = [0, 0, 8, 2, 0x10, 5];
    assert!(judge(&vlan_tci, "dl_vlan=5,dl_vlan_pcp=0"));
    assert!(!judge(&vlan_tci, "dl_vlan=5"));
}
