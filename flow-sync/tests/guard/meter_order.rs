//! Meters come back in the order in which they were made, which is how the datapath numbers them.

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::guard::stop;
use testkit::command::{BASE, Lab, base_and};

fn meter(id: u32, rate: u32) -> String {
    format!("meter={id},pktps,band=type=drop,rate={rate}")
}

/// Adds a meter, and lets it grow old enough to be told from the next by its age.
fn add_meter(lab: &Lab, id: u32) {
    lab.ofctl(&format!("add-meter br0 {}", meter(id, 10)));
    let stats = || lab.ofctl(&format!("meter-stats br0 meter={id}"));
    wait_until("the meter to age", || {
        !stats().contains("duration:0.00") && !stats().contains("duration:0s")
    })
    .unwrap();
}

/// Restarts the switch, has `restore` put `count` meters back, and returns their ids in order.
fn restored_order<T>(lab: &Lab, count: usize, restore: impl FnOnce() -> T) -> Vec<u32> {
    let witness = lab.witness();
    let _daemon = restore();
    wait_until("the meters", || {
        lab.ofctl("dump-meters br0").matches("meter=").count() == count
    })
    .unwrap();
    let log = witness.log();
    let added = log
        .lines()
        .filter(|it| it.contains("received: OFPT_METER_MOD"));
    let id = |line: &str| {
        line.split_once("ADD meter=")?
            .1
            .split(' ')
            .next()?
            .parse()
            .ok()
    };
    added.filter_map(id).collect()
}

fn crash_and_resume(lab: &Lab, count: usize) -> Vec<u32> {
    lab.flow_sync("pause br0").exits(0);
    lab.ovs.restart(Daemon::Switch).unwrap();
    restored_order(lab, count, || _ = lab.flow_sync("resume br0").exits(0))
}

#[test]
fn a_guard_keeps_the_order_through_changes_and_its_own_restart() {
    for protocols in ["OpenFlow13", "OpenFlow15"] {
        let (lab, flags) = (Lab::new(), format!("-O {protocols}"));
        lab.add_flows(&BASE);
        [7, 3].into_iter().for_each(|id| add_meter(&lab, id));
        let guard = lab.guard(&flags);
        [9, 1, 5].into_iter().for_each(|id| add_meter(&lab, id));
        lab.ofctl(&format!("mod-meter br0 {}", meter(7, 20)));
        lab.ofctl("del-meter br0 meter=9");
        add_meter(&lab, 9);
        lab.flow_sync("status br0").says("guard");
        lab.wait_for_save();
        assert_eq!(crash_and_resume(&lab, 5), [7, 3, 1, 5, 9]);
        assert_eq!(crash_and_resume(&lab, 5), [7, 3, 1, 5, 9]);

        lab.wait_for_save();
        stop(guard);
        lab.crash();
        assert_eq!(
            restored_order(&lab, 5, || lab.spawn_guard(&flags)),
            [7, 3, 1, 5, 9]
        );
    }
}

#[test]
fn run_keeps_the_order_of_its_reloads() {
    let (lab, meters) = (Lab::new(), [8, 2, 4].map(|id| meter(id, 10)));
    let _run = lab.run("main.flows");
    for count in 1..=meters.len() {
        let lines = Vec::from_iter(meters[..count].iter().map(String::as_str));
        lab.write("main.flows", &base_and(&lines));
        lab.flow_sync("reload br0").exits(0);
    }
    assert_eq!(crash_and_resume(&lab, 3), [8, 2, 4]);
}
