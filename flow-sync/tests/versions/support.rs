//! Writing and reading `br0` in a chosen version.

use std::collections::BTreeSet;
use std::fmt::Debug;

use ovs_sandbox::wait_until;
use testkit::command::Lab;

pub const V10: &str = "OpenFlow10";
pub const V13: &str = "OpenFlow13";
pub const V14: &str = "OpenFlow14";
pub const V15: &str = "OpenFlow15";

#[track_caller]
pub fn ofctl(lab: &Lab, version: &str, args: &str) {
    lab.lines_in(version, args);
}

/// Runs a verb of `ovs-ofctl` on a file of these lines.
#[track_caller]
pub fn load(lab: &Lab, version: &str, verb: &str, lines: &[impl AsRef<str>]) {
    lab.write("ofctl.txt", lines);
    ofctl(
        lab,
        version,
        &format!("{verb} br0 {}", lab.path("ofctl.txt").display()),
    );
}

pub fn groups(lab: &Lab) -> Vec<String> {
    lab.lines_in(V15, "--no-names dump-groups br0")
}

/// Waits until the guard has read all that was written, which a status makes it do.
#[track_caller]
pub fn wait_until_healthy(lab: &Lab) {
    wait_for_good_status(lab, "br0");
}

#[track_caller]
pub fn wait_for_good_status(lab: &Lab, bridge: &str) {
    let mut last = None;
    let result = wait_until("a good status", || {
        last.insert(lab.flow_sync(&format!("status {bridge}")))
            .code()
            == Some(0)
    });
    assert!(result.is_ok(), "{last:#?}");
}

#[track_caller]
pub fn wait_for<T: Ord + Debug>(expected: &[T], look: impl Fn() -> Vec<T>) {
    let result = wait_until("the restore", || look() == expected);
    let found = look();
    let [expected, found] = [expected, &found].map(BTreeSet::from_iter);
    let lost: Vec<_> = expected.difference(&found).take(20).collect();
    let gained: Vec<_> = found.difference(&expected).take(20).collect();
    assert!(result.is_ok(), "lost {lost:#?}, gained {gained:#?}");
}

/// Checks that what `look` shows comes back after a crash, and after one while the guard is down.
#[track_caller]
pub fn assert_restored(
    lab: &Lab,
    args: &str,
    write: impl FnOnce(),
    look: impl Fn() -> Vec<String>,
) {
    let guard = lab.guard(args);
    write();
    let before = look();
    assert!(!before.is_empty());
    wait_until_healthy(lab);
    lab.crash();
    wait_for(&before, &look);
    wait_until_healthy(lab);

    testkit::command::guard::stop(guard);
    lab.crash();
    let _guard = lab.guard(args);
    wait_for(&before, &look);
    wait_until_healthy(lab);
    assert_eq!(look(), before);
}

/// A load balancer's buckets, which take about 70 bytes each.
pub fn buckets(ids: std::ops::Range<u32>) -> String {
    let bucket = |n: u32| {
        let address = std::net::Ipv4Addr::from(0x0a00_0000 + n);
        format!("bucket=bucket_id:{n},actions=ct(commit,table=9,nat(dst={address}:80))")
    };
    ids.map(bucket).collect::<Vec<_>>().join(",")
}

/// Grows group 7 past 64 KiB, among others. The order of a dump is a hash's, so there are several.
pub fn add_huge_group(lab: &Lab) {
    let small = |id| format!("group_id={id},type=all,bucket=actions=output:1");
    load(lab, V15, "add-groups", &[1, 2, 3, 4, 5, 6, 8, 9].map(small));
    let first = format!(
        "group_id=7,type=select,selection_method=hash,fields(ip_src),{}",
        buckets(0..500)
    );
    load(lab, V15, "add-groups", &[first]);
    for start in [500, 1000] {
        let more = buckets(start..start + 500);
        ofctl(
            lab,
            V15,
            &format!("insert-buckets br0 group_id=7,command_bucket_id=last,{more}"),
        );
    }
}

/// How many buckets a group has, which is safe to ask whatever its size.
pub fn bucket_count(lab: &Lab, id: u32) -> usize {
    let stats = lab.lines_in(V15, &format!("dump-group-stats br0 group_id={id}"));
    stats.concat().matches(",bucket").count()
}
