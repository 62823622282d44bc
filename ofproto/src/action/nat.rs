//! Address translation, inside `ct`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use super::prelude::*;

/// Which end of a new connection [`Nat`] translates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NatSide {
    /// The source.
    Source,
    /// The destination.
    Destination,
}

parameters! {
    /// `nat(...)`: translates addresses, as one of the actions of a
    /// [`Conntrack`](super::Conntrack). With no side, it applies the translation that the
    /// connection already has.
    #[derive(Copy, Default, Eq)]
    pub struct Nat {
        new()
        /// The end to translate.
        side, with_side: Option<NatSide> as NatSide = None,
        /// The new address, or the first of a range.
        address, with_address: Option<IpAddr> as IpAddr = None,
        /// The last address of the range.
        last_address, with_last_address: Option<IpAddr> as IpAddr = None,
        /// The new port, or the first of a range.
        port, with_port: Option<u16> as u16 = None,
        /// The last port of the range.
        last_port, with_last_port: Option<u16> as u16 = None,
        /// Whether a client gets the same address from the range after a restart.
        persistent, with_persistent: bool = false,
        /// Whether the port is picked by a hash.
        hash, with_hash: bool = false,
        /// Whether the port is picked at random.
        random, with_random: bool = false,
    }
}

/// Packs flags, the first into the least significant bit.
fn pack<const N: usize>(flags: [bool; N]) -> u16 {
    flags
        .iter()
        .rev()
        .fold(0, |bits, &flag| bits << 1 | u16::from(flag))
}

fn unpack<const N: usize>(bits: u16) -> Decoded<[bool; N]> {
    let flags = std::array::from_fn(|index| bits >> index & 1 != 0);
    (bits >> N == 0).then_some(flags).ok_or(Opaque)
}

impl Nat {
    /// `nat(src)`.
    pub fn source() -> Self {
        Self::new().with_side(NatSide::Source)
    }

    /// `nat(dst)`.
    pub fn destination() -> Self {
        Self::new().with_side(NatSide::Destination)
    }

    fn validate(&self) -> Checked {
        ensure!(
            self.side.is_some() || *self == Self::new(),
            "the options of `nat` need a side",
            "add `src` or `dst`"
        );
        ensure!(
            !(self.hash && self.random),
            "`hash` and `random` conflict",
            "remove one"
        );
        let has_address = self
            .address
            .is_some_and(|address| !address.is_unspecified());
        ensure!(
            has_address || (self.address, self.last_address, self.port) == (None, None, None),
            "a range of `nat` needs a first address that is not zero",
            "write one, as in `src=192.0.2.1:1000-2000`"
        );
        let is_address_range = self.last_address.is_none_or(|last| {
            self.address
                .is_some_and(|first| first <= last && first.is_ipv4() == last.is_ipv4())
        });
        let is_port_range = self
            .last_port
            .is_none_or(|last| self.port.is_some_and(|p| p <= last));
        ensure!(
            is_address_range && is_port_range && self.port != Some(0),
            "the range of `nat` is not valid",
            "give the lower end first, both of one kind, and no port 0"
        );
        Ok(())
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        const KEYS: [&str; 5] = ["src", "dst", "persistent", "hash", "random"];
        let mut nat = Self::new();
        for option in syntax::options(item.value) {
            let option = option?;
            match option.key {
                "src" | "dst" if nat.side.is_some() => {
                    return Err(ParseError::at(option.key, "`nat` translates only one side")
                        .with_help("use a second `ct`, in another zone"));
                }
                "src" => nat = nat.with_range(NatSide::Source, option.value)?,
                "dst" => nat = nat.with_range(NatSide::Destination, option.value)?,
                "persistent" => nat.persistent = syntax::flag(&option)?,
                "hash" => nat.hash = syntax::flag(&option)?,
                "random" => nat.random = syntax::flag(&option)?,
                key => return Err(syntax::not_one_of(key, "option", &KEYS)),
            }
        }
        parser.emit(item, nat)
    }

    /// Reads `ADDRESS[-ADDRESS][:PORT[-PORT]]`. Before a port, IPv6 addresses are in brackets.
    fn with_range(mut self, side: NatSide, text: &str) -> Parsed<Self> {
        self.side = Some(side);
        if text.is_empty() {
            return Ok(self);
        }
        let ends_in_port =
            |(addresses, _): &(&str, &str)| addresses.ends_with(']') || !addresses.contains(':');
        let split = text.rsplit_once(':').filter(ends_in_port);
        let addresses = split.map_or(text, |(addresses, _)| addresses);
        (self.address, self.last_address) = ends(addresses, parse_address)?;
        if let Some((_, ports)) = split {
            (self.port, self.last_port) = ends(ports, |port| syntax::decimal(port, "a port"))?;
        }
        // To `ovs-ofctl`, a zero is the same as nothing.
        for address in [&mut self.address, &mut self.last_address] {
            address.take_if(|address| address.is_unspecified() && !addresses.contains('-'));
        }
        self.port
            .take_if(|&mut port| port == 0 && self.last_port.is_none());
        Ok(self)
    }

    fn print_range(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (before, address) in [("=", self.address), ("-", self.last_address)] {
            match address {
                Some(IpAddr::V6(address)) if self.port.is_some() => {
                    write!(f, "{before}[{address}]")?;
                }
                Some(address) => write!(f, "{before}{address}")?,
                None => {}
            }
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))?;
        self.last_port.map_or(Ok(()), |port| write!(f, "-{port}"))
    }
}

