//! `flow-sync rollback`

use std::time::Duration;

use anyhow::{Result, bail};
use flow_programmer::history::{History, Revision, Rollback, Stage};
use flow_programmer::{Builder, Programmer, Remote, Report};
use serde_json::json;

use super::Outcome;
use super::history::describe;
use crate::cli;
use crate::control::{self, Reply, Request, SocketDir};
use crate::output::{self, JsonReport};
use crate::runtime::{beside, block_on};

/// It is longer than the guard's own timeout, so that its error reaches us.
const GUARD_TIMEOUT: Duration = Duration::from_secs(12);

pub fn rollback(args: &cli::Rollback, json: bool) -> Result<Outcome> {
    let bridge = &args.switch.bridge;
    let history = History::read(&args.state_dir, bridge)?;
    let revision = history.find(args.to)?;
    let (mut rollback, tls) = (history.rollback(revision)?, args.switch.tls()?);
    if args.add_only {
        rollback = rollback.only_adding()?;
    }
    let builder = (args.switch.builder(tls.as_ref()))
        .give_up_after(args.wait.timeout)
        .report_limit(usize::MAX);
    let mut guards = Guards {
        folder: SocketDir::of(bridge)?,
        is_passive: Remote::for_bridge(bridge)?.is_passive(),
        own: None,
        warnings: Vec::new(),
    };
    let report = block_on(async {
        let allowed = check_allowed(args, revision, &guards.folder).await;
        if args.dry_run {
            (guards.warnings).extend(allowed.err().map(|it| format!("it would be refused: {it}")));
            return send(rollback, builder.observe(true)).await;
        }
        allowed?;
        guards.send_past(rollback, builder).await
    })?;
    let warnings = guards.warnings;
    output::warn(&warnings);
    let falls_short = report.held() > 0 || !warnings.is_empty();
    if json {
        let mut object = json!(JsonReport::new(bridge, &report, warnings));
        object["revision"] = revision.number().into();
        output::print_json(&object)?;
    } else {
        output::print(|out| output::write_diff(out, &report, ""))?;
        output::note(&match args.dry_run {
            true => format!("that is what going back to {} would do", describe(revision)),
            false if args.add_only => format!("added what was missing of {}", describe(revision)),
            false if report.held() > 0 => format!(
                "went back to {} in part; once the cause of what is held is gone, roll back again",
                describe(revision)
            ),
            false => format!("went back to {}", describe(revision)),
        });
    }
    Ok(Outcome::of(
        falls_short || args.dry_run && report.has_changes(),
    ))
}

async fn check_allowed(
    args: &cli::Rollback,
    revision: Revision<'_>,
    folder: &SocketDir,
) -> Result<()> {
    let (number, dir) = (revision.number(), args.state_dir.display());
    if let Some(role) = control::running_writer(folder).await? {
        let bridge = &args.switch.bridge;
        bail!(
            "`flow-sync {role}` keeps this bridge as its files say, and would undo a rollback; \
             get the old flows with `flow-sync dump {bridge} --state-dir {dir} --at {number}`, \
             put them in its files, and use `flow-sync reload {bridge}`"
        );
    }
    if !revision.is_of_this_boot() && !args.force {
        bail!(
            "revision {number} is from before the last reboot, since when its VLANs and ports may \
             have gone to other tenants, so it could leak traffic; check it with --dry-run, and \
             pass --force if it is safe"
        );
    }
    Ok(())
}

async fn send(rollback: Rollback, builder: Builder) -> Result<Report> {
    let (bridge, driver) = rollback.configure(builder).build()?;
    beside(driver, async { Ok(rollback.run(&bridge).await?) }).await
}

/// Those who have to hear of the rollback. One that cannot be told does not prevent it.
struct Guards {
    folder: SocketDir,
    /// Whether the switch calls us, so that there can be no second connection.
    is_passive: bool,
    /// The one that we run in place of a daemon.
    own: Option<Programmer>,
    warnings: Vec<String>,
}

impl Guards {
    async fn send_past(&mut self, rollback: Rollback, builder: Builder) -> Result<Report> {
        let (for_guard, mut task) = (rollback.configure_guard(builder.clone()), None);
        let success = rollback.success();
        let any_daemon = self.tell(Stage::Begin).await?;
        match for_guard
            .filter(|_| !any_daemon && !self.is_passive)
            .map(Builder::build)
        {
            Some(Ok((guard, driver))) => {
                (self.own, task) = (Some(guard), Some(tokio::spawn(driver.run())));
                self.tell(Stage::Begin).await?;
            }
            Some(Err(error)) => self.warn(&error.into()),
            None => {}
        }
        let report = send(rollback, builder).await;
        let stage = if report.is_ok() { success } else { Stage::End };
        if let Err(error) = self.tell(stage).await {
            self.warn(&error);
        }
        // A driver writes its last snapshot as it is dropped.
        if let Some(task) = task {
            task.abort();
            let _ = task.await;
        }
        report
    }

    /// Returns whether there is any guard.
    async fn tell(&mut self, stage: Stage) -> Result<bool> {
        let answers: Vec<Result<Reply<()>>> = match &self.own {
            Some(guard) => vec![stage.tell(guard).await.map(Ok).map_err(Into::into)],
            None => {
                control::ask_each(&self.folder, Request::Rollback(stage), GUARD_TIMEOUT).await?
            }
        };
        let any = !answers.is_empty();
        for error in answers
            .into_iter()
            .filter_map(|it| it.and_then(|it| Ok(it?)).err())
        {
            self.warn(&error);
        }
        Ok(any)
    }

    fn warn(&mut self, error: &anyhow::Error) {
        let warning = format!(
            "the guard's snapshot may lack the rollback, and a restart could then undo it: {error:#}"
        );
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
