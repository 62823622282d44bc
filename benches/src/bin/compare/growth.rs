//! Each dimension of the input at one and at ten times, in flow-sync's own CPU time.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use flow_programmer::Programmer;
use flow_sync_benches::samples::turns;
use nix::time::{ClockId, clock_gettime};
use ofproto::Flow;
use ovs_sandbox::Daemon;

use crate::Setup;
use crate::arena::{Arena, BRIDGE};
use crate::daemon::Running;
use crate::table::Row;

/// What is measured, its smaller size, and the seconds that a size costs on a fresh switch.
type Dimension = (&'static str, usize, fn(&Arena, usize) -> Result<f64>);

const DIMENSIONS: [Dimension; 13] = [
    ("Loading # flows", 20_000, flows),
    ("Loading # scopes", 10_000, scopes),
    ("Loading # files", 1000, files),
    ("Loading # named ports", 100, ports),
    ("Loading # groups", 1000, groups),
    ("Loading # cookies", 10_000, cookies),
    ("Loading # files of 20 conjunctions", 200, conjunctions),
    (
        "Loading # `learn` flows, each with 10 learned",
        50,
        learners,
    ),
    ("Starting on # bridges", 5, bridges),
    ("# flows held, and as many cookies deleted", 1000, held),
    ("One flow changes beside # groups", 1000, |arena, count| {
        change_beside_groups(arena, count, "reg0=#,actions=drop\n")
    }),
    ("One group changes beside # groups", 1000, |arena, count| {
        change_beside_groups(
            arena,
            count,
            "group_id=999999,type=all,bucket=load:#->reg0[]\n",
        )
    }),
    ("An idle second with # files", 1000, idle_files),
];
const CHANGES: usize = 3;

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (case, size, cost) in DIMENSIONS {
        let size = if setup.smoke {
            size.div_ceil(1000)
        } else {
            size
        };
        let case = case.replace('#', &size.to_string());
        eprintln!("{case}");
        let mut pair = ["as it is", "ten times"].map(|name| Row::new(&case, name, Vec::new()));
        for index in (0..setup.rounds).flat_map(|round| turns(round, 2)) {
            let seconds = cost(&Arena::small(setup)?, [size, 10 * size][index])?;
            pair[index].seconds.push(seconds);
        }
        rows.extend(pair);
    }
    Ok(rows)
}

/// The text once for each number, which takes the place of `#`.
fn numbered(count: usize, text: &str) -> String {
    (1..=count)
        .map(|it| text.replace('#', &it.to_string()))
        .collect()
}

fn write_files(arena: &Arena, count: usize, text: &str) -> Result<()> {
    (1..=count).try_for_each(|it| {
        arena.write(
            &format!("rules/{it}.flows"),
            &text.replace('#', &it.to_string()),
        )
    })
}

/// Has `run` load the rules, which must leave this many flows.
fn load(arena: &Arena, flows: usize) -> Result<f64> {
    let seconds = Running::run(arena, &["rules"])?.cpu_time_at_rest()?;
    arena.check_count("", flows).map(|()| seconds.as_secs_f64())
}

fn load_lines(arena: &Arena, count: usize, text: &str) -> Result<f64> {
    arena.write("rules/all.flows", &numbered(count, text))?;
    load(arena, count)
}

fn flows(arena: &Arena, count: usize) -> Result<f64> {
    load_lines(arena, count, "reg0=#,actions=load:#->reg1[]\n")
}

fn cookies(arena: &Arena, count: usize) -> Result<f64> {
    load_lines(arena, count, "cookie=#,reg0=#,actions=drop\n")
}

fn groups(arena: &Arena, count: usize) -> Result<f64> {
    load_lines(arena, count, GROUP_AND_USER)
}

const GROUP_AND_USER: &str = "group_id=#,type=all,bucket=output:1\nreg1=#,actions=group:#\n";

fn files(arena: &Arena, count: usize) -> Result<f64> {
    write_files(arena, count, "reg0=#,actions=drop\n")?;
    load(arena, count)
}

