//! `flow-sync reload`

use std::time::Duration;

use anyhow::{Context, Result};

use super::{Outcome, host_table};
use crate::cli::Control;
use crate::control::{self, Reloaded, Reply, Request, Role, SocketDir};
use crate::{output, runtime};

pub fn reload(args: &Control, json: bool) -> Result<Outcome> {
    let replies: Vec<Reply<Reloaded>> = runtime::block_on(control::ask_all(
        &args.bridge,
        Request::Reload,
        args.timeout,
    ))?;
    let mut all = Reloaded::default();
    for reply in replies {
        all.add(reply?);
    }
    output::warn(&all.report.warnings);
    if json {
        all.report.bridge.clone_from(&args.bridge);
        output::print_json(&all.report)?;
    } else {
        output::print(|out| out.write_all(all.diff.as_bytes()))?;
    }
    Ok(Outcome::of(all.falls_short))
}

/// Has `flow-sync host` read its own file and its bridges' files, and then shows how the host stands.
pub fn reload_host(timeout: Duration, json: bool) -> Result<Outcome> {
    let folder = SocketDir::of_host();
    let socket = (folder.socket(Role::HOST), Role::HOST);
    let reply: Option<Reply<()>> =
        runtime::block_on(control::ask_within(socket, Request::HostReload, timeout))?;
    reply.with_context(|| {
        format!(
            "no `flow-sync host` is running in {:?}; start one, or name a bridge",
            folder.dir()
        )
    })??;
    host_table::after_reload(timeout, json)
}
