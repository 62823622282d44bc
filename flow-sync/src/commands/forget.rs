//! `flow-sync forget`

use anyhow::Result;
use serde_json::json;

use super::Outcome;
use crate::cli::Forget;
use crate::control::{self, Reply, Request};
use crate::output::{self, counted};
use crate::runtime;

pub fn forget(args: &Forget, json: bool) -> Result<Outcome> {
    let (bridge, request) = (&args.control.bridge, Request::Forget(args.what()));
    let replies: Vec<Reply<usize>> =
        runtime::block_on(control::ask_all(bridge, request, args.control.timeout))?;
    let forgotten: usize = replies.into_iter().sum::<Reply<usize>>()?;
    if json {
        output::print_json(&json!({ "bridge": bridge, "forgotten": forgotten }))?;
    } else {
        let (bridge, flows) = (output::one_line(bridge), counted(forgotten, "flow"));
        output::print(|out| writeln!(out, "{bridge}: forgot {flows}"))?;
    }
    Ok(Outcome::AsDesired)
}
