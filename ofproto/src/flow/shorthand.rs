//! The builder's matches whose field depends on the IP version or the transport protocol.

use std::net::IpAddr;

use crate::BuildError;
use crate::field::{
    Field, IP_DST, IP_SRC, IPV6_DST, IPV6_SRC, SCTP_DST, SCTP_SRC, TCP_DST, TCP_SRC, UDP_DST,
    UDP_SRC, ip_proto, ones,
};
use crate::matching::Draft;

/// The IPv4 field and the IPv6 field for one end of a packet.
pub(super) const SOURCE: [Field; 2] = [IP_SRC.field(), IPV6_SRC.field()];
pub(super) const DESTINATION: [Field; 2] = [IP_DST.field(), IPV6_DST.field()];

/// Matches the first `length` bits of an address, or all of them.
pub(super) fn match_address(
    draft: &mut Draft,
    [v4, v6]: [Field; 2],
    address: IpAddr,
    length: Option<u8>,
) -> Result<(), BuildError> {
    let (field, value) = match address {
        IpAddr::V4(address) => (v4, address.to_bits().into()),
        IpAddr::V6(address) => (v6, address.to_bits()),
    };
    let bits = field.bits();
    let length = length.map_or(bits, u16::from);
    let Some(host_bits) = bits.checked_sub(length) else {
        let problem = format!("cannot have a prefix of {length} bits");
        let fix = format!("give a length from 0 to {bits}");
        return Err(BuildError::about(field, &problem, fix));
    };
    let mask = field.exact_mask() & !ones(host_bits.into());
    draft.set(field, value & mask, mask);
    Ok(())
}

/// Ports that wait until the match is complete, since its protocol decides which fields they are.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TransportPorts {
    pub(super) source: Option<u16>,
    pub(super) destination: Option<u16>,
}

impl TransportPorts {
    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.source.is_none() && self.destination.is_none()
    }

    pub(super) fn add_to(self, draft: &mut Draft) -> Result<(), BuildError> {
        let (source, destination) = match draft.layers().ip_proto {
            ip_proto::TCP => (TCP_SRC, TCP_DST),
            ip_proto::UDP => (UDP_SRC, UDP_DST),
            ip_proto::SCTP => (SCTP_SRC, SCTP_DST),
            _ => {
                return Err(BuildError::new(
                    "`src_port` and `dst_port` need a protocol that has ports",
                    "add `tcp`, `udp` or `sctp` to the match, or `tcp6`, `udp6` or `sctp6`",
                ));
            }
        };
        for (field, port) in [(source, self.source), (destination, self.destination)] {
            if let Some(port) = port {
                draft.set(field.field(), port.into(), field.exact_mask());
            }
        }
        Ok(())
    }
}
