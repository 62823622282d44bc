use std::time::Duration;

use ofproto::{Flow, PortNo};

use super::*;
use crate::guard::BridgeId;
use crate::guard::format::Clock;
use crate::guard::snapshot::SavedFlow;
use crate::ports::PortMap;
use crate::resource::Resource;

/// Written by the first release. It has to open, whole, in every later one.
const FORMAT_1: &[u8] = include_bytes!("format-1.snapshot");

const TEXT: &str = "\
{class=0x102,type=0x80,len=4}->tun_metadata0
meter=1,pktps,band=type=drop,rate=10
group_id=1,type=all,bucket=output:vm1
cookie=0x5, priority=9,in_port=vm1 actions=resubmit:vm2,output:7,LOCAL # unconfirmed
table=3, send_flow_rem priority=1,in_port=gone actions=output:vm2
";

fn clock_at(boot_id: &str) -> Clock {
    Clock {
        boot_id: boot_id.to_owned(),
        now: Instant::now(),
        since_boot: Duration::from_secs(100),
    }
}

fn sample(clock: &Clock) -> Snapshot {
    let ports = PortMap::from_openflow([
        ("vm1".into(), PortNo::new(1)),
        ("vm2".into(), PortNo::new(2)),
    ]);
    let (flows, groups, meters, mappings) = TEXT.parse::<ofproto::Ruleset>().unwrap().into_parts();
    let saved = |(mut flow, lost): (Flow, bool)| {
        let _ = flow.link(|name| ports.resolve(name));
        flow.name_ports(|number| Some(ports.identity(number)));
        SavedFlow {
            flow,
            lost,
            unconfirmed: (!lost).then(|| clock.instant(60_000)),
        }
    };
    let resources = mappings
        .into_iter()
        .map(Resource::TlvMapping)
        .chain(meters.into_iter().map(Resource::Meter));
    let resources = resources.map(|resource| (resource, false)).chain(
        groups
            .into_iter()
            .map(|group| (Resource::Group(group), true)),
    );
    let bridge = BridgeId {
        name: "br0".to_owned(),
        row: None,
        datapath_id: 1,
    };
    Snapshot::new(
        bridge,
        clock.instant(90_000),
        flows.into_iter().zip([false, true]).map(saved).collect(),
        resources.collect(),
        &ports,
    )
}

fn rules(
    text: &str,
) -> (
    Vec<Flow>,
    Vec<ofproto::Group>,
    Vec<ofproto::Meter>,
    Vec<ofproto::TlvMapping>,
) {
    text.parse::<ofproto::Ruleset>().unwrap().into_parts()
}

#[test]
fn format_1_is_what_is_written_and_opens_whole() {
    let clock = clock_at("boot");
    assert_eq!(format::encode(sample(&clock), &clock).unwrap().0, FORMAT_1);
    let snapshot = format::decode(FORMAT_1, &clock).unwrap().snapshot;
    assert_eq!(rules(&snapshot.to_string()), rules(TEXT));
    assert_eq!(snapshot.verified, clock.instant(90_000));
    let states: Vec<_> = snapshot
        .flows
        .iter()
        .map(|saved| (saved.lost, saved.unconfirmed))
        .collect();
    assert_eq!(states, [(false, Some(clock.instant(60_000))), (true, None)]);
}

#[test]
fn a_snapshot_that_is_cut_off_or_altered_anywhere_is_refused() {
    let clock = clock_at("boot");
    for at in 0..FORMAT_1.len() {
        assert!(
            format::decode(&FORMAT_1[..at], &clock).is_err(),
            "cut at {at}"
        );
        let mut altered = FORMAT_1.to_vec();
        altered[at] ^= 1;
        assert!(format::decode(&altered, &clock).is_err(), "altered at {at}");
    }
}

#[test]
fn a_snapshot_from_another_boot_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let files = Files::new(dir.path(), "br0");
    files.write_snapshot(FORMAT_1).unwrap();
    assert!(files.load(&clock_at("boot")).snapshot().is_some());
    assert!(matches!(
        files.load(&clock_at("next boot")),
        Inheritance::Unusable
    ));
}

#[test]
fn only_a_seen_file_of_the_same_snapshot_makes_it_younger() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), clock_at("boot"));
    let files = Files::new(dir.path(), "br0");
    files.write_snapshot(FORMAT_1).unwrap();
    let checksum = format::decode(FORMAT_1, &clock).unwrap().checksum;
    for (checksum, seen, expected) in [
        (checksum, 95_000, 95_000),
        ([0; 32], 95_000, 90_000),
        (checksum, 999_000, 90_000),
    ] {
        files.write_seen(&checksum, seen).unwrap();
        assert_eq!(
            files.load(&clock).snapshot().unwrap().verified,
            clock.instant(expected)
        );
    }
}
