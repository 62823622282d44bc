//! What a bridge holds, read over OpenFlow with the library's safe requests.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use flow_programmer::{Event, FlowCounters, Programmer, default_run_dir};
use ofproto::action::Action;
use ofproto::message::{FlowFilter, Message, ReplyBody, RequestBody};
use ofproto::{FlowView, Group, Learners, PortNo};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::silence::{Cause, Silence};
use crate::runtime;

const GROUPS_AT_ONCE: usize = 256;
const RETRY: Duration = Duration::from_millis(250);

pub(super) struct Contents {
    flows: Vec<FlowCounters>,
    /// The places in `flows` of those with a `learn` action.
    learners: Learners<usize>,
    pub(super) groups: Vec<Group>,
    /// The numbers that ports had, before the flows were read or after.
    pub(super) ports: BTreeSet<PortNo>,
    /// How many groups, meters and TLV mappings there are.
    pub(super) resources: usize,
    pub(super) unread_groups: usize,
    /// How many flows the switch counts, and leaves out of a dump.
    pub(super) oversized_flows: usize,
}

impl Contents {
    /// A busy switch drops a connection that it has been slow to greet, so this tries again.
    pub(super) async fn read(name: &str, timeout: Duration) -> Result<Self, Silence> {
        let (start, mut first_error) = (Instant::now(), None);
        loop {
            let error = match Self::attempt(name, timeout.saturating_sub(start.elapsed())).await {
                Ok(contents) => return Ok(contents),
                Err(error) => first_error.get_or_insert(error),
            };
            let silence = Silence::of(&socket(name), error).await;
            if silence.cause != Cause::Unknown || start.elapsed() + RETRY >= timeout {
                return Err(silence);
            }
            sleep(RETRY).await;
        }
    }

    async fn attempt(name: &str, timeout: Duration) -> Result<Self> {
        let builder = Programmer::builder(address(name)).no_database(true);
        let builder = builder.observe(true).monitor(false).give_up_after(timeout);
        let (bridge, driver) = builder.build()?;
        let mut events = bridge.events();
        let reading = async {
            while !matches!(events.next().await, Some(Event::Connected) | None) {}
            Self::ask(&bridge).await
        };
        runtime::beside(driver, reading).await
    }

    async fn ask(bridge: &Programmer) -> Result<Self> {
        let mut ports = bridge.ports().await?;
        let (mut flows, mut oversized_flows) = read_flows(bridge).await?;
        // Flows that went and came back during the dump look the same, but not twice.
        if oversized_flows > 0 {
            let first = oversized_flows;
            (flows, oversized_flows) = read_flows(bridge).await?;
            oversized_flows = oversized_flows.min(first);
        }
        let ids = Vec::from_iter(bridge.group_stats().await?.iter().map(|it| it.id()));
        let (groups, unread_groups) = match groups_by_id(bridge, &ids).await {
            Some(groups) => (groups, 0),
            None => groups_by_dump(bridge).await?,
        };
        ports.extend(bridge.ports().await?);
        let meters = bridge.meter_stats().await?.len();
        let mut learners = Learners::default();
        for (at, it) in flows.iter().enumerate() {
            learners.add(it.flow().view(), || at);
        }
        Ok(Self {
            flows,
            learners,
            groups,
            ports: ports.iter().map(|it| it.0.number()).collect(),
            resources: ids.len() + meters + count_tlv_mappings(bridge).await?,
            unread_groups,
            oversized_flows,
        })
    }

    pub(super) fn flows(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.flows.iter().map(|it| it.flow().view())
    }

    pub(super) fn is_learned(&self, flow: FlowView<'_>) -> bool {
        let is_maker = |it: &FlowCounters| it.flow().view().could_have_learned(flow);
        (self.learners).any(flow, |&at| self.flows.get(at).is_some_and(is_maker))
    }
}

