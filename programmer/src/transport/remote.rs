//! Addresses in the notation of Open vSwitch's tools.

use std::fmt;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Where a switch or a database listens: `unix:PATH` or `tcp:HOST[:PORT]`.
///
/// An IPv6 address goes in brackets. Without a port, the protocol's usual one is used.
///
/// ```
/// let remote: flow_programmer::Remote = "tcp:[::1]:6640".parse()?;
/// assert_eq!(remote.unix_path(), None);
/// # Ok::<(), flow_programmer::ParseRemoteError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remote(pub(super) Address);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Address {
    Unix(PathBuf),
    Tcp {
        host: String,
        port: Option<NonZeroU16>,
    },
}

/// Why some text is not a [`Remote`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseRemoteError(&'static str);

impl Remote {
    /// The Unix socket at `path`, which may be longer than a socket address can hold.
    pub fn unix(path: impl Into<PathBuf>) -> Self {
        Self(Address::Unix(path.into()))
    }

    /// The socket's path, if it is a Unix socket.
    pub fn unix_path(&self) -> Option<&Path> {
        match &self.0 {
            Address::Unix(path) => Some(path),
            Address::Tcp { .. } => None,
        }
    }
}

impl FromStr for Remote {
    type Err = ParseRemoteError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':') {
            Some(("unix", "")) => Err("`unix:` needs the socket's path after it"),
            Some(("unix", path)) => Ok(Self::unix(path)),
            Some(("tcp", address)) => parse_tcp(address).map(Self),
            Some(("ssl" | "pssl" | "ptcp" | "punix", _)) => Err(
                "TLS and passive connections are not supported; use unix:PATH or tcp:HOST[:PORT]",
            ),
            _ => Err("expected unix:PATH or tcp:HOST[:PORT]"),
        }
        .map_err(ParseRemoteError)
    }
}

fn parse_tcp(address: &str) -> Result<Address, &'static str> {
    const BRACKETS: &str = "write an IPv6 address in brackets, as in tcp:[::1]:6640";
    const LONGEST_HOST_NAME: usize = 253;

    let (host, rest) = if let Some(bracketed) = address.strip_prefix('[') {
        let (host, rest) = bracketed.split_once(']').ok_or(BRACKETS)?;
        let unscoped = host.split_once('%').map_or(host, |(ip, _zone)| ip);
        unscoped
            .parse::<Ipv6Addr>()
            .map_err(|_| "the text in brackets is not an IPv6 address")?;
        (host, rest)
    } else if address.matches(':').count() > 1 {
        return Err(BRACKETS);
    } else {
        let (host, rest) = address.split_at(address.find(':').unwrap_or(address.len()));
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if !(1..=LONGEST_HOST_NAME).contains(&host.len()) || !host.bytes().all(legal) {
            return Err("`tcp:` needs an IP address or a host name after it");
        }
        (host, rest)
    };
    let port = match rest {
        "" => None,
        _ => Some(
            rest.strip_prefix(':')
                .and_then(|port| port.parse().ok())
                .ok_or("the port must be a number from 1 to 65535, after a colon")?,
        ),
    };
    Ok(Address::Tcp {
        host: host.to_owned(),
        port,
    })
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Address::Unix(path) => write!(f, "unix:{}", path.display()),
            Address::Tcp { host, port } => {
                if host.contains(':') {
                    write!(f, "tcp:[{host}]")?;
                } else {
                    write!(f, "tcp:{host}")?;
                }
                port.map_or(Ok(()), |port| write!(f, ":{port}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_print_as_they_were_written() {
        for text in [
            "unix:/run/a:b.sock",
            "tcp:127.0.0.1",
            "tcp:127.0.0.1:6640",
            "tcp:localhost:1",
            "tcp:[::1]",
            "tcp:[fe80::1%lo]:65535",
        ] {
            assert_eq!(text.parse::<Remote>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_remote_is_told_its_fix() {
        for (text, advice) in [
            ("/run/db.sock", "expected unix:PATH"),
            ("unix:", "path"),
            ("tcp:", "host name"),
            ("tcp:a b:1", "host name"),
            ("tcp:::1:6640", "in brackets"),
            ("tcp:[::1", "in brackets"),
            ("tcp:[localhost]", "not an IPv6"),
            ("tcp:[::1]6640", "after a colon"),
            ("tcp:localhost:0", "1 to 65535"),
            ("tcp:localhost:65536", "1 to 65535"),
            ("ssl:localhost:6640", "not supported"),
        ] {
            let error = text.parse::<Remote>().unwrap_err().to_string();
            assert!(error.contains(advice), "{text}: {error}");
        }
    }
}
