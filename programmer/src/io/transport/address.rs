//! Addresses in the notation of Open vSwitch's tools.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Address {
    Unix(PathBuf),
    Tcp {
        host: String,
        port: Option<NonZeroU16>,
        tls: bool,
    },
    Passive(Local),
}

/// Where we listen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Local {
    Unix(PathBuf),
    Tcp {
        /// With 0, the kernel picks one.
        port: Option<u16>,
        ip: Option<IpAddr>,
        tls: bool,
    },
}

impl Address {
    pub(super) fn uses_tls(&self) -> bool {
        matches!(
            self,
            Self::Tcp { tls: true, .. } | Self::Passive(Local::Tcp { tls: true, .. })
        )
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':') {
            Some(("unix" | "punix", "")) => Err("expected the socket's path after the colon"),
            Some(("unix", path)) => Ok(Self::Unix(path.into())),
            Some(("punix", path)) => Ok(Self::Passive(Local::Unix(path.into()))),
            Some((kind @ ("tcp" | "ssl"), rest)) => parse_tcp(rest, kind == "ssl"),
            Some((kind @ ("ptcp" | "pssl"), rest)) => parse_passive_tcp(rest, kind == "pssl"),
            _ => Err("expected unix:PATH, tcp:HOST[:PORT] or ssl:HOST[:PORT], \
                      or to listen, punix:PATH, ptcp:[PORT][:IP] or pssl:[PORT][:IP]"),
        }
    }
}

fn parse_tcp(address: &str, tls: bool) -> Result<Address, &'static str> {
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
            return Err("expected an IP address or a host name after the first colon");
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
        tls,
    })
}

fn parse_passive_tcp(address: &str, tls: bool) -> Result<Address, &'static str> {
    let (port, ip) = address.split_once(':').unwrap_or((address, ""));
    let port = (!port.is_empty()).then(|| port.parse()).transpose();
    let port =
        port.map_err(|_| "the port comes first, from 0 to 65535, as in ptcp:6653:127.0.0.1")?;
    let parse_ip = || match ip.strip_prefix('[').and_then(|ip| ip.strip_suffix(']')) {
        Some(ip) => ip.parse().map(IpAddr::V6),
        None => ip.parse().map(IpAddr::V4),
    };
    let ip = (!ip.is_empty()).then(parse_ip).transpose().map_err(
        |_| "expected an IP address after the port, with IPv6 in brackets, as in ptcp:6653:[::1]",
    )?;
    Ok(Address::Passive(Local::Tcp { port, ip, tls }))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.uses_tls() { "ssl" } else { "tcp" };
        match self {
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
            Self::Passive(Local::Unix(path)) => write!(f, "punix:{}", path.display()),
            Self::Tcp { host, port, .. } => {
                if host.contains(':') {
                    write!(f, "{kind}:[{host}]")?;
                } else {
                    write!(f, "{kind}:{host}")?;
                }
                port.map_or(Ok(()), |port| write!(f, ":{port}"))
            }
            Self::Passive(Local::Tcp { port, ip, .. }) => {
                write!(f, "p{kind}:")?;
                port.map_or(Ok(()), |port| write!(f, "{port}"))?;
                match ip {
                    Some(IpAddr::V4(ip)) => write!(f, ":{ip}"),
                    Some(IpAddr::V6(ip)) => write!(f, ":[{ip}]"),
                    None => Ok(()),
                }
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
            "ssl:[::1]:6640",
            "punix:/run/a:b.sock",
            "ptcp:",
            "ptcp:0",
            "ptcp::127.0.0.1",
            "pssl:6653:[::1]",
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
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
            ("ssl:", "host name"),
            ("punix:", "path"),
            ("ptcp:127.0.0.1:6653", "port comes first"),
            ("pssl:65536", "0 to 65535"),
            ("ptcp:6653:localhost", "IP address"),
            ("ptcp:6653:::1", "in brackets"),
        ] {
            let error = text.parse::<Address>().unwrap_err();
            assert!(error.contains(advice), "{text}: {error}");
        }
    }
}
