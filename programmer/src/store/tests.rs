use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::time::Duration;

use ofproto::{Flow, PortNo};

use super::database::Database;
use super::*;
use crate::model::Resource;
use crate::vswitch::PortMap;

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
    let mut items: Vec<(Item, bool)> = Vec::new();
    items.extend(
        mappings
            .into_iter()
            .map(|it| (Item::Resource(Resource::TlvMapping(it).into()), false)),
    );
    items.extend(
        meters
            .into_iter()
            .map(|it| (Item::Resource(Resource::Meter(it).into()), false)),
    );
    items.extend(
        groups
            .into_iter()
            .map(|it| (Item::Resource(Resource::Group(it).into()), true)),
    );
    for (mut flow, lost) in flows.into_iter().zip([false, true]) {
        let _ = flow.link(|name| ports.resolve(name));
        flow.name_ports(|number| Some(ports.label(number)));
        items.push((Item::Flow(flow), lost));
    }
    let record = |(item, lost): (Item, bool)| Record {
        unconfirmed: (matches!(item, Item::Flow(_)) && !lost).then(|| clock.instant(60_000)),
        item,
        lost,
        partial: false,
    };
    snapshot_of(
        (1..).zip(items.into_iter().map(record)),
        clock.instant(90_000),
    )
}

fn snapshot_of(records: impl IntoIterator<Item = (RecordId, Record)>, at: Instant) -> Snapshot {
    let bridge = BridgeId {
        name: "br0".to_owned(),
        datapath_id: 1,
        ..BridgeId::default()
    };
    let none = BTreeMap::new();
    Snapshot::new(
        bridge,
        at,
        records.into_iter().collect(),
        none.clone(),
        &none,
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
    assert_eq!(
        format::encode(sample(&clock), &clock).unwrap().to_vec(),
        FORMAT_1
    );
    let snapshot = format::decode(FORMAT_1, &clock).unwrap().snapshot;
    assert_eq!(rules(&snapshot.to_string()), rules(TEXT));
    assert_eq!(snapshot.verified, clock.instant(90_000));
    let states: Vec<_> = snapshot
        .records
        .values()
        .filter(|saved| matches!(saved.item, Item::Flow(_)))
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
    files.write_spare(&FORMAT_1.to_vec()).unwrap();
    assert!(
        load::for_guard(&files, &clock_at("boot"))
            .snapshot()
            .is_some()
    );
    assert!(matches!(
        load::for_guard(&files, &clock_at("next boot")),
        Stored::Unusable
    ));
}

#[test]
fn only_a_seen_file_of_the_same_snapshot_makes_it_younger() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), clock_at("boot"));
    let files = Files::new(dir.path(), "br0");
    files.write_spare(&FORMAT_1.to_vec()).unwrap();
    let checksum = format::decode(FORMAT_1, &clock).unwrap().checksum;
    for (checksum, seen, expected) in [
        (checksum, 95_000, 95_000),
        ([0; 32], 95_000, 90_000),
        (checksum, 999_000, 90_000),
    ] {
        files.write_seen(&[checksum], seen).unwrap();
        assert_eq!(
            load::for_guard(&files, &clock).snapshot().unwrap().verified,
            clock.instant(expected)
        );
    }
}

#[test]
fn a_write_to_a_store_that_has_just_gone_is_no_success() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("br0.store");
    let database = Database::open_for_writing(&path).unwrap();
    database.append(&FORMAT_1.to_vec(), true).unwrap();
    assert_eq!(database.stamp(&path).ok(), files::Stamp::at(&path));
    fs::remove_file(&path).unwrap();
    assert!(database.stamp(&path).is_err());
    fs::write(&path, FORMAT_2).unwrap();
    assert!(database.stamp(&path).is_err());
}

/// Written by the release that brought format 2: the sample, then a loss and a new flow.
const FORMAT_2: &[u8] = include_bytes!("format-2.store");

