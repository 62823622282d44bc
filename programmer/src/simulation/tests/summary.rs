//! The switch's messages in a form that the model's can be compared with.

use bytes::Bytes;
use ofproto::message::{Message, ReplyBody};

use crate::simulation::rules::{BRIDGE, HIDDEN_TABLE};
use crate::simulation::wire::frame;

/// Where the flows go whose updates fill the socket, and so pause the monitor.
pub(super) const BALLAST_TABLE: u8 = 200;

/// What the messages say, leaving out the order of a list's entries and how it is cut into parts.
pub(super) fn summary(messages: &[Bytes]) -> Vec<Vec<String>> {
    let (mut groups, mut listing) = (Vec::<Vec<String>>::new(), false);
    for frame in messages.iter().map(|message| frame(message)) {
        let heading = format!("{} {}", frame.xid(), frame.name());
        let line = match frame.decode().unwrap() {
            Message::MultipartReply(reply) => {
                let entries = entries(reply.body());
                if frame.xid() == 0 && entries.is_empty() {
                    continue;
                }
                if !std::mem::replace(&mut listing, true)
                    || groups.last().is_some_and(|last| last[0] != heading)
                {
                    groups.push(vec![heading]);
                }
                let group = groups.last_mut().unwrap();
                group.extend(entries);
                group[1..].sort();
                continue;
            }
            // These depend on the clock, and on how a port got to its new number.
            Message::PortStatus(_) | Message::EchoRequest(_) => continue,
            // The model tells only which group or meter has changed, and not of a needless delete.
            Message::RequestForward(_) => continue,
            Message::Hello(_) => "hello".to_owned(),
            Message::Error(error) => format!("{heading} {}", error.code()),
            Message::BundleControl(bundle) => {
                format!("{heading} {} {:?}", bundle.id(), bundle.step())
            }
            Message::TlvTableReply(table) => {
                let mappings = table.mappings().iter().map(|it| format!(" {it}"));
                heading + &mappings.collect::<String>()
            }
            _ => heading,
        };
        listing = false;
        groups.push(vec![line]);
    }
    groups
}

fn entries(body: ReplyBody<'_>) -> Vec<String> {
    match body {
        ReplyBody::Flows(flows) => (flows.iter().map(|it| it.flow()))
            .filter(|flow| flow.table() != HIDDEN_TABLE)
            .map(|flow| flow.to_string())
            .collect(),
        ReplyBody::Groups(groups) => groups.iter().map(|it| it.to_group().to_string()).collect(),
        ReplyBody::Meters(meters) => meters.iter().map(|it| it.to_meter().to_string()).collect(),
        ReplyBody::Ports(ports) => (ports.iter().filter(|port| port.name() != BRIDGE))
            .map(|port| format!("{} {}", port.number(), port.name()))
            .collect(),
        ReplyBody::Monitor(updates) => (updates.iter())
            .filter(|update| {
                update
                    .flow()
                    .is_none_or(|flow| flow.table() != BALLAST_TABLE)
            })
            .map(|update| update.to_string())
            .collect(),
        ReplyBody::TableStats(tables) => {
            vec![format!(
                "{} flows",
                tables.iter().map(|it| it.flows()).sum::<u32>()
            )]
        }
        ReplyBody::GroupStats(groups) => groups.iter().map(|it| it.id().to_string()).collect(),
        ReplyBody::MeterStats(meters) => meters.iter().map(|it| it.id().to_string()).collect(),
        ReplyBody::Aggregate(totals) => vec![totals.flows().to_string()],
        ReplyBody::TableFeatures(tables) => (tables
            .iter()
            .map(|it| it.name().to_string_lossy().into_owned()))
        .filter(|name| !name.is_empty())
        .collect(),
        other => panic!("nothing asks for {other:?}"),
    }
}
