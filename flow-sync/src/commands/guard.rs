//! `flow-sync guard`

use anyhow::Result;
use flow_programmer::guard::Guard;
use tokio::signal::unix::{SignalKind, signal};

use super::{Verdict, drive, until_stopped};
use crate::cli;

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
    let (_bridge, driver) = args
        .switch
        .builder(args.switch.tls()?.as_ref())
        .guard(guard)
        .observe(args.observe)
        .build()?;
    let serve = async {
        // There is nothing to reload, and no reason to die of it.
        let _hangup = signal(SignalKind::hangup())?;
        std::future::pending().await
    };
    drive(driver, until_stopped(serve))
}