#[test]
fn format_2_opens_whole() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("any name");
    fs::write(&path, FORMAT_2).unwrap();
    let snapshot = load::at_path(&path, &clock_at("boot")).unwrap().snapshot;
    let expected = TEXT
        .replace("meter=1,pktps,band=type=drop,rate=10\n", "")
        .replace("table=3,", "priority=1,reg0=0x9 actions=drop\ntable=3,");
    assert_eq!(rules(&snapshot.to_string()), rules(&expected));
    let lost: Vec<_> = snapshot
        .records
        .iter()
        .map(|(id, it)| (*id, it.lost))
        .collect();
    assert_eq!(
        lost,
        [(1, true), (3, true), (4, true), (5, true), (9, false)]
    );
    assert_eq!(snapshot.ports["vm1"].former_numbers, [(4, 2)]);
    assert_eq!(snapshot.damage, None);
}

/// Written by the release that brought format 3.
const FORMAT_3: &[u8] = include_bytes!("format-3.snapshot");

const EXTENDED_TEXT: &str = "\
group_id=1,type=select,selection_method=hash,fields(ip_src),bucket=bucket_id:7,output:vm1
importance=3, priority=9,in_port=vm1 actions=group:1
priority=1 actions=drop
";

fn extended_sample(text: &str, clock: &Clock) -> Snapshot {
    let (flows, groups, ..) = rules(text);
    let groups = groups
        .into_iter()
        .map(|it| Item::Resource(Resource::Group(it).into()));
    let record = |item: Item| Record {
        item,
        lost: true,
        partial: false,
        unconfirmed: None,
    };
    let records = groups.chain(flows.into_iter().map(Item::Flow)).map(record);
    snapshot_of((1..).zip(records), clock.instant(90_000)).with_settings(&KeptSettings {
        live: [
            Setting::Fragments(1),
            Setting::TableName(3, "Policy".into()),
        ]
        .into(),
        lost: [Setting::Port("vm1".into(), 0x10)].into(),
    })
}

#[test]
fn format_3_is_what_is_written_and_opens_whole() {
    let clock = clock_at("boot");
    let written = format::encode(extended_sample(EXTENDED_TEXT, &clock), &clock).unwrap();
    assert_eq!(written.to_vec(), FORMAT_3);
    let text = format::decode(FORMAT_3, &clock)
        .unwrap()
        .snapshot
        .to_string();
    assert_eq!(rules(&text), rules(EXTENDED_TEXT));
    assert!(
        text.starts_with("# set-frags drop\n# mod-table 3 name:Policy\n# mod-port vm1 no-flood\n"),
        "{text}"
    );
}

#[test]
fn a_group_with_more_ports_than_a_plain_record_counts_is_kept_whole() {
    let clock = clock_at("boot");
    let bucket = format!(",bucket={}", vec!["output:vm1"; 100].join(","));
    let text = format!("group_id=1,type=all{}", bucket.repeat(700));
    let written = format::encode(extended_sample(&text, &clock), &clock).unwrap();
    let snapshot = format::decode(&written.to_vec(), &clock).unwrap().snapshot;
    assert_eq!(snapshot.records[&1].item.port_labels().len(), 70_000);
}

fn flows(ids: RangeInclusive<RecordId>) -> impl Iterator<Item = (RecordId, Record)> {
    ids.map(|id| {
        let flow: Flow = format!("priority=1,reg0={id},actions=drop")
            .parse()
            .unwrap();
        let (item, lost, unconfirmed) = (Item::Flow(flow), false, None);
        (
            id,
            Record {
                item,
                lost,
                partial: false,
                unconfirmed,
            },
        )
    })
}

