//! One connection to a switch's database, for all of its bridges.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;

use ovsdb_proto::Uuid;

use crate::io::{Host, Remote, SharedReplica};
use crate::model::Connectivity;

/// A switch's database, for several bridges to follow over one connection and one replica.
///
/// Give it to each bridge's [`Builder::shared_database`](super::Builder::shared_database). The
/// drivers run the connection between them, and it is open while any of them runs. They must all
/// run on one tokio runtime, as one takes over the socket and the timers of another, unless
/// [`follow`](Self::follow) starts before them and outlasts them.
#[derive(Clone, Debug)]
pub struct SwitchDatabase {
    pub(super) remote: Remote,
    pub(super) replica: SharedReplica,
}

impl SwitchDatabase {
    /// For the `Open_vSwitch` database at `remote`.
    pub fn new(remote: Remote) -> Self {
        let replica = SharedReplica::default();
        Self { remote, replica }
    }

    /// Runs the connection until the future is dropped, and reports each change of the bridges
    /// or of the connection.
    pub async fn follow(&self, mut report: impl FnMut(&BridgeList)) -> Infallible {
        let mut host = self.host();
        let (mut states, mut list) = (host.vswitch().watch(), BridgeList::default());
        states.mark_changed();
        let reporting = async {
            while states.changed().await.is_ok() {
                let state = states.borrow_and_update().clone();
                let bridges = state.inventory.iter().flat_map(|it| &it.bridges);
                let next = BridgeList {
                    rows: bridges.map(|it| (it.name.clone(), it.uuid)).collect(),
                    connection: match (state.error, &state.inventory) {
                        (Some(reason), _) => Connectivity::Down(reason),
                        (None, Some(_)) => Connectivity::Up,
                        (None, None) => Connectivity::Connecting,
                    },
                };
                if next != list {
                    list = next;
                    report(&list);
                }
            }
        };
        // A host with no bridges has none that could give up.
        tokio::join!(host.run(), reporting);
        pending().await
    }

    /// A host with no bridges. It keeps the connection open while it runs.
    pub(crate) fn host(&self) -> Host {
        Host::new(&self.replica, Some(self.remote.clone()))
    }
}

/// The bridges that a switch's database was last known to have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BridgeList {
    rows: BTreeMap<String, Uuid>,
    connection: Connectivity,
}

impl BridgeList {
    /// Each name, with the row that tells the bridge from an earlier one of that name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Uuid)> {
        self.rows.iter().map(|(name, row)| (name.as_str(), *row))
    }

    /// The list is current only while this is [`Connectivity::Up`].
    pub fn connection(&self) -> &Connectivity {
        &self.connection
    }
}
