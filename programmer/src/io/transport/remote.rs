//! An address, with all that is needed to get a connection from it.

use std::hash::{Hash, Hasher};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use super::Tls;
use super::address::Address;
use super::listener::Listener;
use super::peer::{Greeted, Peer};
use super::stream::{connect_tcp, connect_unix, in_time};
use super::target::{default_run_dir, locate};
use crate::model::{Backoff, Error};
use crate::openflow::Versions;

const FIRST_RECONNECT_DELAY: Duration = Duration::from_millis(10);
const LONGEST_RECONNECT_DELAY: Duration = Duration::from_secs(1);

/// How to reach a switch or a database, in the notation of Open vSwitch's tools.
///
/// | We connect | The peer connects |
/// |---|---|
/// | `unix:PATH` | `punix:PATH` |
/// | `tcp:HOST[:PORT]` | `ptcp:[PORT][:IP]` |
/// | `ssl:HOST[:PORT]` | `pssl:[PORT][:IP]` |
///
/// An IPv6 address goes in brackets. Without a port, the protocol's usual one is used. A passive
/// remote listens from its first use until its last clone is dropped, by default on every IPv4
/// address. Remotes are equal if their addresses are.
///
/// ```
/// let remote: flow_programmer::Remote = "tcp:[::1]:6640".parse()?;
/// assert_eq!(remote.unix_path(), None);
/// # Ok::<(), flow_programmer::ParseRemoteError>(())
/// ```
#[derive(Clone)]
pub struct Remote {
    address: Address,
    tls: Option<Tls>,
    peer: Peer,
    listener: Arc<Listener>,
}

/// Why some text is not a [`Remote`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseRemoteError(&'static str);

impl Remote {
    fn new(address: Address) -> Self {
        Self {
            address,
            tls: None,
            peer: Peer::Database,
            listener: Arc::default(),
        }
    }

    /// The Unix socket at `path`, which may be longer than a socket address can hold.
    pub fn unix(path: impl Into<PathBuf>) -> Self {
        Self::new(Address::Unix(path.into()))
    }

    /// Where [`Programmer::builder`](crate::Programmer::builder) looks for a bridge, given by its
    /// name, its socket's path or a connection string.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidBridge`] if it is none of those.
    pub fn for_bridge(bridge: &str) -> Result<Self, Error> {
        Self::for_bridge_in(bridge, &default_run_dir()).map(|(remote, _)| remote)
    }

    /// Also returns the bridge's name, if that is how it was given.
    pub(crate) fn for_bridge_in(
        bridge: &str,
        run_dir: &Path,
    ) -> Result<(Self, Option<String>), Error> {
        locate(bridge, run_dir).map(|(address, name)| (Self::new(address), name))
    }

    /// The socket's path, if it is a Unix socket that we connect to.
    pub fn unix_path(&self) -> Option<&Path> {
        match &self.address {
            Address::Unix(path) => Some(path),
            _ => None,
        }
    }

    /// Gives an `ssl:` or `pssl:` remote its keys, without which it never connects. It has no
    /// effect on other kinds.
    #[must_use]
    pub fn with_tls(mut self, tls: &Tls) -> Self {
        if self.address.uses_tls() {
            self.tls = Some(tls.clone());
            self.listener = Arc::default();
        }
        self
    }

    /// Makes the peer an OpenFlow switch instead of a database.
    pub(crate) fn for_switch(mut self, datapath_id: Option<u64>, offer: Versions) -> Self {
        let expected = datapath_id.map_or_else(OnceLock::new, OnceLock::from);
        self.peer = Peer::Switch(Arc::new(expected), offer);
        self.listener = Arc::default();
        self
    }

    /// Whether it is `ssl:` or `pssl:`, and has not been given [keys](Self::with_tls).
    pub fn lacks_keys(&self) -> bool {
        self.address.uses_tls() && self.tls.is_none()
    }

    pub(crate) fn check_keys(&self) -> io::Result<()> {
        if self.lacks_keys() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "TLS needs --private-key, --certificate and --ca-cert (in the library, a `Tls`)",
            ));
        }
        Ok(())
    }

    /// Makes one attempt to connect. A passive remote waits for an acceptable peer instead.
    ///
    /// A peer that was reached and will not do gives [`io::ErrorKind::InvalidData`].
    pub(crate) async fn connect(&self, default_port: u16) -> io::Result<Greeted> {
        self.reach(default_port, self.peer.is_particular()).await
    }

    /// A further connection to a peer that has been checked on the first.
    pub(crate) async fn connect_again(&self, default_port: u16) -> io::Result<Greeted> {
        self.reach(default_port, false).await
    }

    async fn reach(&self, default_port: u16, checks_peer: bool) -> io::Result<Greeted> {
        self.check_keys()?;
        let mut stream = match &self.address {
            Address::Unix(path) => connect_unix(path).await?,
            Address::Tcp { host, port, .. } => {
                connect_tcp(host, port.map_or(default_port, NonZeroU16::get)).await?
            }
            Address::Passive(local) => {
                let (tls, peer) = (self.tls.as_ref(), &self.peer);
                return self.listener.next(local, default_port, tls, peer).await;
            }
        };
        if let Some(tls) = &self.tls {
            stream = in_time(tls.connect(stream)).await?;
        }
        if checks_peer {
            return in_time(self.peer.check(stream)).await;
        }
        Ok((stream, None))
    }

    /// The delays between attempts to connect.
    pub(crate) fn backoff(&self) -> Backoff {
        // A failed local connect is nearly free, and time spent waiting prolongs an outage.
        let longest = match self.address {
            Address::Unix(_) => FIRST_RECONNECT_DELAY,
            _ => LONGEST_RECONNECT_DELAY,
        };
        Backoff::new(FIRST_RECONNECT_DELAY, longest)
    }

    #[doc(hidden)]
    pub fn is_passive(&self) -> bool {
        matches!(self.address, Address::Passive(_))
    }

    /// Says that time is up, and why a listener's last peer was refused, if it was.
    pub(crate) fn explain_timeout(&self) -> String {
        let refusal = self.listener.last_refusal();
        let cause = refusal.unwrap_or_else(|| {
            "the switch is stopped or busy, so check it, or allow more time".into()
        });
        format!("timed out; {cause}")
    }
}

impl FromStr for Remote {
    type Err = ParseRemoteError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self::new).map_err(ParseRemoteError)
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.address).finish()
    }
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl Eq for Remote {}

impl Hash for Remote {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(backoff: &mut Backoff) -> [u128; 9] {
        std::array::from_fn(|_| backoff.next_delay().as_millis())
    }

    #[test]
    fn a_unix_socket_is_tried_at_a_steady_rate() {
        assert_eq!(millis(&mut Remote::unix("db.sock").backoff()), [10; 9]);
    }

    #[test]
    fn tcp_delays_double_up_to_a_second_until_reset() {
        let mut backoff = "tcp:127.0.0.1".parse::<Remote>().unwrap().backoff();
        assert_eq!(
            millis(&mut backoff),
            [10, 20, 40, 80, 160, 320, 640, 1000, 1000]
        );
        backoff.reset();
        assert_eq!(backoff.next_delay(), FIRST_RECONNECT_DELAY);
    }
}
