//! The flags of the verbs that concern the whole host.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use flow_programmer::{Remote, default_run_dir};

use super::{Metrics, duration};
use crate::hold;

#[derive(Debug, Args)]
pub struct Database {
    /// The switch's database, as unix:PATH or tcp:HOST:PORT (default: db.sock in $OVS_RUNDIR)
    #[arg(long, value_name = "REMOTE")]
    db: Option<Remote>,
}

impl Database {
    pub fn switch(&self) -> hold::Switch {
        hold::Switch::new(default_run_dir(), self.db.clone())
    }
}

#[derive(Debug, Args)]
pub struct Host {
    /// The folder for what is remembered of each bridge
    #[arg(long, value_name = "DIR")]
    pub state_dir: PathBuf,
    /// A TOML file that gives some bridges files, or leaves them alone; reloads on change and on SIGHUP
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub database: Database,
    #[command(flatten)]
    pub metrics: Metrics,
}

#[derive(Debug, Args)]
pub struct Hitless {
    pub step: Step,
    /// end: let go after this long, restored or not
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    pub timeout: Duration,
    /// Hold even if a bridge has a primary controller, by making that a service controller for a moment at the end
    #[arg(long)]
    pub demote_controllers: bool,
    #[command(flatten)]
    pub database: Database,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Step {
    /// Before ovs-vswitchd starts: set flow-restore-wait, if a daemon will restore the flows
    Begin,
    /// After it has started: wait for the daemons, and clear the flag
    End,
    /// Clear the flag at once
    Cancel,
}
