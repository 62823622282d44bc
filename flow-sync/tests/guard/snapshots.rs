//! The files in the state folder: what is written, what is refused, and what happens on errors.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;
use std::time::Duration;

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::guard::{GUARD, SNAPSHOT, STORE, guarded, many_flows, stop};
use testkit::command::{BASE, EXTRA, FOREIGN, Lab, Process, base_and};

#[test]
fn the_files_are_private_and_dump_reads_either_by_its_path() {
    let lab = Lab::new();
    for count in 1..=3 {
        lab.add_flows(&many_flows(count, 1));
        stop(lab.guard(""));
    }
    for file in fs::read_dir(lab.path("state")).unwrap() {
        let mode = file.unwrap().metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
    fs::copy(lab.path(STORE), lab.path("copy")).unwrap();
    for name in [STORE, SNAPSHOT, "./copy"] {
        let dump = lab.flow_sync(&format!("dump {name}"));
        assert_eq!(dump.exits(0).stdout.matches("actions=").count(), 3);
        assert_eq!(dump.stderr, "");
    }
}

#[test]
fn a_change_costs_the_store_what_changed() {
    let lab = Lab::new();
    lab.replace_flows(&many_flows(5000, 1));
    let _guard = lab.guard("");
    lab.wait_for_save();
    let size = || lab.path(STORE).metadata().unwrap().len();
    let whole = size();
    for _ in 0..3 {
        lab.settle();
    }
    assert!(size() - whole < whole / 20, "{whole} grew to {}", size());
}

#[test]
fn a_snapshot_of_the_first_release_moves_into_a_store() {
    let (lab, guard) = guarded("");
    stop(guard);
    fs::remove_file(lab.path(STORE)).unwrap();
    lab.write("state/br0.seen", &["0 0"]);
    let dump = lab.flow_sync("dump br0 --state-dir state");
    assert_eq!(dump.exits(0).stdout.matches("actions=").count(), BASE.len());
    assert_eq!(dump.stderr, "");
    lab.crash();
    let guard = lab.guard("");
    lab.wait_for_flows(&BASE);
    stop(guard);
    fs::remove_file(lab.path(SNAPSHOT)).unwrap();
    assert_eq!(lab.saved().matches("actions=").count(), BASE.len());
}

#[test]
fn a_dumped_snapshot_needs_no_switch_and_is_a_file_for_apply() {
    let (lab, guard) = guarded("");
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:1");
    lab.add_flows(&["cookie=0x7,table=1,actions=group:1"]);
    lab.wait_for_save();
    let before = lab.contents();
    stop(guard);
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.ovs.kill(Daemon::Database).unwrap();
    let dump = lab.flow_sync(&format!("dump {SNAPSHOT}"));
    assert_eq!(dump.exits(0).stdout, lab.saved());
    lab.write("saved.flows", &[dump.stdout]);
    lab.ovs.launch(Daemon::Database).unwrap();
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.flow_sync("apply br0 saved.flows").exits(0);
    assert_eq!(lab.contents(), before);
}

#[test]
fn a_wiped_bridge_never_replaces_a_good_snapshot() {
    let (lab, guard) = guarded("");
    lab.ovs.stop(Daemon::Switch).unwrap();
    stop(guard);
    assert_eq!(lab.saved().matches("actions=").count(), BASE.len());
    lab.ovs.launch(Daemon::Switch).unwrap();
    let _guard = lab.guard("");
    lab.wait_for_flows(&BASE);
}

/// Checks that `guard` refuses the snapshot for this reason, and guards the bridge from scratch.
#[track_caller]
fn assert_refused(lab: &Lab, guard: &Process, reason: &str) {
    guard.wait_for_mention("refused");
    guard.wait_for_mention(reason);
    lab.add_flows(&[FOREIGN]);
    lab.wait_for_saved("0xf00");
    lab.assert_flows(&[FOREIGN]);
    lab.assert_survives_a_crash();
}

const MAX_AGE: Duration = Duration::from_secs(4);
const WITH_MAX_AGE: &str = "--max-age 4s";

#[test]
fn an_old_snapshot_is_refused() {
    let (lab, guard) = guarded("");
    stop(guard);
    lab.crash();
    thread::sleep(MAX_AGE);
    assert_refused(&lab, &lab.guard(WITH_MAX_AGE), "older than");
}

#[test]
fn a_mirror_that_grows_old_while_the_switch_is_down_is_refused() {
    let (lab, guard) = guarded(WITH_MAX_AGE);
    lab.ovs.kill(Daemon::Switch).unwrap();
    thread::sleep(MAX_AGE + Duration::from_secs(1));
    lab.ovs.launch(Daemon::Switch).unwrap();
    assert_refused(&lab, &guard, "older than");
}

#[test]
fn a_snapshot_does_not_age_while_the_bridge_is_watched() {
    let (lab, guard) = guarded(WITH_MAX_AGE);
    thread::sleep(MAX_AGE);
    drop(guard);
    lab.crash();
    let _guard = lab.guard(WITH_MAX_AGE);
    lab.wait_for_flows(&BASE);
}

#[test]
fn the_snapshot_of_a_bridge_with_another_name_is_refused() {
    let lab = Lab::new();
    lab.ovs.add_bridge("br1").unwrap();
    lab.ofctl("add-flow br1 priority=1,actions=drop");
    let mut other = lab.spawn("guard br1 --state-dir state");
    other.wait_for_log("guarding");
    stop(other);
    for kind in ["store", "snapshot", "seen"] {
        let [from, to] = ["br1", "br0"].map(|name| lab.path(&format!("state/{name}.{kind}")));
        fs::rename(from, to).unwrap();
    }
    assert_refused(&lab, &lab.guard(""), "another bridge");
}

#[test]
fn a_bridge_that_is_deleted_and_made_again_is_another_bridge() {
    let (lab, guard) = guarded("");
    stop(guard);
    lab.vsctl("del-br br0");
    lab.add_bridge();
    assert_refused(&lab, &lab.guard(""), "another bridge");
}

#[test]
fn a_bridge_that_is_made_again_under_a_running_guard_is_restored() {
    let (lab, _guard) = guarded("");
    lab.vsctl("del-br br0");
    lab.add_bridge();
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_second_guard_of_one_bridge_in_one_folder_is_refused() {
    let (lab, _guard) = guarded("");
    lab.spawn_guard("").finish().fails_with("another guard");
}

#[test]
fn any_damage_to_a_snapshot_is_noticed() {
    let (lab, guard) = guarded("");
    stop(guard);
    let good = fs::read(lab.path(SNAPSHOT)).unwrap();
    let first_line = "flow-sync snapshot 1\n".len();
    for at in (first_line..good.len()).step_by(good.len() / 20) {
        let mut flipped = good.clone();
        flipped[at] ^= 1;
        for bad in [&flipped, &good[..at]] {
            fs::write(lab.path(SNAPSHOT), bad).unwrap();
            let dump = lab.flow_sync(&format!("dump {SNAPSHOT}"));
            assert_eq!(dump.fails_with("damaged").stdout, "");
        }
    }
}

fn cut_off(lab: &Lab, name: &str) {
    let good = fs::read(lab.path(name)).unwrap();
    fs::write(lab.path(name), &good[..good.len() / 2]).unwrap();
}

#[test]
fn a_cut_off_store_with_a_cut_off_spare_is_refused() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    stop(lab.guard(""));
    cut_off(&lab, STORE);
    cut_off(&lab, SNAPSHOT);
    let dump = lab.flow_sync("dump br0 --state-dir state");
    assert_eq!(dump.fails_with("damaged").stdout, "");
    lab.crash();
    assert_refused(&lab, &lab.guard(""), "damaged");
}

#[test]
fn a_huge_or_endless_file_in_the_state_folder_is_passed_over_unread() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    stop(lab.guard(""));
    fs::rename(lab.path(SNAPSHOT), lab.path(&format!("{SNAPSHOT}.2"))).unwrap();
    let huge = fs::File::create(lab.path(SNAPSHOT)).unwrap();
    huge.set_len((512 << 20) + 1).unwrap();
    for name in [STORE, "state/br0.snapshot.1", "state/br0.seen"] {
        let _ = fs::remove_file(lab.path(name));
        symlink("/dev/zero", lab.path(name)).unwrap();
    }
    let dump = lab.flow_sync(&format!("dump {SNAPSHOT}"));
    dump.fails_with("larger than 512 MiB");
    lab.crash();
    let guard = lab.guard("");
    guard.wait_for_mention("not a regular file");
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_damaged_revision_gives_way_to_the_one_before_and_that_is_said() {
    let (lab, guard) = guarded("");
    lab.add_flows(&[FOREIGN]);
    lab.wait_for_save();
    drop(guard);
    // The cookie of that flow, wherever it has been written.
    for name in [STORE, SNAPSHOT] {
        let mut bytes = fs::read(lab.path(name)).unwrap();
        let cookie = [0xf00_u64, 0].map(u64::to_be_bytes).concat();
        while let Some(at) = bytes.windows(cookie.len()).position(|it| it == cookie) {
            bytes[at + 6] ^= 1;
        }
        fs::write(lab.path(name), bytes).unwrap();
    }
    let dump = lab.flow_sync("dump br0 --state-dir state");
    assert_eq!(dump.exits(0).stdout.matches("actions=").count(), BASE.len());
    assert!(dump.stderr.contains("damaged"), "{}", dump.stderr);
    lab.crash();
    let guard = lab.guard("");
    guard.wait_for_mention("damaged");
    lab.wait_for_flows(&BASE);
    assert!(lab.flow_sync("status br0").stdout.contains("damaged"));
}

#[test]
fn a_cut_off_store_gives_way_to_the_spare_copy_and_is_started_again() {
    let (lab, guard) = guarded("");
    stop(guard);
    cut_off(&lab, STORE);
    lab.crash();
    let guard = lab.guard("");
    guard.wait_for_mention("damaged");
    lab.wait_for_flows(&BASE);
    lab.settle();
    assert_eq!(lab.flow_sync("dump br0 --state-dir state").stderr, "");
}

#[test]
fn files_that_are_ruined_under_a_running_guard_are_written_again() {
    let (lab, guard) = guarded("");
    for file in fs::read_dir(lab.path("state")).unwrap() {
        fs::write(file.unwrap().path(), "").unwrap();
    }
    guard.wait_for_mention("writing it again");
    lab.wait_for_save();
}

#[test]
fn a_recent_snapshot_is_used_though_its_seen_file_is_damaged() {
    let (lab, guard) = guarded("");
    stop(guard);
    fs::write(lab.path("state/br0.seen"), [0xff; 9]).unwrap();
    lab.crash();
    let _guard = lab.guard("");
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_folder_that_cannot_be_written_is_reported_and_used_again_once_it_can() {
    let (lab, guard) = guarded("");
    // Permissions would not stop root.
    fs::rename(lab.path("state"), lab.path("aside")).unwrap();
    fs::write(lab.path("state"), "").unwrap();
    lab.add_flows(&[EXTRA]);
    guard.wait_for_mention("cannot save");
    lab.crash();
    lab.wait_for_flows(&base_and(&[EXTRA]));

    fs::remove_file(lab.path("state")).unwrap();
    fs::rename(lab.path("aside"), lab.path("state")).unwrap();
    lab.wait_for_save();
}

/// A limit on the size of files stands in for a full disk, which only root could make.
fn guard_with_room(lab: &Lab, blocks: u32) -> Process {
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {GUARD}");
    let mut limited = lab.ovs.command("sh");
    limited.args(["-c", &script, env!("CARGO_BIN_EXE_flow-sync")]);
    let guard = lab.spawn_command(limited.current_dir(lab.path("")));
    lab.wait_for_save();
    guard
}

#[test]
fn a_full_disk_costs_old_revisions_and_not_the_latest() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let guard = guard_with_room(&lab, 256);
    for port in [1, 2].repeat(4) {
        lab.add_flows(&many_flows(200, port));
        lab.wait_for_save();
    }
    guard.wait_for_mention("deleting the earliest revisions");
}

#[test]
fn a_write_that_runs_out_of_room_is_reported_and_spares_the_last_snapshot() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let guard = guard_with_room(&lab, 32);
    let flows = many_flows(2000, 1);
    lab.replace_flows(&flows);
    guard.wait_for_mention("cannot save");
    lab.crash();
    wait_until("the restore", || lab.flows().len() == flows.len()).unwrap();
    assert_eq!(lab.saved().matches("actions=").count(), BASE.len());
}

#[test]
fn bad_flags_are_named() {
    let lab = Lab::new();
    for flag in [
        "--max-age soon",
        "--max-age 99999999999999999999h",
        "--expire-unconfirmed 1x",
        "--skip-table 256",
        "--del-flows maybe",
        "--head-start 0",
        "--restore-wait never",
    ] {
        let (name, _) = flag.split_once(' ').unwrap();
        lab.spawn_guard(flag).finish().fails_with(name);
    }
    lab.flow_sync("guard br0").fails_with("--state-dir");
    lab.flow_sync("dump br0 --state-dir state")
        .fails_with("state");
}
