//! Works out what has to be read from the switch before anything else is done.

use super::reading::Reading;
use super::restore_wait::RestoreWait;
use super::{Context, Reads};
use crate::model::Resource;
use crate::openflow::{Fault, GroupScope, Monitor, Query};

/// Asks for whatever may be out of date, if anything may.
pub(super) fn start_reading(
    ask_for_ports: bool,
    cx: &mut Context<'_>,
) -> Result<Option<Reading>, Fault> {
    let (sync_due, may_write) = (cx.is_sync_due(), !cx.config.observe && !cx.controls.paused);
    let source = (cx.source.as_mut()).map(|it| it.poll_reads(sync_due, may_write, cx.now));
    let mut wanted: Reads = source.unwrap_or_default();
    // These are cleared before the read and not after, so that a change during it causes another.
    let (stale_flows, stale_resources) = cx.schedule.take_stale();
    let read_backs = cx.schedule.rereads().take_flows(stale_flows || wanted.dump);
    let dump = read_backs.is_none();
    let ages_since = if dump { wanted.ages_since } else { None };
    let follow_ports = ask_for_ports || ages_since.is_some();
    let needs_age = cx.schedule.restore_wait() == RestoreWait::NeedsAge;
    wanted.single_flows.extend(read_backs.into_iter().flatten());
    wanted.settings.tables |= stale_resources && needs_table_names(cx);
    let dumps_anew = dump && cx.controls.dump_requested;
    if cx.schedule.rereads().take_spelling_due(dumps_anew) {
        cx.ledger
            .view()
            .flows()
            .for_each(|flow| wanted.unspelled.add(flow));
    }
    let mut query = Query {
        bridge_age: ages_since.is_some() || needs_age,
        monitor: cx.connection.monitor() == Monitor::Unsubscribed,
        // Each dump also checks the database's port numbers against the switch's.
        ports: cx.schedule.rereads().take_port_changed() || follow_ports || dump,
        listing: stale_resources || wanted.resources,
        settings: wanted.settings,
        single_flows: wanted.single_flows,
        unspelled: wanted.unspelled,
        dump,
        ..Query::default()
    };
    if query == Query::default() && !wanted.count {
        return Ok(None);
    }
    let has_source = cx.source.is_some();
    if has_source
        || cx.config.policy.ownership().covers_any_resource()
        || cx.ledger.desired().extras().has_resources()
    {
        cx.connection.follow_resources()?;
    }
    if follow_ports {
        cx.connection.follow_ports()?;
    }
    // Only the monitor tells of a flush, which takes the groups and meters.
    let is_followed =
        cx.connection.groups().is_current() && cx.connection.monitor() == Monitor::Running;
    query.listing |= has_source && (dump || !is_followed);
    query.resources = query.listing || has_source;
    query.count = has_source;
    // A desired flow cannot have such a match, and is compared with the one that is reported.
    query.true_matches = has_source || dumps_anew && !cx.ledger.desired().has_scopes();
    let scope = if query.listing {
        group_scope(cx)
    } else {
        GroupScope::default()
    };
    Reading::start(query, scope, ages_since, cx).map(Some)
}

/// Whether names are to be bound, or printed.
fn needs_table_names(cx: &mut Context<'_>) -> bool {
    let prints_changes = cx.config.observe && cx.source.is_none();
    let has_use = prints_changes || cx.ledger.desired().table_names().next().is_some();
    cx.controls.dump_requested || has_use && cx.schedule.rereads().may_read_names(cx.now)
}

/// Another program's groups matter only to one who may delete them, or what they use.
fn group_scope(cx: &mut Context<'_>) -> GroupScope {
    let desired = cx.ledger.desired();
    let all = cx.source.is_some()
        || cx.controls.dump_requested
        || cx.config.policy.ownership().covers_any_resource()
        || cx.schedule.rereads().thorough_reads() > 0
        || desired.retired().has_resources()
        || (desired.inherited().resource_keys())
            .any(|it| desired.resources_at(it).next().is_none());
    GroupScope::new(
        all,
        desired
            .resources()
            .filter_map(|(it, _)| Resource::as_group(it)),
    )
}
