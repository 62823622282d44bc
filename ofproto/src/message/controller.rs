//! A connection's role, and the events that it gets.

use super::layout::{layout, properties};
use super::macros::wire_enum;

wire_enum! {
    /// A connection's standing among a switch's controllers.
    pub enum Role: u32 {
        /// In a request, only asks for the role.
        NoChange = 0,
        /// Full access, shared with others. The default.
        Equal = 1,
        /// Full access. Taking it makes the last primary a secondary.
        Primary = 2,
        /// Read-only access.
        Secondary = 3,
    }
}

layout! {
    /// A request for a role, or its reply.
    pub struct RoleRequest {
        /// The role.
        role: Role = word("role=") + 4,
        /// The number of the election. The switch refuses one older than it has seen.
        generation: u64 = plain(" generation_id="),
    }
    new(role: Role, generation: u64)
}

wire_enum! {
    /// Why a connection's role changed.
    pub enum RoleReason: u8 {
        /// Another controller became the primary.
        PrimaryRequest = 0,
        /// The switch's configuration changed.
        Config = 1,
        /// A reason that an experimenter defines.
        Experimenter = 2,
    }
}

layout! {
    /// News that a connection's role changed.
    pub struct RoleStatus<'a> {
        /// The new role.
        role: Role = word("role="),
        /// Why it changed.
        reason: RoleReason = word(" reason=") + 3,
        /// The number of the election.
        generation: u64 = plain(" generation_id="),
        /// Any properties, as bytes.
        properties: &'a [u8] = bytes(" properties=") [with_properties = &[]],
    }
    new(role: Role, reason: RoleReason, generation: u64)
}

layout! {
    /// The events that a connection gets. In each mask, bit `n` stands for the reason numbered
    /// `n`. The first of a pair is for the primary and equal roles, and the second for the
    /// secondary.
    pub struct AsyncConfig {
        /// Masks of [`PacketInReason`](super::PacketInReason)s.
        packet_in: [u32; 2] = hexes("packet_in="),
        /// Masks of [`PortReason`](super::PortReason)s.
        port_status: [u32; 2] = hexes(" port_status="),
        /// Masks of [`RemovalReason`](super::RemovalReason)s.
        flow_removed: [u32; 2] = hexes(" flow_removed="),
    }
    new(packet_in: [u32; 2], port_status: [u32; 2], flow_removed: [u32; 2])
}

impl AsyncConfig {
    /// The same masks, as OpenFlow 1.4 has them.
    pub(super) fn properties(&self) -> [AsyncProperty<'static>; 6] {
        [
            AsyncProperty::SecondaryPacketIn(self.packet_in[1]),
            AsyncProperty::PacketIn(self.packet_in[0]),
            AsyncProperty::SecondaryPortStatus(self.port_status[1]),
            AsyncProperty::PortStatus(self.port_status[0]),
            AsyncProperty::SecondaryFlowRemoved(self.flow_removed[1]),
            AsyncProperty::FlowRemoved(self.flow_removed[0]),
        ]
    }
}

properties! {
    /// One mask of reasons, as in [`AsyncConfig`].
    pub enum AsyncProperty {
        /// Packets, as a secondary.
        SecondaryPacketIn(u32) = 0, hex("secondary_packet_in=");
        /// Packets, in other roles.
        PacketIn(u32) = 1, hex("packet_in=");
        /// Port changes, as a secondary.
        SecondaryPortStatus(u32) = 2, hex("secondary_port_status=");
        /// Port changes, in other roles.
        PortStatus(u32) = 3, hex("port_status=");
        /// Removed flows, as a secondary.
        SecondaryFlowRemoved(u32) = 4, hex("secondary_flow_removed=");
        /// Removed flows, in other roles.
        FlowRemoved(u32) = 5, hex("flow_removed=");
        /// Role changes, as a secondary.
        SecondaryRoleStatus(u32) = 6, hex("secondary_role_status=");
        /// Role changes, in other roles.
        RoleStatus(u32) = 7, hex("role_status=");
        /// Table vacancy, as a secondary.
        SecondaryTableStatus(u32) = 8, hex("secondary_table_status=");
        /// Table vacancy, in other roles.
        TableStatus(u32) = 9, hex("table_status=");
        /// Other controllers' group and meter changes, as a secondary.
        SecondaryRequestForward(u32) = 10, hex("secondary_requestforward=");
        /// Other controllers' group and meter changes, in other roles.
        RequestForward(u32) = 11, hex("requestforward=");
    }
}
