//! `flow-sync hitless`

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::Outcome;
use crate::cli::{Hitless, Step};
use crate::hold::{self, Beginning};
use crate::{output, runtime};

pub fn hitless(args: &Hitless, json: bool) -> Result<Outcome> {
    let (switch, may_demote) = (args.database.switch(), args.demote_controllers);
    let mut is_late = false;
    let (text, object) = if args.step == Step::Begin {
        match runtime::block_on(hold::begin(&switch, may_demote))? {
            Beginning::Held(bridges) => (
                format!("holding until these are restored: {bridges:?}"),
                json!({ "held": true, "bridges": bridges, "reason": null }),
            ),
            Beginning::NotHeld(reason) => (
                format!("not holding: {reason}"),
                json!({ "held": false, "bridges": [], "reason": reason }),
            ),
        }
    } else {
        let patience = if args.step == Step::End {
            args.timeout
        } else {
            Duration::ZERO
        };
        let ending = runtime::block_on(hold::end(&switch, patience, may_demote))?;
        is_late = !ending.unrestored.is_empty();
        let object = json!({
            "released": ending.was_held,
            "unrestored": ending.unrestored,
            "waited_ms": ending.waited.as_secs_f64() * 1e3,
        });
        (ending.to_string(), object)
    };
    if json {
        output::print_json(&object)?;
    } else {
        output::print(|out| writeln!(out, "{}", output::one_line(&text)))?;
    }
    Ok(Outcome::of(is_late))
}