/// Whether it does just what the flow does that a standalone bridge gives itself.
pub(super) fn is_default_normal(flow: FlowView<'_>) -> bool {
    let is_normal = |it| matches!(it, Action::Output(it) if it.port() == PortNo::NORMAL.into());
    let mut actions = flow.instructions().applied().iter();
    flow.table() == 0
        && flow.matching().is_empty()
        && flow.instructions().iter().count() == 1
        && actions.next().is_some_and(is_normal)
        && actions.next().is_none()
}

pub(super) fn has_timeout(flow: FlowView<'_>) -> bool {
    flow.idle_timeout() != 0 || flow.hard_timeout() != 0
}

pub(super) fn socket(bridge: &str) -> PathBuf {
    default_run_dir().join(format!("{bridge}.mgmt"))
}

/// The bridge's name, unless that would be taken for a flag or a connection string.
pub(super) fn address(bridge: &str) -> String {
    match bridge.starts_with('-') || bridge.contains(':') {
        true => format!("unix:{}", socket(bridge).display()),
        false => bridge.to_owned(),
    }
}

/// Also returns how many more flows the switch counts, both before the dump and after it.
async fn read_flows(bridge: &Programmer) -> Result<(Vec<FlowCounters>, usize)> {
    let before = count_flows(bridge).await?;
    let flows = bridge.flow_counters(FlowFilter::default()).await?;
    let left_out = match count_flows(bridge).await? == before {
        true => before.saturating_sub(flows.len()),
        false => 0,
    };
    Ok((flows, left_out))
}

async fn count_flows(bridge: &Programmer) -> Result<usize> {
    let request = RequestBody::Aggregate(FlowFilter::default());
    let replies = bridge.request(request).await?;
    let counts = replies.bodies().map(|body| match body {
        ReplyBody::Aggregate(totals) => totals.flows() as usize,
        _ => 0,
    });
    Ok(counts.sum())
}

async fn count_tlv_mappings(bridge: &Programmer) -> Result<usize> {
    let replies = bridge.request(Message::TlvTableRequest).await?;
    let counts = replies.messages().map(|message| match message {
        Message::TlvTableReply(table) => table.mappings().iter().count(),
        _ => 0,
    });
    Ok(counts.sum())
}

/// Gives nothing unless all of them came. Only OpenFlow 1.5 can ask for one group.
async fn groups_by_id(bridge: &Programmer, ids: &[u32]) -> Option<Vec<Group>> {
    let mut groups = Vec::new();
    for batch in ids.chunks(GROUPS_AT_ONCE) {
        let mut asking = JoinSet::new();
        for &id in batch {
            let bridge = bridge.clone();
            asking.spawn(async move { bridge.request(RequestBody::Group(id)).await });
        }
        for replies in asking.join_all().await {
            for body in replies.ok()?.bodies() {
                if let ReplyBody::Groups(found) = body {
                    groups.extend(found.iter().map(|it| it.to_group()));
                }
            }
        }
    }
    groups.sort_by_key(Group::id);
    (groups.len() == ids.len()).then_some(groups)
}

/// A dump is slower, as it reads the flows again, but it knows what is safe in each version. This
/// also returns how many groups it could not read, which it has as comments.
async fn groups_by_dump(bridge: &Programmer) -> Result<(Vec<Group>, usize)> {
    let (dump, ports) = (bridge.dump().await?, bridge.ports().await?);
    let named = ports
        .iter()
        .filter_map(|(it, _)| Some((it.name()?, it.number())));
    let numbers: HashMap<&str, PortNo> = named.collect();
    let (mut groups, mut unread) = (Vec::new(), 0);
    for line in dump.lines() {
        if line.starts_with("# group_id=") {
            unread += 1;
        } else if line.starts_with("group_id=") {
            match line.parse::<Group>() {
                Ok(mut group) => {
                    let _ = group.link(|name| numbers.get(name).copied());
                    groups.push(group);
                }
                Err(_) => unread += 1,
            }
        }
    }
    Ok((groups, unread))
}

/// Whether only OpenFlow 1.0 can write it, so that it would not come back the same from a dump.
pub(super) fn needs_1_0(flow: FlowView<'_>) -> bool {
    flow.stand_in().is_some()
}