/// A translation to this address, with no side yet. As in text, an address of zero is none.
impl From<IpAddr> for Nat {
    fn from(address: IpAddr) -> Self {
        if address.is_unspecified() {
            return Self::new();
        }
        Self::new().with_address(address)
    }
}

/// A translation to this address and port, with no side yet. As in text, port 0 is none.
impl From<SocketAddr> for Nat {
    fn from(socket: SocketAddr) -> Self {
        let nat = Self::from(socket.ip());
        match socket.port() {
            0 => nat,
            port => nat.with_port(port),
        }
    }
}

/// Converts the address of one IP version by way of the type that holds either.
macro_rules! nat_from {
    ($($one:ty as $either:ty),*) => {$(
        impl From<$one> for Nat {
            fn from(address: $one) -> Self {
                <$either>::from(address).into()
            }
        }
    )*};
}

nat_from!(Ipv4Addr as IpAddr, Ipv6Addr as IpAddr);
nat_from!(SocketAddrV4 as SocketAddr, SocketAddrV6 as SocketAddr);

/// Reads `FIRST[-LAST]`.
fn ends<T>(text: &str, parse: impl Fn(&str) -> Parsed<T>) -> Parsed<(Option<T>, Option<T>)> {
    match text.split_once('-') {
        Some((first, last)) => Ok((Some(parse(first)?), Some(parse(last)?))),
        None => Ok((Some(parse(text)?), None)),
    }
}

fn parse_address(token: &str) -> Parsed<IpAddr> {
    let bare = token.strip_prefix('[').and_then(|t| t.strip_suffix(']'));
    if token.contains(':') {
        lex::ipv6(bare.unwrap_or(token)).map(IpAddr::V6)
    } else {
        lex::ipv4(token).map(IpAddr::V4)
    }
}

impl Kind<'_> for Nat {
    const FORMS: &'static [Form] = &[Form::nicira(36, 16).or_longer()];
    const SYNTAX: &'static [Syntax] = &[("nat", Self::parse)];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        body.zeros(2)?;
        let [source, destination, persistent, hash, random] = unpack(body.u16()?)?;
        let [v4, last_v4, v6, last_v6, port, last_port] = unpack(body.u16()?)?;
        let mut address = |is_v4, is_v6| match (is_v4, is_v6) {
            (false, false) => Ok(None),
            (true, false) => Ok(Some(IpAddr::from(body.array::<4>()?))),
            (false, true) => Ok(Some(IpAddr::from(body.array::<16>()?))),
            (true, true) => Err(Opaque),
        };
        let nat = Self {
            side: match (source, destination) {
                (false, false) => None,
                (true, false) => Some(NatSide::Source),
                (false, true) => Some(NatSide::Destination),
                (true, true) => return Err(Opaque),
            },
            address: address(v4, v6)?,
            last_address: address(last_v4, last_v6)?,
            port: port.then(|| body.u16()).transpose()?,
            last_port: last_port.then(|| body.u16()).transpose()?,
            persistent,
            hash,
            random,
        };
        nat.validate().map(|()| nat).map_err(|_| Opaque)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        self.validate()?;
        let [source, destination] =
            [NatSide::Source, NatSide::Destination].map(|side| self.side == Some(side));
        let addresses = [self.address, self.last_address];
        let [v4, last_v4] = addresses.map(|address| matches!(address, Some(IpAddr::V4(_))));
        let [v6, last_v6] = addresses.map(|address| matches!(address, Some(IpAddr::V6(_))));
        let ports = [self.port, self.last_port];
        out.record(Self::FORMS[0], |out| {
            out.put_u16(0);
            out.put_u16(pack([
                source,
                destination,
                self.persistent,
                self.hash,
                self.random,
            ]));
            out.put_u16(pack([
                v4,
                last_v4,
                v6,
                last_v6,
                ports[0].is_some(),
                ports[1].is_some(),
            ]));
            for address in addresses.into_iter().flatten() {
                match address {
                    IpAddr::V4(address) => out.put_slice(&address.octets()),
                    IpAddr::V6(address) => out.put_slice(&address.octets()),
                }
            }
            for port in ports.into_iter().flatten() {
                out.put_u16(port);
            }
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        let Some(side) = self.side else {
            return f.write_str("nat");
        };
        let mut options = Options::after(f, "nat(")?;
        let f = options.item()?;
        f.write_str(match side {
            NatSide::Source => "src",
            NatSide::Destination => "dst",
        })?;
        self.print_range(f)?;
        options.flag("persistent", self.persistent)?;
        options.flag("hash", self.hash)?;
        options.flag("random", self.random)?;
        options.close()
    }

    fn role(&self) -> Role {
        if self.side.is_some() {
            Role::Commit
        } else {
            Role::Lookup
        }
    }

    fn check(&self, context: &mut Context) -> Checked {
        let prerequisite = match self.address {
            Some(IpAddr::V4(_)) => Prerequisite::Ipv4,
            Some(IpAddr::V6(_)) => Prerequisite::Ipv6,
            None => Prerequisite::Ip,
        };
        context.require("nat", prerequisite)
    }
}
