//! Finding a field's value in a match that may spell the field another way.

use super::MatchView;
use super::draft::{VLAN_PRESENT, VLAN_PRIORITY_SHIFT};
use crate::field::{
    DL_VLAN, DL_VLAN_PCP, Field, FieldValue, IN_PORT, IN_PORT_OXM, IP_DSCP, NW_TOS, REG0, REG31,
    VLAN_PCP, VLAN_TCI, VLAN_VID, ValueBytes, XXREG0, ones,
};

pub(super) fn value<T: FieldValue>(matching: MatchView<'_>, field: Field) -> Option<T> {
    if let Some(window) = Window::of(field) {
        let number = window.read(matching, field)?;
        return T::from_field_bytes(field, &field.number_bytes(number));
    }
    let entry = if field == IN_PORT || field == IN_PORT_OXM {
        matching
            .get(IN_PORT_OXM)
            .or_else(|| matching.get(IN_PORT))?
    } else {
        matching.get(field)?
    };
    let mut bytes = ValueBytes::from_slice(entry.value());
    for (byte, mask) in bytes.iter_mut().zip(entry.mask().unwrap_or_default()) {
        *byte &= mask;
    }
    T::from_field_bytes(entry.field()?, &bytes)
}

/// Where a field lies within the widest field that overlaps it, as `reg1` lies within `xxreg0`.
#[derive(Clone, Copy)]
struct Window {
    widest: Field,
    shift: u32,
    bits: usize,
}

impl Window {
    /// `None` for a field that overlaps no other.
    fn of(field: Field) -> Option<Self> {
        let (widest, shift, bits) = if field == VLAN_TCI {
            (*VLAN_TCI, 0, 16)
        } else if field == VLAN_VID {
            // It includes the bit that says that there is a tag.
            (*VLAN_TCI, 0, 13)
        } else if field == DL_VLAN {
            (*VLAN_TCI, 0, 12)
        } else if field == VLAN_PCP || field == DL_VLAN_PCP {
            (*VLAN_TCI, VLAN_PRIORITY_SHIFT, 3)
        } else if field == NW_TOS {
            (*NW_TOS, 0, 8)
        } else if field == IP_DSCP {
            (*NW_TOS, 2, 6)
        } else {
            return Self::of_register(field);
        };
        Some(Self {
            widest,
            shift,
            bits,
        })
    }

    /// An `xxreg` holds four registers, with the first in its highest bits.
    fn of_register(field: Field) -> Option<Self> {
        let (first, count) = if (*REG0..=*REG31).contains(&field) {
            (field, 1)
        } else {
            field.registers()?
        };
        let number = first.index() - REG0.index();
        Some(Self {
            widest: XXREG0.nth_after(number / 4),
            shift: 32 * u32::from(4 - number % 4 - count),
            bits: field.bits().into(),
        })
    }

    /// Gathers the bits of `field`, whose window this is, from every entry that overlaps it.
    fn read(self, matching: MatchView<'_>, field: Field) -> Option<u128> {
        let (mut value, mut known) = (0, 0);
        for entry in matching {
            if let Some(other) = entry.field()
                && let Some(window) = Self::of(other)
                && window.widest == self.widest
            {
                let (bits, mask) = entry.numbers(other);
                let mask = mask & ones(window.bits);
                value |= (bits & mask) << window.shift;
                known |= mask << window.shift;
            }
        }
        let needs_tag = field == DL_VLAN || field == DL_VLAN_PCP || field == VLAN_PCP;
        let is_untagged = known & !value & VLAN_PRESENT != 0;
        if (needs_tag && is_untagged) || known >> self.shift & ones(self.bits) == 0 {
            return None;
        }
        Some(value >> self.shift & ones(self.bits))
    }
}
