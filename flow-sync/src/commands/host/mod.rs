//! `flow-sync host`
//!
//! The main thread follows the database and the host's file, and makes a plan for each bridge. A
//! keeper carries out each plan, with a daemon on a thread of its own, so that no bridge holds up another.

mod config;
mod config_file;
mod keeper;
mod member;
mod planner;
mod roster;

use std::sync::Arc;

use anyhow::{Context, Result};
use flow_programmer::SwitchDatabase;
use tokio::sync::watch;

use super::Outcome;
use super::job::Shared;
use crate::{cli, daemon, runtime};
use config_file::ConfigFile;
use planner::Planner;
use roster::Roster;

pub fn host(args: &cli::Host) -> Result<Outcome> {
    let switch = args.database.switch();
    let shared = Shared {
        database: SwitchDatabase::new(switch.database().clone()),
        switch,
        changes: watch::Sender::default(),
    };
    let state_dir = &args.state_dir;
    std::fs::create_dir_all(state_dir)
        .with_context(|| format!("cannot use {state_dir:?} as the state folder"))?;
    runtime::block_on(async {
        let (roster, reloads) = Roster::new(shared.changes.clone());
        let roster = Arc::new(roster);
        let (lists, list) = watch::channel(Default::default());
        let file = ConfigFile::open(args.config.as_deref(), state_dir)?;
        let mut planner = Planner::new(file, roster.clone(), shared.clone());
        let serving = async {
            let result = daemon::serve(roster, &args.metrics, planner.run(list, reloads)).await;
            // The bridges' threads use the database's connection until they have stopped.
            planner.stop().await;
            result
        };
        tokio::select! {
            biased;
            never = shared.database.follow(|list| _ = lists.send_replace(list.clone())) => match never {},
            result = serving => result,
        }
    })?;
    Ok(Outcome::AsDesired)
}
