//! A meter's bands being put together.
//!
//! Text and the builder both pass through here, so they refuse the same bands.

use super::Meter;
use crate::BuildError;
use crate::message::{Band, BandType, MeterFlags};

/// A switch states its limit in one byte.
const MOST_BANDS: usize = u8::MAX as usize;

/// A band that has not been checked. A number that was not stated is zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct BandDraft {
    pub(super) kind: BandType,
    pub(super) rate: u32,
    pub(super) burst_size: u32,
    pub(super) levels: u8,
}

impl BandDraft {
    pub(super) fn new(kind: BandType, rate: u32) -> Self {
        Self {
            kind,
            rate,
            burst_size: 0,
            levels: 0,
        }
    }

    /// Checks the band, and adds it after the others of `meter`.
    pub(super) fn add_to(self, meter: &mut Meter) -> Result<(), BuildError> {
        if meter.view().bands().iter().count() == MOST_BANDS {
            let message = format!("a meter can have at most {MOST_BANDS} bands");
            return Err(BuildError::new(message, "remove some"));
        }
        self.check(meter.flags.contains(MeterFlags::BURST))?;
        meter.push(match self.kind {
            BandType::DscpRemark => Band::dscp_remark(self.rate, self.burst_size, self.levels),
            _ => Band::drop(self.rate, self.burst_size),
        });
        Ok(())
    }

    fn check(self, has_burst: bool) -> Result<(), BuildError> {
        let is_remark = self.kind == BandType::DscpRemark;
        let (problem, fix) = if self.rate == 0 {
            (
                "this band needs a `rate` above zero",
                "give one; to pass nothing, drop the packets in the flow",
            )
        } else if has_burst && self.burst_size == 0 {
            (
                "this band needs a `burst_size` above zero, as its meter has `burst`",
                "give a burst size to every band, or to none",
            )
        } else if !has_burst && self.burst_size != 0 {
            (
                "`burst_size` needs the `burst` flag before `bands=`",
                "add the flag, or remove the size",
            )
        } else if is_remark && self.levels == 0 {
            (
                "a `dscp_remark` band needs a `prec_level` above zero",
                "give the number of levels by which to raise the drop precedence",
            )
        } else if !is_remark && self.levels != 0 {
            (
                "only a `dscp_remark` band can have a `prec_level`",
                "remove it, or change the band's type",
            )
        } else {
            return Ok(());
        };
        Err(BuildError::new(problem, fix))
    }
}
