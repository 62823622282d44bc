//! `shadowed` and `ambiguous` on random tables, against an evaluator that tries every packet.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;

use super::lint;

const PORTS: [&str; 3] = ["1", "tap0", "2"];
const PROTOCOLS: [&str; 4] = ["arp", "icmp", "tcp", "udp"];
const CT_FLAGS: [&str; 3] = ["trk", "new", "est"];
/// Untracked, and then tracked with neither flag, with `new` and with `est`.
const CT_STATES: [u16; 4] = [0, 1, 3, 5];
const TAGGED: u16 = 0x1000;

/// Each field has values enough to tell apart all the matches that are drawn.
struct Packet {
    port: usize,
    protocol: &'static str,
    source: u16,
    tp_dst: u16,
    tci: u16,
    ct_state: u16,
}

fn every_packet() -> Vec<Packet> {
    let mut packets = Vec::new();
    for (port, protocol) in (0..3).flat_map(|port| PROTOCOLS.map(|it| (port, it))) {
        for (tci, ct_state) in
            ([0, TAGGED, TAGGED | 1].iter()).flat_map(|&it| [it; 4].into_iter().zip(CT_STATES))
        {
            let sources = if protocol == "arp" { 1 } else { 8 };
            let tp_dsts = if matches!(protocol, "tcp" | "udp") {
                4
            } else {
                1
            };
            packets.extend((0..sources * tp_dsts).map(|n| Packet {
                port,
                protocol,
                source: n % sources,
                tp_dst: n / sources,
                tci,
                ct_state,
            }));
        }
    }
    packets
}

type Test = Box<dyn Fn(&Packet) -> bool>;

/// The terms of a match, each as text and as a test. `share` is how likely each field is to appear.
fn random_match(rng: &mut Rng, share: f32) -> Vec<(String, Test)> {
    let mut terms: Vec<(String, Test)> = Vec::new();
    let masked = |rng: &mut Rng, all: u16| {
        let mask = if rng.f32() < share {
            all
        } else {
            rng.u16(1..=all)
        };
        (rng.u16(..) & mask, mask)
    };
    if rng.f32() < share {
        let port = rng.usize(..2);
        terms.push((
            format!("in_port={}", PORTS[port]),
            Box::new(move |it| it.port == port),
        ));
    }
    if rng.f32() < share {
        let choices = [
            (0, 0x1fff),
            (0, TAGGED),
            (TAGGED, TAGGED),
            (TAGGED, 0x1fff),
            (1, 1),
        ];
        let (value, mask) = rng.choice(choices).unwrap();
        // With one bit of the id in use, that bit stands for all of it.
        let stated = if mask == 1 { 0xfff } else { mask };
        terms.push((
            format!("vlan_tci={value}/{stated}"),
            Box::new(move |it| it.tci & mask == value),
        ));
    }
    if rng.f32() < share {
        let (_, mask) = masked(rng, 7);
        let value = rng.choice(CT_STATES).unwrap() & mask;
        let flag = |at: usize| {
            format!(
                "{}{}",
                ["-", "+"][usize::from(value >> at & 1)],
                CT_FLAGS[at]
            )
        };
        let flags: String = (0..3).filter(|at| mask >> at & 1 == 1).map(flag).collect();
        terms.push((
            format!("ct_state={flags}"),
            Box::new(move |it| it.ct_state & mask == value),
        ));
    }
    if rng.f32() > share * 1.5 {
        return terms;
    }
    let protocol = rng
        .choice(["arp", "ip", "tcp", "tcp", "udp", "udp"])
        .unwrap();
    let is_it =
        move |it: &Packet| it.protocol == protocol || protocol == "ip" && it.protocol != "arp";
    terms.push((protocol.to_owned(), Box::new(is_it)));
    if protocol != "arp" && rng.f32() < share {
        let (value, mask) = masked(rng, 7);
        terms.push((
            format!("nw_src=0.0.0.{value}/0.0.0.{mask}"),
            Box::new(move |it| it.source & mask == value),
        ));
    }
    if matches!(protocol, "tcp" | "udp") && rng.f32() < share {
        let (value, mask) = masked(rng, 3);
        terms.push((
            format!("tp_dst={value}/{mask}"),
            Box::new(move |it| it.tp_dst & mask == value),
        ));
    }
    terms
}

