//! `undefined`: a group, a meter or a TLV mapping that the files use and do not define.

use std::collections::BTreeSet;

use ofproto::field::{Field, TUN_METADATA0, TUN_METADATA63};

use super::actions;
use super::kind::Kind;
use super::pipeline::{Pipeline, Place};
use super::report::Report;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Resource {
    Group(u32),
    Meter(u32),
    /// The mapping of this `tun_metadata` field.
    Mapping(u16),
}

pub fn find(pipeline: &Pipeline, report: &mut Report<'_>) {
    for rule in &pipeline.rules {
        let flow = rule.flow.view();
        let matched = flow.matching().iter().filter_map(|it| it.field());
        let fields = matched.chain(actions::of_flow(flow).flat_map(|it| actions::fields(&it)));
        let used = resources(flow.groups(), flow.meters(), fields);
        add_findings(pipeline, rule.place, "flow", used, report);
    }
    for (place, group) in pipeline.groups.values() {
        let fields = actions::of_group(group).flat_map(|it| actions::fields(&it));
        let used = resources(group.groups(), group.meters(), fields);
        add_findings(pipeline, *place, "group", used, report);
    }
}

fn resources(
    groups: impl Iterator<Item = u32>,
    meters: impl Iterator<Item = u32>,
    fields: impl Iterator<Item = Field>,
) -> BTreeSet<Resource> {
    let options = fields.filter(|field| (*TUN_METADATA0..=*TUN_METADATA63).contains(field));
    let numbers = options.filter_map(|it| it.name().strip_prefix("tun_metadata")?.parse().ok());
    (groups.map(Resource::Group))
        .chain(meters.map(Resource::Meter))
        .chain(numbers.map(Resource::Mapping))
        .collect()
}

fn add_findings(
    pipeline: &Pipeline,
    place: Place,
    user: &str,
    used: BTreeSet<Resource>,
    report: &mut Report<'_>,
) {
    for resource in used {
        let (what, line, verb) = match resource {
            Resource::Group(id) if !pipeline.groups.contains_key(&id) => (
                format!("group {id}"),
                format!("group_id={id},type=all,bucket=ACTIONS"),
                "dump-groups",
            ),
            Resource::Meter(id) if !pipeline.meter_ids.contains(&id) => (
                format!("meter {id}"),
                format!("meter={id},kbps,band=type=drop,rate=RATE"),
                "dump-meters",
            ),
            Resource::Mapping(number) if !pipeline.tlv_lengths.contains_key(&number) => (
                format!("the TLV mapping of tun_metadata{number}"),
                format!("{{class=CLASS,type=TYPE,len=BYTES}}->tun_metadata{number}"),
                "dump-tlv-map",
            ),
            _ => continue,
        };
        let message = format!("this {user} needs {what}, which the files do not define");
        let fix = format!("add a line such as `{line}`, or the output of `ovs-ofctl {verb}`");
        report.add(place, Kind::Undefined, message, fix);
    }
}
