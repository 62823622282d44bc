//! Names for tunnel ports.

use std::net::IpAddr;

use blake2::digest::consts::U20;
use blake2::{Blake2b, Digest};
use data_encoding::BASE32_NOPAD;

use super::TunnelType;

/// The longest name that Linux gives a network device.
const MAX_LENGTH: usize = 15;

/// `spelling` is `remote` as the user or the server wrote it.
pub(super) fn neutron(kind: TunnelType, remote: IpAddr, spelling: &str) -> String {
    match remote {
        IpAddr::V4(address) => format!("{kind}-{:08x}", address.to_bits()),
        IpAddr::V6(_) => hashed(kind, spelling),
    }
}

pub(super) fn hashed(kind: TunnelType, text: &str) -> String {
    let digest = BASE32_NOPAD.encode(&Blake2b::<U20>::digest(text));
    let mut name = format!("{kind}-{}", digest.to_ascii_lowercase());
    name.truncate(MAX_LENGTH);
    name
}
