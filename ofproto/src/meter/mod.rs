//! Owned meters.

mod text;

use bytes::BytesMut;

use crate::message::{Band, Entries, Entry, MeterFlags, MeterView};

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
}

impl MeterView<'_> {
    /// An owned copy. Without [`MeterFlags::BURST`] it has no burst sizes: they then mean nothing,
    /// and Open vSwitch dumps values of its own.
    pub fn to_meter(&self) -> Meter {
        let mut meter = Meter::without_bands(self.id(), self.flags());
        let has_burst = self.flags().contains(MeterFlags::BURST);
        for band in self.bands() {
            meter.push(if has_burst {
                band
            } else {
                band.with_burst_size(0)
            });
        }
        meter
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
