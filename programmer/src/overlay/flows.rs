//! The flows of Neutron's tunnel bridge.

use std::net::Ipv4Addr;

use ofproto::action::{Learn, LearnSpec, Value};
use ofproto::field::{
    ARP_OP, ARP_SHA, ARP_SPA, ARP_THA, ARP_TPA, DL_VLAN, ETH_DST, ETH_SRC, ETH_TYPE, ICMPV6_TYPE,
    IN_PORT, IN_PORT_OXM, IP_PROTO, Subfield, TUN_ID, VLAN_TCI, VLAN_VID,
};
use ofproto::{Cookie, Flow, FlowBuilder, MacAddr, Port, PortNo};

use super::{Network, Settings};
use crate::TunnelType;

const ENTRY: u8 = 0;
const FROM_PATCH: u8 = 2;
const FROM_GRE: u8 = 3;
const FROM_VXLAN: u8 = 4;
const FROM_GENEVE: u8 = 6;
const LEARN: u8 = 10;
pub(super) const UNICAST: u8 = 20;
pub(super) const ARP_RESPONDER: u8 = 21;
pub(super) const FLOOD: u8 = 22;

const ETH_TYPE_ARP: u16 = 0x0806;
const ETH_TYPE_IPV6: u16 = 0x86dd;
const IP_PROTO_ICMPV6: u8 = 58;
const ROUTER_ADVERTISEMENT: u8 = 134;
const NEIGHBOUR_ADVERTISEMENT: u8 = 136;
const ARP_REPLY: u16 = 2;
pub(super) const VLAN_PRESENT: u16 = 0x1000;
const VLAN_ID_BITS: u16 = 12;
pub(super) const LEARNED_FOR_SECONDS: u16 = 300;

pub(super) struct Pipeline<'a> {
    pub(super) settings: &'a Settings,
    pub(super) cookie: Cookie,
}

impl Pipeline<'_> {
    fn flow(&self, table: u8, priority: u16) -> FlowBuilder {
        Flow::table(table).priority(priority).cookie(self.cookie)
    }

    /// The flows that are there whatever the networks.
    pub(super) fn base(&self) -> Vec<FlowBuilder> {
        let patch = Port::named(self.settings.patch_port.clone());
        let group_bit = MacAddr::from([1, 0, 0, 0, 0, 0]);
        let broadcast = MacAddr::from([0xff; 6]);
        let mut flows = Vec::from(
            [ENTRY, FROM_GRE, FROM_VXLAN, FROM_GENEVE, FLOOD].map(|table| self.flow(table, 0)),
        );
        flows.extend([
            self.flow(ENTRY, 1)
                .matching(IN_PORT, patch.clone())
                .goto_table(FROM_PATCH),
            self.flow(FROM_PATCH, 0)
                .matching_masked(ETH_DST, MacAddr::from([0; 6]), group_bit)
                .goto_table(UNICAST),
            self.flow(FROM_PATCH, 0)
                .matching_masked(ETH_DST, group_bit, group_bit)
                .goto_table(FLOOD),
            self.flow(UNICAST, 0).goto_table(FLOOD),
        ]);
        let icmpv6 = |kind: u8| {
            let ipv6 = self.flow(LEARN, 2).matching(ETH_TYPE, ETH_TYPE_IPV6);
            ipv6.matching(IP_PROTO, IP_PROTO_ICMPV6)
                .matching(ICMPV6_TYPE, kind)
        };
        let learners = [
            self.flow(LEARN, 1),
            self.flow(LEARN, 2)
                .matching(ETH_TYPE, ETH_TYPE_ARP)
                .matching(ARP_THA, broadcast),
            icmpv6(ROUTER_ADVERTISEMENT),
            icmpv6(NEIGHBOUR_ADVERTISEMENT),
        ];
        flows.extend(learners.map(|flow| self.learn_source(flow).output(patch.clone())));
        if self.settings.arp_responder {
            let requests = self
                .flow(FROM_PATCH, 1)
                .matching(ETH_TYPE, ETH_TYPE_ARP)
                .matching(ETH_DST, broadcast);
            flows.extend([
                requests.goto_table(ARP_RESPONDER),
                self.flow(ARP_RESPONDER, 0).goto_table(FLOOD),
            ]);
        }
        flows
    }

    /// Sends later frames for this frame's source back the way that it came.
    fn learn_source(&self, flow: FlowBuilder) -> FlowBuilder {
        let vlan = Subfield::new(VLAN_TCI, 0, VLAN_ID_BITS).unwrap_or(VLAN_TCI.into());
        let specs = [
            LearnSpec::MatchField(vlan, vlan),
            LearnSpec::MatchField(ETH_DST.into(), ETH_SRC.into()),
            LearnSpec::LoadValue(VLAN_TCI.into(), Value::of(VLAN_TCI, 0)),
            LearnSpec::LoadField(TUN_ID.into(), TUN_ID.into()),
            LearnSpec::Output(IN_PORT_OXM.into()),
        ];
        let learn = Learn::new(UNICAST, &specs)
            .with_priority(1)
            .with_cookie(self.cookie);
        flow.action(learn.with_hard_timeout(LEARNED_FOR_SECONDS))
    }

    pub(super) fn arrival(&self, kind: TunnelType, port: Port) -> FlowBuilder {
        self.flow(ENTRY, 1)
            .matching(IN_PORT, port)
            .goto_table(table_for(kind))
    }

    pub(super) fn inbound(&self, network: Network) -> FlowBuilder {
        let segment = self
            .flow(table_for(network.kind), 1)
            .matching(TUN_ID, network.segment_id.into());
        segment
            .push_vlan()
            .set(VLAN_VID, VLAN_PRESENT | network.local_vlan)
            .goto_table(LEARN)
    }

    pub(super) fn unicast(&self, network: Network, mac: MacAddr, port: Port) -> FlowBuilder {
        outbound(self.flow(UNICAST, 2).matching(ETH_DST, mac), network).output(port)
    }

    pub(super) fn flood(&self, network: Network, ports: impl Iterator<Item = Port>) -> FlowBuilder {
        ports.fold(outbound(self.flow(FLOOD, 1), network), FlowBuilder::output)
    }

    pub(super) fn arp_reply(
        &self,
        network: Network,
        address: Ipv4Addr,
        mac: MacAddr,
    ) -> FlowBuilder {
        self.flow(ARP_RESPONDER, 1)
            .matching(DL_VLAN, network.local_vlan)
            .matching(ETH_TYPE, ETH_TYPE_ARP)
            .matching(ARP_TPA, address)
            .set(ARP_OP, ARP_REPLY)
            .copy(ARP_SHA, ARP_THA)
            .copy(ARP_SPA, ARP_TPA)
            .set(ARP_SHA, mac)
            .set(ARP_SPA, address)
            .copy(ETH_SRC, ETH_DST)
            .set(ETH_SRC, mac)
            .output(PortNo::IN_PORT)
    }
}

fn outbound(flow: FlowBuilder, network: Network) -> FlowBuilder {
    flow.matching(DL_VLAN, network.local_vlan)
        .pop_vlan()
        .set(TUN_ID, network.segment_id.into())
}

pub(super) fn table_for(kind: TunnelType) -> u8 {
    match kind {
        TunnelType::Gre => FROM_GRE,
        TunnelType::Vxlan => FROM_VXLAN,
        TunnelType::Geneve => FROM_GENEVE,
    }
}
