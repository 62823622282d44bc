//! Meters as text.

use std::fmt;
use std::str::FromStr;

use super::Meter;
use super::draft::BandDraft;
use crate::action::LAST_METER;
use crate::lex::{self, Pair, ParseError, look_up, parse_line};
use crate::message::{
    ALL_METERS, BandType, CONTROLLER_METER, MeterFlags, MeterView, SLOWPATH_METER,
};

const RESERVED_IDS: [(&str, u32); 3] = [
    ("slowpath", SLOWPATH_METER),
    ("controller", CONTROLLER_METER),
    ("all", ALL_METERS),
];
const FLAGS: [(&str, MeterFlags); 4] = [
    ("kbps", MeterFlags::KBPS),
    ("pktps", MeterFlags::PKTPS),
    ("burst", MeterFlags::BURST),
    ("stats", MeterFlags::STATS),
];
const BAND_TYPES: [(&str, BandType); 2] = [
    ("drop", BandType::Drop),
    ("dscp_remark", BandType::DscpRemark),
];

/// Whether a line that starts with `key` is a meter.
pub(crate) fn starts_with_key(key: &str) -> bool {
    key == "meter" || look_up(&FLAGS, key).is_some()
}

/// Whether `text` is a band on a line of its own, as in a dump.
pub(crate) fn is_band(text: &str) -> bool {
    matches!(
        lex::pairs(text).next(),
        Some(Ok(Pair { key: "type", value, .. })) if look_up(&BAND_TYPES, value).is_some()
    )
}

/// Reads a meter's number or reserved name, `all` included.
pub(crate) fn parse_id(token: &str) -> Result<u32, ParseError> {
    match look_up(&RESERVED_IDS, token) {
        Some(id) => Ok(id),
        None => match lex::number_up_to(token, "meter", LAST_METER.into())? {
            0 => Err(lex::expected(token, "a meter number from 1")),
            id => Ok(id as u32),
        },
    }
}

/// Reads a meter, which may have no bands yet: a dump has them on the lines that follow.
pub(crate) fn parse(text: &str) -> Result<Meter, ParseError> {
    let (mut id, mut flags) = (None, MeterFlags::empty());
    let mut items = lex::pairs(text);
    let bands = loop {
        if let ("band" | "bands", rest) = items.peek_key() {
            let missing = || lex::expected(rest, "`=` after `bands`");
            break rest.trim_start().strip_prefix('=').ok_or_else(missing)?;
        }
        let item = items.next().ok_or_else(|| no_bands(text))??;
        match (item.key, look_up(&FLAGS, item.text)) {
            ("meter", _) => id = Some(parse_id(item.value)?),
            (_, Some(flag)) => flags |= flag,
            _ => {
                let known = FLAGS.iter().map(|flag| flag.0).chain(["meter", "bands"]);
                return Err(ParseError::unknown(item.text, "meter keyword", known));
            }
        }
    };
    let head = &text[..text.len() - bands.len()];
    let id = id.filter(|&id| id != ALL_METERS).ok_or_else(|| {
        ParseError::at(head, "this meter has no number").with_help("add `meter=1` or the like")
    })?;
    if flags.contains(MeterFlags::KBPS) == flags.contains(MeterFlags::PKTPS) {
        return Err(ParseError::at(head, "a meter needs exactly one unit")
            .with_help("give either `kbps` or `pktps`"));
    }
    let mut meter = Meter::without_bands(id, flags);
    parse_bands(&mut meter, bands)?;
    Ok(meter)
}

/// Adds the bands in `text`, each of which starts with `type=`.
pub(crate) fn parse_bands(meter: &mut Meter, text: &str) -> Result<(), ParseError> {
    let mut items = lex::pairs(text);
    while let Some(first) = items.next().transpose()? {
        if first.key != "type" {
            return Err(lex::expected(first.text, "`type=` to start a band"));
        }
        let band = parse_band(first, &mut items)?;
        band.add_to(meter).map_err(|why| why.at(first.text))?;
    }
    Ok(())
}

/// Fails, at `text`, if no bands have come.
pub(crate) fn check_complete(meter: &Meter, text: &str) -> Result<(), ParseError> {
    if meter.bands.is_empty() {
        return Err(no_bands(text));
    }
    Ok(())
}

fn no_bands(text: &str) -> ParseError {
    ParseError::at(text, "this meter has no bands")
        .with_help("end it with `bands=type=drop,rate=1000` or the like")
}

/// Reads the band that `start`, its `type=` item, begins.
fn parse_band(start: Pair<'_>, items: &mut lex::Pairs<'_>) -> Result<BandDraft, ParseError> {
    let kind = look_up(&BAND_TYPES, start.value)
        .ok_or_else(|| ParseError::unknown(start.value, "band type", BAND_TYPES.map(|t| t.0)))?;
    let mut band = BandDraft::new(kind, 0);
    while items.peek_key().0 != "type"
        && let Some(Pair { key, value, .. }) = items.next().transpose()?
    {
        match key {
            "rate" => band.rate = lex::number(value, key)?,
            "burst_size" => band.burst_size = lex::number(value, key)?,
            "prec_level" => band.levels = lex::number(value, key)?,
            _ => {
                let known = ["type", "rate", "burst_size", "prec_level"];
                return Err(ParseError::unknown(key, "band keyword", known));
            }
        }
    }
    Ok(band)
}

impl FromStr for Meter {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, |text| {
            let meter = parse(text)?;
            check_complete(&meter, text).map(|()| meter)
        })
    }
}

/// One line, as `ovs-ofctl add-meter` takes it.
impl fmt::Display for MeterView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match RESERVED_IDS.iter().find(|row| row.1 == self.id()) {
            Some((name, _)) => write!(f, "meter={name}")?,
            None => write!(f, "meter={}", self.id())?,
        }
        for (name, _) in FLAGS.iter().filter(|row| self.flags().contains(row.1)) {
            write!(f, ",{name}")?;
        }
        let mut separator = ",bands=";
        for band in self.bands() {
            match BAND_TYPES.iter().find(|row| row.1 == band.kind()) {
                Some((name, _)) => write!(f, "{separator}type={name}")?,
                None => write!(f, "{separator}type={}", u16::from(band.kind()))?,
            }
            write!(f, ",rate={}", band.rate())?;
            if self.flags().contains(MeterFlags::BURST) {
                write!(f, ",burst_size={}", band.burst_size())?;
            }
            if let (BandType::DscpRemark, [levels, ..]) = (band.kind(), band.data()) {
                write!(f, ",prec_level={levels}")?;
            }
            separator = ",";
        }
        Ok(())
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