fn ports(arena: &Arena, count: usize) -> Result<f64> {
    let add = format!("-- add-port {BRIDGE} p# -- set interface p# type=dummy ");
    arena.ovs.vsctl(numbered(count, &add).split_whitespace())?;
    load_lines(arena, count, "in_port=p#,actions=drop\n")
}

fn conjunctions(arena: &Arena, count: usize) -> Result<f64> {
    let text = numbered(20, "reg0=#,actions=conjunction(@,1/2)\n").replace('@', "#");
    write_files(arena, count, &text)?;
    load(arena, 20)
}

fn learners(arena: &Arena, count: usize) -> Result<f64> {
    let learn = "reg0=#,actions=learn(table=1,reg0=#,NXM_NX_REG1[],load:#->NXM_NX_REG2[])\n";
    arena.write("rules/all.flows", &numbered(count, learn))?;
    let learned = numbered(10, "table=1,reg0=@,reg1=#,actions=load:@->NXM_NX_REG2[]\n");
    arena.add_flows(&numbered(count, &learned.replace('@', "#")))?;
    load(arena, 11 * count)
}

fn scopes(arena: &Arena, count: usize) -> Result<f64> {
    let flows: Vec<Flow> = ofproto::parse_flows(&numbered(count, "table=1,reg0=#,actions=drop\n"))?;
    let cpu_time = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(async {
        let before = cpu_time()?;
        let (bridge, driver) = Programmer::builder(BRIDGE)
            .run_dir(arena.ovs.dir())
            .build()?;
        tokio::spawn(driver.run());
        let mut transaction = bridge.transaction();
        for (number, flow) in flows.into_iter().enumerate() {
            transaction.replace(number.to_string(), [flow]);
        }
        let revision = transaction.submit()?;
        bridge.start();
        let report = revision.settled().await?;
        ensure!(report.added() == count, "the scopes gave {report}");
        Ok((cpu_time()? - before).as_secs_f64())
    })
}

fn bridges(arena: &Arena, count: usize) -> Result<f64> {
    (1..count).try_for_each(|it| arena.ovs.add_bridge(&format!("br{it}")))?;
    let mut host = Running::host(arena)?;
    (1..count).try_for_each(|_| host.wait_for("in sync"))?;
    Ok(host.cpu_time_at_rest()?.as_secs_f64())
}

/// The guard holds flows for a port that has gone. Each shares its cookie with a flow that the owner
/// then deletes.
fn held(arena: &Arena, count: usize) -> Result<f64> {
    arena.ovs.add_port(BRIDGE, "gone", 5)?;
    let pair = "cookie=#,in_port=5,reg0=#,actions=drop\ncookie=#,table=1,reg0=#,actions=drop\n";
    arena.add_flows(&numbered(count, pair))?;
    let mut guard = Running::guard(arena)?;
    arena.ovs.vsctl(["del-port", "gone"])?;
    arena.ovs.restart(Daemon::Switch)?;
    guard.wait_for("repaired")?;
    arena.check_count("table=1", count)?;
    guard.cost_of(|_| {
        arena.ovs.ofctl(["del-flows", BRIDGE, "table=1"])?;
        arena.ask("status")
    })
}

fn change_beside_groups(arena: &Arena, count: usize, text: &str) -> Result<f64> {
    let write =
        |number: usize| arena.write("rules/small.flows", &text.replace('#', &number.to_string()));
    arena.write("rules/all.flows", &numbered(count, GROUP_AND_USER))?;
    write(0)?;
    let mut running = Running::run(arena, &["rules"])?;
    let mut change = |number: usize| {
        running.cost_of(|running| write(number).and_then(|()| running.wait_for("reloaded")))
    };
    // The first reload may read a file again that was new at the start.
    change(CHANGES + 1)?;
    Ok((1..=CHANGES).map(change).sum::<Result<f64>>()? / CHANGES as f64)
}

fn idle_files(arena: &Arena, count: usize) -> Result<f64> {
    write_files(arena, count, "reg0=#,actions=drop\n")?;
    let running = Running::run(arena, &["rules"])?;
    let before = running.cpu_time_at_rest()?;
    thread::sleep(arena.idle_time);
    Ok((running.cpu_time()? - before).div_duration_f64(arena.idle_time))
}
