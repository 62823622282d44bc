//! Seeded random flows, made from the field table and the cases for actions.

use std::net::{Ipv4Addr, Ipv6Addr};

use bytes::BytesMut;
use fastrand::Rng;
use ofproto::field::{Field, Subfield, TUN_METADATA0, TUN_METADATA63};
use ofproto::message::{FlowMod, Message};
use ofproto::{Flow, MacAddr, Version};

use super::actions::ACCEPTED;
use super::fields::{SPELLINGS, case_for, common_fields};

const SETTINGS: &[&str] = &[
    "cookie=0x5eed",
    "cookie=18446744073709551614",
    "idle_timeout=6000",
    "hard_timeout=0x7000",
    "importance=2",
    "send_flow_rem",
    "reset_counts",
    "no_packet_counts no_byte_counts",
    "in_port=p1",
    "in_port=\"p2\"",
];
const SEPARATORS: &[&str] = &[",", ",", ",", ", ", " ", "\t", ",,"];

/// A flow that the crate accepts, and the longer drafts of its actions that the crate refused.
pub struct RandomFlow {
    pub line: String,
    pub refused: Vec<String>,
}

/// Seeds that differ in their low 16 bits give flows of different priorities.
pub fn random_flow(seed: u64) -> RandomFlow {
    let mut dice = Dice(Rng::with_seed(seed));
    // Unlike ovs-ofctl, the crate takes `strip_vlan` with no tag, and `pop_vlan` in an old flow.
    let is_valid = |line: &str| {
        line.replace("strip_vlan", "pop_vlan")
            .replace("reset_counts", "")
            .parse::<Flow>()
            .is_ok_and(|flow| fits_1_3(&flow))
    };
    let (base, suitable) = dice.pick(ACCEPTED);
    let mut head = format!("priority={},{base}", seed as u16);
    for _ in 0..dice.0.usize(..8) {
        let part = dice.match_part();
        // ovs-ofctl refuses an option that is given twice.
        let is_repeat = part.to_lowercase().contains("tun_metadata")
            && head.to_lowercase().contains("tun_metadata");
        let longer = format!("{head}{}{part}", dice.pick(SEPARATORS));
        let is_unmapped = part.contains("tun_metadata2");
        if !is_repeat && !is_unmapped && is_valid(&format!("{longer} actions=")) {
            head = longer;
        }
    }
    let (mut line, mut refused) = (format!("{head} actions="), Vec::new());
    for _ in 0..dice.0.usize(1..7) {
        let separator = if line.ends_with('=') {
            ""
        } else {
            dice.pick(SEPARATORS)
        };
        let longer = format!("{line}{separator}{}", dice.actions(suitable, 2));
        // ovs-ofctl cannot dump the first, and takes the others in fewer places than the crate.
        if ["debug_", "src=0.0.0.0", "0/0->", "write_actions(mod_tp"]
            .iter()
            .any(|it| longer.contains(it))
        {
            continue;
        }
        if is_valid(&longer) {
            line = longer;
        } else if longer.parse::<Flow>().is_err() {
            refused.push(longer);
        }
    }
    RandomFlow { line, refused }
}

/// Only OpenFlow 1.5 takes a meter among other actions. `ovs-ofctl` drops an `importance` itself.
fn fits_1_3(flow: &Flow) -> bool {
    let add = Message::FlowMod(FlowMod::add(flow.view().with_importance(0)));
    add.encode_as(Version::V1_3, 0, &mut BytesMut::new())
        .is_ok()
}

