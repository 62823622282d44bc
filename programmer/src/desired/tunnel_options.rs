//! `tun_metadata` fields, whose lengths depend on the TLV mappings: those desired, or else those on
//! the switch.

use hashbrown::HashMap;

use super::{Desired, FlowRef};
use crate::error::Error;
use crate::report::{Held, HoldKind, Subject};
use crate::resource::{Resource, Resources};

/// Lengths in bytes, by the number of the field.
type Lengths = HashMap<u16, u8>;

impl Desired {
    /// The error for the first unconfirmed flow or group with a value too long for its option. The
    /// switch would take it, and keep only the value's first bytes.
    pub(crate) fn overlong_option(&self, on_switch: &Resources) -> Option<Error> {
        let lengths = self.option_lengths(on_switch)?;
        let versions = &self.table.versions;
        let in_flows = self.unconfirmed_flows().filter_map(|at| {
            let flow = versions.flow(at);
            let reason = overflow(flow.view().tunnel_option_lengths(), &lengths)?;
            Some((Subject::Flow, versions.place(at), flow.to_string(), reason))
        });
        let in_groups = self.resources().filter_map(|(resource, place)| {
            let reason = overflow(resource.as_group()?.tunnel_option_lengths(), &lengths)?;
            Some((Subject::Group, place, resource.to_string(), reason))
        });
        let (subject, place, text, reason) = in_flows
            .chain(in_groups)
            .find(|(_, place, ..)| self.can_revert(&place.scope))?;
        Some(Error::Refused(vec![Held {
            subject,
            kind: HoldKind::Refused,
            place,
            text,
            reason,
        }]))
    }

    /// Puts the unconfirmed flows in the form that the switch gives them.
    pub(crate) fn fit_to_tlv_lengths(&mut self, on_switch: &Resources) {
        let Some(lengths) = self.option_lengths(on_switch) else {
            return;
        };
        for at in self.unconfirmed_flows().collect::<Vec<FlowRef>>() {
            let mut fitted = self.table.versions.flow(at).clone();
            fitted.fit_to_tlv_lengths(|index| lengths.get(&u16::from(index)).copied());
            if fitted != *self.table.versions.flow(at) {
                self.table.detach(at);
                self.table.settle_claims();
                self.table.versions.unlink(at);
                self.table.versions.get_mut(at.version).contents.flows[at.index as usize] = fitted;
                self.ports
                    .iter()
                    .for_each(|ports| self.table.versions.link(at, ports));
                self.table.attach(at);
            }
        }
    }

    /// `None` if there is nothing to measure, or nothing to measure it by.
    fn option_lengths(&self, on_switch: &Resources) -> Option<Lengths> {
        if self.unconfirmed.is_empty() {
            return None;
        }
        let desired = self.resources().map(|(resource, _)| resource);
        let lengths: Lengths = on_switch
            .range(..(Subject::Meter, 0))
            .map(|(_, resource)| resource)
            .chain(desired)
            .filter_map(Resource::as_tlv_mapping)
            .map(|mapping| (mapping.index(), mapping.length()))
            .collect();
        (!lengths.is_empty()).then_some(lengths)
    }

    fn unconfirmed_flows(&self) -> impl Iterator<Item = FlowRef> {
        (self.unconfirmed.keys())
            .filter_map(|scope| self.scopes.get(scope))
            .flat_map(|&id| self.table.versions.refs(id))
    }
}

fn overflow(mut values: impl Iterator<Item = (u8, usize)>, lengths: &Lengths) -> Option<String> {
    values.find_map(|(number, length)| {
        let mapped = usize::from(*lengths.get(&u16::from(number))?);
        (length > mapped).then(|| {
            format!(
                "a value or mask of tun_metadata{number} takes {length} bytes, but its option has \
                 {mapped}; shorten it, or map a longer option"
            )
        })
    })
}
