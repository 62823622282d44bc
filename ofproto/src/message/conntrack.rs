//! Flushing tracked connections.

use std::net::Ipv6Addr;

use super::Entries;
use super::layout::{layout, properties};

properties! {
    /// A part of one direction of a connection. An IPv4 address is sent
    /// [mapped](std::net::Ipv4Addr::to_ipv6_mapped).
    pub enum TupleField {
        /// The source address.
        Source(Ipv6Addr) = 0, address("src=");
        /// The destination address.
        Destination(Ipv6Addr) = 1, address("dst=");
        /// The source port.
        SourcePort(u16) = 2, plain("tp_src=") pad(0, 2);
        /// The destination port.
        DestinationPort(u16) = 3, plain("tp_dst=") pad(0, 2);
        /// The ICMP id.
        IcmpId(u16) = 4, plain("icmp_id=") pad(0, 2);
        /// The ICMP type.
        IcmpType(u8) = 5, plain("icmp_type=");
        /// The ICMP code.
        IcmpCode(u8) = 6, plain("icmp_code=");
    }
}

properties! {
    /// A condition on the connections to flush.
    pub enum FlushFilter {
        /// Fields of the original direction.
        Original(Entries<'a, TupleField<'a>>) = 0, list("orig:") pad(4, 0);
        /// Fields of the reply direction.
        Reply(Entries<'a, TupleField<'a>>) = 1, list("reply:") pad(4, 0);
        /// The zone.
        Zone(u16) = 2, plain("zone=") pad(0, 2);
    }
}

layout! {
    /// Which tracked connections to forget. With no protocol and no filters, it is all of them.
    pub struct ConntrackFlush<'a> {
        /// The IP protocol, or zero for any.
        protocol: u8 = plain("proto=") + 7,
        /// The conditions, which must all hold.
        filters: Entries<'a, FlushFilter<'a>> = each(" "),
    }
    new(protocol: u8, filters: Entries<'a, FlushFilter<'a>>)
}
