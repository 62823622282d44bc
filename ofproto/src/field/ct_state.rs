//! The flags of `ct_state`.

bitflags::bitflags! {
    /// What the connection tracker says of a packet: the bits of [`CT_STATE`](super::CT_STATE).
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct CtState: u32 {
        /// `new`: the connection is not committed yet.
        const NEW = 0x01;
        /// `est`: the connection is committed, and has had packets both ways.
        const ESTABLISHED = 0x02;
        /// `rel`: the packet is related to another connection, as an ICMP error is.
        const RELATED = 0x04;
        /// `rpl`: the packet goes towards the end that opened the connection.
        const REPLY = 0x08;
        /// `inv`: the tracker could not make sense of the packet.
        const INVALID = 0x10;
        /// `trk`: the packet has been through the tracker.
        const TRACKED = 0x20;
        /// `snat`: its source has been translated.
        const SRC_NAT = 0x40;
        /// `dnat`: its destination has been translated.
        const DST_NAT = 0x80;
    }
}
