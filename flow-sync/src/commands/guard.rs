//! `flow-sync guard`

use anyhow::Result;
use flow_programmer::guard::Guard;
use tracing::info;

use super::Verdict;
use crate::cli;
use crate::control::{Owner, Role};
use crate::daemon::{self, Daemon};

pub fn guard(args: &cli::Guard) -> Result<Verdict> {
    let guard = Guard::new()
        .state_dir(&args.state_dir)
        .max_age(args.max_age)
        .restore_canary(args.restore_canary);
    let guard = args
        .skip_table
        .iter()
        .copied()
        .fold(guard, Guard::skip_table);
    let guard = args
        .expire_unconfirmed
        .into_iter()
        .fold(guard, Guard::expire_unconfirmed);
    let (bridge, driver) = args
        .switch
        .builder(args.switch.tls()?.as_ref())
        .guard(guard)
        .observe(args.observe)
        .build()?;
    let role = Role::new(Owner::Guard, args.observe);
    let daemon = Daemon::new(bridge, &args.switch.bridge, role)?;
    daemon::serve(daemon, driver, &args.metrics, async |daemon, mut hangup| {
        daemon.set_ready();
        loop {
            hangup.recv().await;
            let standing = daemon.standing().await?;
            let (verdict, counts) = (standing.verdict(), standing.counts());
            info!(
                bridge = daemon.name(),
                "checked the bridge: {verdict}: {counts}"
            );
        }
    })?;
    Ok(Verdict::AsDesired)
}
