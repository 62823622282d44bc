//! Owned meters.

mod builder;
mod draft;
mod text;

use bytes::BytesMut;

use crate::message::{Band, Entries, Entry, MeterFlags, MeterView};
pub use builder::MeterBuilder;
pub(crate) use text::{check_complete, is_band, parse, parse_bands, parse_id, starts_with_key};

/// A rate limit that flows can send their packets through.
///
/// ```
/// let text = "meter=1,kbps,burst,bands=type=drop,rate=1000,burst_size=100";
/// let meter: ofproto::Meter = text.parse()?;
/// assert_eq!(meter.id(), 1);
/// assert_eq!(meter.to_string(), text);
/// # Ok::<(), ofproto::ParseError>(())
/// ```
#[derive(Clone, Debug, Eq)]
pub struct Meter {
    id: u32,
    flags: MeterFlags,
    bands: BytesMut,
    line: Option<u32>,
}

impl Meter {
    /// Starts to build a meter that drops what passes `rate` kilobits per second.
    pub fn kbps(id: u32, rate: u32) -> MeterBuilder {
        MeterBuilder::new(id, MeterFlags::KBPS, rate)
    }

    /// Starts to build a meter that drops what passes `rate` packets per second.
    pub fn pktps(id: u32, rate: u32) -> MeterBuilder {
        MeterBuilder::new(id, MeterFlags::PKTPS, rate)
    }

    /// The number by which flows name it.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Its line in the file that it came from.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// Borrows the meter, to read its bands or to send it.
    pub fn view(&self) -> MeterView<'_> {
        MeterView::new(self.id, self.flags, Entries::trusted(&self.bands))
    }

    pub(crate) fn copy_of(view: MeterView<'_>) -> Self {
        let mut meter = Self::without_bands(view.id(), view.flags());
        for mut band in view.bands() {
            if !view.flags().contains(MeterFlags::BURST) {
                band = band.with_burst_size(0);
            }
            meter.push(band);
        }
        meter
    }

    fn without_bands(id: u32, flags: MeterFlags) -> Self {
        Self {
            id,
            flags,
            bands: BytesMut::new(),
            line: None,
        }
    }

    fn push(&mut self, band: Band<'_>) {
        band.encode(&mut self.bands)
            .expect("a band is 16 bytes long, or came with its own 16-bit length");
    }

    pub(crate) fn at_line(self, line: u32) -> Self {
        let line = Some(line);
        Self { line, ..self }
    }
}

impl<'a> From<&'a Meter> for MeterView<'a> {
    fn from(meter: &'a Meter) -> Self {
        meter.view()
    }
}

/// Ignores the [`line`](Self::line).
impl PartialEq for Meter {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.flags, &self.bands) == (other.id, other.flags, &other.bands)
    }
}