struct Flow {
    line: usize,
    priority: u16,
    /// The port that it outputs to; none for a clause of a conjunction.
    output: Option<u8>,
    expires: bool,
    /// The packets that it matches, as a list and as a flag for each packet.
    matched: Vec<usize>,
    matches: Vec<bool>,
}

impl Flow {
    fn takes(&self, packets: &[usize], priority: u16) -> bool {
        self.priority > priority
            && self.output.is_some()
            && !self.expires
            && packets.iter().all(|&it| self.matches[it])
    }

    fn is_ambiguous_with(&self, other: &Self, table: &[Self]) -> bool {
        let differ = matches!((self.output, other.output), (Some(a), Some(b)) if a != b);
        if self.priority != other.priority || !differ {
            return false;
        }
        let both = Vec::from_iter(self.matched.iter().copied().filter(|&it| other.matches[it]));
        !both.is_empty() && !table.iter().any(|it| it.takes(&both, self.priority))
    }
}

/// Adds a table to `lines`, with up to `size` flows.
fn random_table(
    rng: &mut Rng,
    table: u8,
    size: usize,
    packets: &[Packet],
    lines: &mut Vec<String>,
) -> Vec<Flow> {
    // In a large table, wide flows would shadow nearly all the others.
    let share = if size > 100 { 0.93 } else { 0.5 };
    let (mut flows, mut keys) = (Vec::new(), HashSet::new());
    for _ in 0..size {
        let terms = random_match(rng, share);
        let matches = Vec::from_iter(packets.iter().map(|it| terms.iter().all(|term| term.1(it))));
        let matched = Vec::from_iter((0..packets.len()).filter(|&it| matches[it]));
        let priority = rng.choice([1, 1, 1, 1, 2, 3]).unwrap();
        if !keys.insert((priority, matched.clone())) {
            continue;
        }
        let (output, expires) = ((rng.u8(..10) > 0).then(|| rng.u8(3..6)), rng.u8(..10) == 0);
        let actions = output.map_or("conjunction(1,1/2)".to_owned(), |it| format!("output:{it}"));
        let text: String = terms.iter().flat_map(|it| [&it.0, ","]).collect();
        let timeout = u8::from(expires);
        lines.push(format!(
            "table={table},priority={priority},idle_timeout={timeout},{text}actions={actions}"
        ));
        flows.push(Flow {
            line: lines.len(),
            priority,
            output,
            expires,
            matched,
            matches,
        });
    }
    flows
}

#[test]
fn lint_finds_what_trying_every_packet_finds() {
    let (mut rng, packets, mut lines) = (Rng::with_seed(7), every_packet(), Vec::new());
    // The large table has more flows of one priority than the index keeps in one block.
    let sizes = [1600].into_iter().chain([12; 100]).zip(0..);
    let tables: Vec<Vec<Flow>> = (sizes
        .map(|(size, table)| random_table(&mut rng, table, size, &packets, &mut lines)))
    .collect();

    // For each line with a finding, its kind and the line that its message names.
    let mut found: BTreeMap<usize, (String, usize)> = BTreeMap::new();
    for finding in lint(&lines, "--json --allow unreachable").findings() {
        let (_, other) = finding["message"]
            .as_str()
            .unwrap()
            .split_once("a.flows:")
            .unwrap();
        let other = other.split(' ').next().unwrap().parse().unwrap();
        let kind = finding["kind"].as_str().unwrap().to_owned();
        let line = finding["line"].as_u64().unwrap() as usize;
        assert_eq!(found.insert(line, (kind, other)), None);
    }
    for kind in ["shadowed", "ambiguous"] {
        assert!(found.values().filter(|it| it.0 == kind).count() > 200);
    }

    for table in &tables {
        for flow in table {
            let is_cause = |kind: &str, other: &Flow| match kind {
                "shadowed" => other.takes(&flow.matched, flow.priority),
                _ => other.line < flow.line && flow.is_ambiguous_with(other, table),
            };
            let has_cause = |kind: &&str| table.iter().any(|other| is_cause(kind, other));
            let expected = ["shadowed", "ambiguous"].into_iter().find(has_cause);
            let (finding, text) = (found.get(&flow.line), &lines[flow.line - 1]);
            assert_eq!(finding.map(|it| it.0.as_str()), expected, "{text}");
            if let Some((kind, line)) = finding {
                let other = table.iter().find(|it| it.line == *line).unwrap();
                assert!(is_cause(kind, other), "{text}");
            }
        }
    }
}
