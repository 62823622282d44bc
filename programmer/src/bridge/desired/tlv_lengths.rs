//! The lengths of the `tun_metadata` fields, which the TLV mappings decide.

use hashbrown::HashMap;
use ofproto::Flow;

use crate::model::{Held, Place, Resource, Resources, Subject};

/// Lengths in bytes, by the number of the field.
pub(super) struct TlvLengths(HashMap<u16, u8>);

impl TlvLengths {
    /// A desired mapping takes the place of one on the switch. `None` if there are no mappings.
    pub(super) fn new<'a>(
        on_switch: &'a Resources,
        desired: impl Iterator<Item = &'a Resource>,
    ) -> Option<Self> {
        let on_switch = on_switch.range(..(Subject::Meter, 0)).map(|(_, it)| it);
        let mappings = on_switch
            .chain(desired)
            .filter_map(Resource::as_tlv_mapping);
        let lengths: HashMap<u16, u8> = mappings.map(|it| (it.index(), it.length())).collect();
        (!lengths.is_empty()).then_some(Self(lengths))
    }

    /// The flow as the switch would keep it, if that is different.
    pub(super) fn fit(&self, flow: &Flow) -> Option<Flow> {
        let mut fitted = flow.clone();
        fitted.fit_to_tlv_lengths(|index| self.0.get(&u16::from(index)).copied());
        (fitted != *flow).then_some(fitted)
    }

    /// The refusal of a flow that has a value longer than its option.
    pub(super) fn check_flow(&self, flow: &Flow, place: impl Fn() -> Place) -> Option<Held> {
        let reason = self.overflow(flow.view().tunnel_option_lengths())?;
        Some(Held::refused(Subject::Flow, place(), flow, reason))
    }

    pub(super) fn check_group(&self, resource: &Resource, place: Place) -> Option<Held> {
        let reason = self.overflow(resource.as_group()?.tunnel_option_lengths())?;
        Some(Held::refused(Subject::Group, place, resource, reason))
    }

    fn overflow(&self, mut values: impl Iterator<Item = (u8, usize)>) -> Option<String> {
        values.find_map(|(number, length)| {
            let mapped = usize::from(*self.0.get(&u16::from(number))?);
            (length > mapped).then(|| {
                format!(
                    "a value or mask of tun_metadata{number} takes {length} bytes, but its option \
                     has {mapped}; shorten it, or map a longer option"
                )
            })
        })
    }
}