/// Saves one flow, and then a revision with one more flow until there are `count`.
fn save_growing(files: &Files, count: RecordId) -> DiskWriter {
    let mut writer = DiskWriter::new(files.clone());
    let start = Instant::now() - Duration::from_secs(1);
    writer.write(Checkpoint::Whole(Box::new(
        snapshot_of(flows(1..=1), start).into(),
    )));
    for id in 2..=count {
        let at = start + Duration::from_millis(5 * id);
        writer.write(added(id, at));
    }
    writer
}

fn added(id: RecordId, at: Instant) -> Checkpoint {
    Checkpoint::Changes(Box::new(Delta {
        lost_at: None,
        deleted: Vec::new(),
        written: snapshot_of(flows(id..=id), at),
    }))
}

#[test]
fn damage_anywhere_in_the_store_gives_the_latest_revision_or_says_that_it_is_an_earlier_one() {
    let dir = tempfile::tempdir().unwrap();
    let files = Files::new(dir.path(), "br0");
    drop(save_growing(&files, 20));
    let good = fs::read(files.store()).unwrap();
    let mut counts = std::collections::BTreeSet::new();
    for at in (0..100).chain((100..good.len()).step_by(23)) {
        let mut altered = good.clone();
        altered[at] ^= 0x11;
        for bad in [&altered, &good[..at]] {
            fs::write(files.store(), bad).unwrap();
            let snapshot = Snapshot::read(files.store()).unwrap();
            let count = snapshot.records.len() as RecordId;
            assert!(snapshot.records.keys().copied().eq(1..=count), "at {at}");
            assert!(count == 20 || snapshot.damage().is_some(), "at {at}");
            counts.insert(count);
        }
    }
    assert!(counts.into_iter().eq(1..=20));
}

#[test]
fn a_damaged_store_is_set_aside_and_started_again() {
    let dir = tempfile::tempdir().unwrap();
    let files = Files::new(dir.path(), "br0");
    let mut writer = save_growing(&files, 3);
    fs::write(files.store(), "damaged").unwrap();
    writer.notice_tampering();
    writer.write(added(4, Instant::now()));
    writer.write(Checkpoint::Copy(Box::new(
        snapshot_of(flows(1..=4), Instant::now()).into(),
    )));
    writer.write(added(5, Instant::now()));
    let snapshot = Snapshot::read(files.store()).unwrap();
    assert_eq!((snapshot.records.len(), snapshot.damage()), (5, None));
    let aside = fs::read(dir.path().join("br0.store.unusable")).unwrap();
    assert_eq!(aside, b"damaged");
}

#[test]
fn old_revisions_go_first_and_two_whole_snapshots_always_stay() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Clock::read());
    let path = dir.path().join("history");
    let database = Database::open_for_writing(&path).unwrap();
    for count in 201..=210 {
        let whole = format::encode(snapshot_of(flows(1..=count), clock.now), &clock).unwrap();
        database.append(&whole, true).unwrap();
    }
    let first = || -> u32 {
        let witness = rusqlite::Connection::open(&path).unwrap();
        (witness.query_row("SELECT min(number) FROM revisions", (), |row| row.get(0))).unwrap()
    };
    assert_eq!(first(), 1);
    database
        .prune(fs::metadata(&path).unwrap().len() / 2)
        .unwrap();
    assert!((6..=8).contains(&first()), "{}", first());
    database.prune(0).unwrap();
    assert_eq!(first(), 9);
    assert_eq!(Snapshot::read(&path).unwrap().records.len(), 210);
}

#[test]
fn what_an_earlier_release_saved_after_the_store_is_preferred_to_it() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Clock::read());
    let files = Files::new(dir.path(), "br0");
    drop(save_growing(&files, 3));
    let later = format::encode(snapshot_of(flows(1..=7), clock.now), &clock).unwrap();
    files.write_spare(&later).unwrap();
    (files.write_seen(&[later.checksum], clock.millis(clock.now))).unwrap();
    let snapshot = Snapshot::read(files.store()).unwrap();
    assert_eq!((snapshot.records.len(), snapshot.damage()), (7, None));
}
