//! The guard keeps up with a busy owner, or says that it did not.

use std::sync::Arc;

use ovs_sandbox::wait_until;
use testkit::command::{BASE, Lab};

use crate::busy_owner::{BusyOwner, read};

/// An overloaded machine can cause a pause too, so this asks only for one long stretch without.
#[test]
#[ignore = "needs a core for the guard; the nightly workflow runs it by itself"]
fn the_guards_own_reads_do_not_keep_pausing_the_monitor() {
    const STRETCH: usize = 10_000;
    let lab = Arc::new(Lab::new());
    let owner = BusyOwner::start(&lab, 27_000, 0);
    let _guard = lab.guard("");
    owner.settle();
    let mut pauses = vec![lab.monitor_pauses()];
    for _ in 0..6 {
        owner.wait_for_changes(STRETCH);
        // A guard that has stopped following causes no pause either.
        owner.settle();
        let now = lab.monitor_pauses();
        if pauses.last() == Some(&now) {
            return;
        }
        pauses.push(now);
    }
    panic!("the count of pauses kept rising: {pauses:?}");
}

#[test]
fn after_a_kill_the_table_is_one_that_the_owner_had_or_the_guard_says_it_was_behind() {
    const KEYS: usize = 4000;
    let lab = Arc::new(Lab::new());
    lab.add_flows(&BASE);
    let guard = lab.guard("");
    let mut owner = BusyOwner::start(&lab, KEYS, 0);
    owner.wait_for_changes(2000);
    owner.settle();
    owner.wait_for_changes(2000);
    drop(guard);
    owner.wait_for_changes(200);
    owner.stop();
    lab.crash();

    let guard = lab.guard("");
    lab.wait_for_at_least(&BASE);
    let (table, _) = read(&lab, KEYS);
    let ledger = owner.ledger();
    assert_eq!(ledger.violations(&table).first(), None);
    let once_had = ledger.once_had(&table);
    println!("the owner once had this table: {once_had}");
    let is_honest = || once_had || guard.log().contains("behind");
    wait_until("the guard to say that it was behind", is_honest).unwrap();
}
