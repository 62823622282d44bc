//! Which tracked connections to forget.

use std::net::{IpAddr, Ipv6Addr};

use ofproto::message::{ConntrackFlush, Entries, FlushFilter, Message, TupleField};

/// The tracked connections of one zone, or those among them that fit all or part of a tuple.
///
/// ```
/// use flow_programmer::TrackedConnections;
///
/// let dns = TrackedConnections::in_zone(5).udp().destination([10, 96, 0, 10]).destination_port(53);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct TrackedConnections {
    zone: u16,
    protocol: u8,
    original: Tuple,
    reply: Tuple,
}

/// The source and the destination of one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tuple {
    addresses: [Option<Ipv6Addr>; 2],
    ports: [Option<u16>; 2],
}

impl Tuple {
    fn fields(self) -> Vec<TupleField<'static>> {
        let fields = [
            self.addresses[0].map(TupleField::Source),
            self.addresses[1].map(TupleField::Destination),
            self.ports[0].map(TupleField::SourcePort),
            self.ports[1].map(TupleField::DestinationPort),
        ];
        fields.into_iter().flatten().collect()
    }
}

impl TrackedConnections {
    /// All of the zone's. Zone 0 is also the one in which the host's firewall keeps its own.
    pub fn in_zone(zone: u16) -> Self {
        Self {
            zone,
            protocol: 0,
            original: Tuple::default(),
            reply: Tuple::default(),
        }
    }

    /// Only those of this IP protocol.
    pub fn protocol(mut self, protocol: u8) -> Self {
        self.protocol = protocol;
        self
    }

    /// Only those of TCP.
    pub fn tcp(self) -> Self {
        self.protocol(6)
    }

    /// Only those of UDP.
    pub fn udp(self) -> Self {
        self.protocol(17)
    }

    /// Only those that this address opened.
    pub fn source(mut self, address: impl Into<IpAddr>) -> Self {
        self.original.addresses[0] = Some(mapped(address.into()));
        self
    }

    /// Only those that were opened to this address, before any translation.
    pub fn destination(mut self, address: impl Into<IpAddr>) -> Self {
        self.original.addresses[1] = Some(mapped(address.into()));
        self
    }

    /// Only those that were opened from this port.
    pub fn source_port(mut self, port: u16) -> Self {
        self.original.ports[0] = Some(port);
        self
    }

    /// Only those that were opened to this port, before any translation.
    pub fn destination_port(mut self, port: u16) -> Self {
        self.original.ports[1] = Some(port);
        self
    }

    /// Only those that this address answers, such as the backend that a translation chose.
    pub fn reply_source(mut self, address: impl Into<IpAddr>) -> Self {
        self.reply.addresses[0] = Some(mapped(address.into()));
        self
    }

    /// Why the switch would refuse it, or would forget more than is meant.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        let tuples = [self.original, self.reply];
        let addresses = || {
            tuples
                .iter()
                .flat_map(|it| it.addresses)
                .flatten()
                .map(|it| it.to_canonical())
        };
        if addresses().any(|it| it.is_unspecified()) || self.original.ports.contains(&Some(0)) {
            Some(
                "the switch takes an address or a port of zero for any; leave it out if that is meant",
            )
        } else if addresses().any(|it| it.is_ipv4()) && addresses().any(|it| it.is_ipv6()) {
            Some("a connection cannot have both IPv4 and IPv6 addresses")
        } else {
            None
        }
    }

    /// The message borrows its fields, so it is only lent.
    pub(crate) fn with_flush_message<T>(&self, take: impl FnOnce(Message<'_>) -> T) -> T {
        // Every version of the switch knows this one.
        if *self == Self::in_zone(self.zone) {
            return take(Message::ConntrackFlushZone(self.zone));
        }
        let (original, reply) = (self.original.fields(), self.reply.fields());
        let filters = [
            FlushFilter::Original(Entries::new(&original)),
            FlushFilter::Reply(Entries::new(&reply)),
            FlushFilter::Zone(self.zone),
        ];
        let flush = ConntrackFlush::new(self.protocol, Entries::new(&filters));
        take(Message::ConntrackFlush(flush))
    }
}

fn mapped(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}
