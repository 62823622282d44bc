//! Building a meter from typed parts.

use super::Meter;
use super::draft::BandDraft;
use crate::BuildError;
use crate::action::check_meter_id;
use crate::message::{BandType, CONTROLLER_METER, MeterFlags, SLOWPATH_METER};

/// Builds a [`Meter`]. It starts with one band, which drops what passes the rate.
///
/// [`burst`](Self::burst) and [`dscp_remark`](Self::dscp_remark) change the latest band.
///
/// ```
/// let meter = ofproto::Meter::kbps(1, 1000).burst(100).stats().build()?;
/// assert_eq!(meter, "meter=1,kbps,burst,stats,bands=type=drop,rate=1000,burst_size=100".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MeterBuilder {
    id: u32,
    flags: MeterFlags,
    earlier: Vec<BandDraft>,
    latest: BandDraft,
}

impl MeterBuilder {
    pub(super) fn new(id: u32, unit: MeterFlags, rate: u32) -> Self {
        Self {
            id,
            flags: unit,
            earlier: Vec::new(),
            latest: BandDraft::new(BandType::Drop, rate),
        }
    }

    /// Adds another band, which drops what passes this rate.
    pub fn band(mut self, rate: u32) -> Self {
        self.earlier.push(self.latest);
        self.latest = BandDraft::new(BandType::Drop, rate);
        self
    }

    /// Sets the latest band's burst, in kilobits or packets. If one band has a burst, all need one.
    pub fn burst(mut self, size: u32) -> Self {
        self.flags |= MeterFlags::BURST;
        self.latest.burst_size = size;
        self
    }

    /// Makes the latest band raise the drop precedence by `levels`, and not drop.
    pub fn dscp_remark(mut self, levels: u8) -> Self {
        self.latest.kind = BandType::DscpRemark;
        self.latest.levels = levels;
        self
    }

    /// Makes the switch keep counters.
    pub fn stats(mut self) -> Self {
        self.flags |= MeterFlags::STATS;
        self
    }

    /// Makes the meter.
    ///
    /// # Errors
    ///
    /// The first thing that the switch would refuse: an id out of range, a rate, burst or level of
    /// zero, or too many bands.
    pub fn build(self) -> Result<Meter, BuildError> {
        if !matches!(self.id, SLOWPATH_METER | CONTROLLER_METER) {
            check_meter_id(self.id)?;
        }
        let mut meter = Meter::without_bands(self.id, self.flags);
        for band in self.earlier {
            band.add_to(&mut meter)?;
        }
        self.latest.add_to(&mut meter)?;
        Ok(meter)
    }
}