struct Dice(Rng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn field(&mut self) -> Field {
        let is_unmapped = |&field: &Field| *TUN_METADATA0 < field && field <= *TUN_METADATA63;
        let fields: Vec<_> = common_fields().filter(|it| !is_unmapped(it)).collect();
        self.pick(&fields)
    }

    /// Favours the ends of the range, and prefixes.
    fn bits(&mut self, count: u16) -> u128 {
        let all = u128::MAX >> (128 - count);
        match self.0.u8(..8) {
            0 => 0,
            1 => all,
            2 => all << self.0.u16(..count) & all,
            3 => 1 << self.0.u16(..count),
            _ => self.0.u128(..) & all,
        }
    }

    fn number(&mut self, count: u16) -> String {
        let number = self.bits(count);
        self.spell(number)
    }

    fn spell(&mut self, number: u128) -> String {
        match self.0.u8(..4) {
            0 if number >> 64 == 0 => format!("{number}"),
            1 if number >> 64 == 0 => format!("0{number:o}"),
            _ => format!("{number:#x}"),
        }
    }

    /// A value of the same kind as the field's case.
    fn scalar(&mut self, field: Field, bits: u128) -> Option<String> {
        let [_, example, _] = case_for(field);
        Some(if example.parse::<Ipv4Addr>().is_ok() {
            Ipv4Addr::from_bits(bits as u32).to_string()
        } else if example.parse::<Ipv6Addr>().is_ok() {
            Ipv6Addr::from_bits(bits).to_string()
        } else if example.parse::<MacAddr>().is_ok() {
            MacAddr::from(*bits.to_be_bytes().last_chunk::<6>()?).to_string()
        } else if example.starts_with(|c: char| c.is_ascii_digit()) {
            self.spell(bits)
        } else {
            return None;
        })
    }

    fn value(&mut self, field: Field, is_written: bool) -> String {
        let [_, exact, masked] = case_for(field);
        let is_masked = field.is_maskable() && self.0.bool();
        // ovs-ofctl takes the first digits of an IPv6 mask for a prefix length.
        let is_readable = |mask: &str| {
            mask.parse::<Ipv6Addr>().is_err() || !mask.starts_with(|c: char| c.is_ascii_digit())
        };
        let (mut value, mut mask) = (self.bits(width(field)), self.bits(width(field)));
        // In an action, ovs-ofctl is strict about an empty mask and about bits outside the mask.
        if is_written && is_masked {
            mask = mask.max(1);
            value &= mask;
        }
        match (self.scalar(field, value), self.scalar(field, mask)) {
            (Some(value), Some(mask)) if is_masked && is_readable(&mask) => {
                format!("{value}/{mask}")
            }
            (Some(value), _) => value,
            _ => if is_masked { masked } else { exact }.into(),
        }
    }

    /// Up to `limit` bits of the field, and how many they are.
    fn subfield(&mut self, field: Field, limit: u16) -> (String, u16) {
        let bits = match self.0.bool() {
            true => width(field).min(limit),
            false => self.0.u16(1..=width(field).min(limit)),
        };
        let first = self.0.u16(..=width(field) - bits);
        let text = match self.0.bool() {
            true => Subfield::new(field, first, bits).unwrap().to_string(),
            false => format!("{field}[{first}..{}]", first + bits - 1),
        };
        (text, bits)
    }

    fn match_part(&mut self) -> String {
        let field = self.field();
        let [prerequisite, ..] = case_for(field);
        match self.0.u8(..8) {
            0 => self.pick(SETTINGS).into(),
            1 | 2 => self
                .pick(&SPELLINGS.split_whitespace().collect::<Vec<_>>())
                .into(),
            3 if field.is_maskable() && !case_for(field)[1].contains("::") => {
                let (target, bits) = self.subfield(field, 128);
                format!("{target}={},{prerequisite}", self.number(bits))
            }
            _ => format!("{prerequisite},{field}={}", self.value(field, false)),
        }
    }

    /// Two runs of bits, mostly of one width.
    fn pair(&mut self) -> (String, String) {
        let (source, target) = (self.field(), self.field());
        let (source, bits) = self.subfield(source, width(target));
        let first = self.0.u16(..=width(target) - bits);
        (source, format!("{target}[{first}..{}]", first + bits - 1))
    }

    fn actions(&mut self, suitable: &[&str], depth: u8) -> String {
        let field = self.field();
        let (bits, count) = self.subfield(field, 128);
        let (source, target) = self.pair();
        match self.0.u8(..16) {
            0 | 1 => format!("set_field:{}->{field}", self.value(field, true)),
            2 => format!("load:{}->{bits}", self.number(count)),
            3 => format!("move:{source}->{target}"),
            4 => format!("{}:{bits}", self.pick(&["push", "pop"])),
            5 => format!("output:{}", self.subfield(field, 64).0),
            6 => match self.0.u8(..4) {
                0 => format!("learn(table=9,{target}={source})"),
                1 => format!("learn(load:{source}->{target})"),
                2 => format!("learn(load:{}->{bits})", self.number(count)),
                _ => format!(
                    "learn({},{bits})",
                    self.pick(&["", "eth_type=0x800,nw_proto=6"])
                ),
            },
            7 | 8 if depth > 0 => {
                let inside = self.actions(suitable, depth - 1);
                match self.0.u8(..5) {
                    0 => format!("ct(commit,exec({inside}))"),
                    1 | 2 => format!("write_actions({inside})"),
                    _ => format!("clone({inside})"),
                }
            }
            9..=12 => self.pick(suitable).into(),
            _ => {
                let (_, any) = self.pick(ACCEPTED);
                self.pick(any).into()
            }
        }
    }
}

/// The bits that can be used; `tun_metadata0` is mapped to four bytes.
fn width(field: Field) -> u16 {
    if field == TUN_METADATA0 {
        32
    } else {
        field.bits()
    }
}
