//! Asks the daemons that write to this host's bridges about their restores.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::control::{self, DaemonSocket, Request};

/// The start of the switch waits this long for a daemon that has stalled.
const ANSWER_PATIENCE: Duration = Duration::from_secs(1);
/// How often to look for a daemon that is restarting.
const RETRY: Duration = Duration::from_millis(50);

/// How many daemons each bridge has.
pub(super) type Keepers = BTreeMap<String, usize>;

fn writers(run_dir: &Path) -> BTreeMap<String, Vec<DaemonSocket>> {
    let mut all = control::sockets_by_bridge(run_dir).unwrap_or_default();
    (all.values_mut()).for_each(|sockets| sockets.retain(|it| !it.1.observes()));
    all
}

/// The daemons that would restore their bridges, or else why there must be no hold.
pub(super) async fn find_keepers(run_dir: &Path) -> Result<Keepers, String> {
    let (mut asking, start) = (JoinSet::new(), Instant::now());
    for (bridge, sockets) in writers(run_dir) {
        for socket in sockets {
            let answer = control::ask_within(socket, Request::WillRestore, ANSWER_PATIENCE);
            let bridge = bridge.clone();
            asking.spawn(async move { (bridge, answer.await, start.elapsed()) });
        }
    }
    let (mut keepers, mut any_willing) = (Keepers::new(), false);
    for (bridge, answer, time) in asking.join_all().await {
        match answer {
            Ok(Some(true)) => any_willing = true,
            Ok(Some(false) | None) => continue,
            Err(_) if time >= ANSWER_PATIENCE => {}
            // A daemon of the first release would wait for the hold to end before it restored.
            Err(error) => return Err(format!("{error:#}")),
        }
        *keepers.entry(bridge).or_default() += 1;
    }
    if !any_willing {
        return Err(format!(
            "no daemon in {run_dir:?} answers that it would restore a bridge"
        ));
    }
    Ok(keepers)
}

/// Adds the bridges that have gained a daemon since the hold began.
pub(super) async fn with_newcomers(run_dir: &Path, mut keepers: Keepers) -> Keepers {
    for (bridge, sockets) in writers(run_dir) {
        for (socket, _) in sockets {
            if !keepers.contains_key(&bridge) && is_listening(&socket).await {
                keepers.insert(bridge.clone(), 1);
            }
        }
    }
    keepers
}

/// Takes out each bridge once it has had all that can be restored.
pub(super) async fn await_restores(run_dir: &Path, keepers: &mut Keepers) {
    let mut waits = JoinSet::new();
    for (bridge, count) in keepers.clone() {
        let run_dir = run_dir.to_owned();
        waits.spawn(async move {
            while count_restored(&run_dir, &bridge).await < count {
                sleep(RETRY).await;
            }
            bridge
        });
    }
    let mut is_first = true;
    while !keepers.is_empty()
        && let Some(Ok(bridge)) = waits.join_next().await
    {
        keepers.remove(&bridge);
        // The switch makes all of its bridges before it serves one, so it could not make the rest.
        if std::mem::take(&mut is_first) {
            for bridge in Vec::from_iter(keepers.keys().cloned()) {
                if !is_listening(&run_dir.join(format!("{bridge}.mgmt"))).await {
                    keepers.remove(&bridge);
                }
            }
        }
    }
}

/// Waits for the bridge's daemons, and counts them. If one fails, none counts.
async fn count_restored(run_dir: &Path, bridge: &str) -> usize {
    let mut count = 0;
    for socket in writers(run_dir).remove(bridge).unwrap_or_default() {
        match control::ask_within::<bool>(socket, Request::AwaitRestore, Duration::MAX).await {
            Ok(answer) => count += usize::from(answer.is_some()),
            Err(_) => return 0,
        }
    }
    count
}

async fn is_listening(socket: &Path) -> bool {
    !matches!(control::connect(socket).await, Ok(None))
}
