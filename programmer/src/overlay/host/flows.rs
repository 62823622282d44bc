//! The flows of the integration bridge: a learning switch for each network.
//!
//! `NORMAL` would not do. It floods every VLAN to a port that has no tag, so a port would hear all
//! networks until we had seen it. Here a packet reaches only the ports that a flow names.

use std::collections::{BTreeMap, BTreeSet};

use ofproto::action::LearnBuilder;
use ofproto::field::{DL_VLAN, ETH_DST, ETH_SRC, IN_PORT, METADATA, REG0, Subfield, VLAN_VID};
use ofproto::{Cookie, Flow, FlowBuilder, MacAddr, Port};

use super::members::{Member, Members};
use crate::overlay::Network;
use crate::overlay::fleet::Station;
use crate::overlay::flows::{LEARNED_FOR_SECONDS, VLAN_PRESENT};
use crate::vswitch::Interface;
use crate::{Error, TunnelType};

/// Puts the packet's local VLAN in `metadata`.
const ENTRY: u8 = 0;
const LEARN: u8 = 1;
/// Puts the number of the destination's port in `reg0`, if it is known.
const LOOKUP: u8 = 2;
/// Outputs to that port only if it is in the network now, as what was learned may be stale.
const DELIVERY: u8 = 3;
/// One VM that makes up addresses must not fill the switch's memory.
const MOST_LEARNED: u32 = 65_536;

pub(super) struct Pipeline<'a> {
    pub(super) cookie: Cookie,
    pub(super) members: &'a Members,
    /// The way to the tunnel bridge.
    pub(super) patch: Option<&'a Interface>,
    /// The members' MACs that have moved to another host.
    pub(super) lost: &'a BTreeSet<Station>,
    pub(super) is_open: &'a dyn Fn(Network) -> bool,
}

/// A port's name, and its number as a register holds it.
type Exit = (Port, u32);

impl Pipeline<'_> {
    pub(super) fn flows(&self) -> Result<Vec<Flow>, Error> {
        let mut networks: BTreeMap<u16, Vec<Exit>> = BTreeMap::new();
        for member in self
            .members
            .all
            .iter()
            .filter(|it| (self.is_open)(it.network))
        {
            if let Some(exit) = exit(&member.interface) {
                networks
                    .entry(member.network.local_vlan)
                    .or_default()
                    .push(exit);
            }
        }
        let mut flows = self.base();
        for (&vlan, ports) in &networks {
            self.add_network(vlan, ports, &mut flows);
        }
        let macs = self.members.by_mac().into_iter();
        let macs = macs.filter(|((vlan, _), _)| networks.contains_key(vlan));
        flows.extend(macs.filter_map(|((_, mac), member)| self.lookup(mac, member)));
        Ok(flows
            .into_iter()
            .map(FlowBuilder::build)
            .collect::<Result<_, _>>()?)
    }

    fn flow(&self, table: u8, priority: u16) -> FlowBuilder {
        Flow::table(table).priority(priority).cookie(self.cookie)
    }

    fn base(&self) -> Vec<FlowBuilder> {
        let group_bit = MacAddr::from([1, 0, 0, 0, 0, 0]);
        let port_bits = Subfield::new(REG0, 0, 16).unwrap_or(REG0.into());
        let learn = LearnBuilder::table(LOOKUP)
            .priority(1)
            .cookie(self.cookie)
            .hard_timeout(LEARNED_FOR_SECONDS)
            .limit(MOST_LEARNED)
            .match_same(METADATA)
            .match_from(ETH_DST, ETH_SRC)
            .load_from(port_bits, IN_PORT);
        vec![
            self.flow(ENTRY, 0),
            self.flow(LEARN, 1)
                .matching_masked(ETH_SRC, group_bit, group_bit),
            self.flow(LEARN, 0)
                .learn(learn)
                .resubmit(LOOKUP)
                .goto_table(DELIVERY),
            self.flow(DELIVERY, 0),
        ]
    }

    /// The switch never sends a packet back to the port that it came from.
    fn add_network(&self, vlan: u16, ports: &[Exit], flows: &mut Vec<FlowBuilder>) {
        let admit = |flow: FlowBuilder| flow.set(METADATA, vlan.into()).goto_table(LEARN);
        let deliver = |priority| {
            self.flow(DELIVERY, priority)
                .matching(METADATA, vlan.into())
        };
        let mut flood = deliver(1);
        for (port, number) in ports {
            flows.push(admit(
                self.flow(ENTRY, 1)
                    .in_port(port.clone())
                    .matching(VLAN_VID, 0),
            ));
            flows.push(deliver(2).matching(REG0, *number).output(port.clone()));
            flood = flood.output(port.clone());
        }
        if let Some((patch, number)) = self.patch.and_then(exit) {
            let tagged = |flow: FlowBuilder| {
                (flow.push_vlan().set(VLAN_VID, VLAN_PRESENT | vlan)).output(patch.clone())
            };
            flows.push(admit(
                self.flow(ENTRY, 1)
                    .in_port(patch.clone())
                    .matching(DL_VLAN, vlan)
                    .pop_vlan(),
            ));
            flows.push(tagged(deliver(2).matching(REG0, number)));
            flood = tagged(flood);
        }
        flows.push(flood);
    }

    fn lookup(&self, mac: MacAddr, member: &Member) -> Option<FlowBuilder> {
        let network = member.network;
        let has_moved =
            network.kind == TunnelType::Vxlan && self.lost.contains(&(network.segment_id, mac));
        let (_, number) = exit(if has_moved {
            self.patch?
        } else {
            &member.interface
        })?;
        let flow = self
            .flow(LOOKUP, 2)
            .matching(METADATA, network.local_vlan.into());
        Some(flow.eth_dst(mac).set(REG0, number))
    }
}

fn exit(interface: &Interface) -> Option<Exit> {
    interface.number()?;
    Some((
        Port::named(interface.name.clone()),
        interface.ofport?.try_into().ok()?,
    ))
}
