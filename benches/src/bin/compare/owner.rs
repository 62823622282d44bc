//! A program that changes flows at a steady rate, beside a guard.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use ofproto::Flow;
use ofproto::message::{FlowMod, Message};

use crate::arena::{Arena, BRIDGE};
use crate::floor::RawSwitch;

/// The owner's flows have a table to themselves.
pub const TABLE: u8 = 30;
const BATCHES_A_SECOND: u32 = 100;

/// What the owner does with its `number`th change.
#[derive(Clone, Copy)]
pub enum Work {
    /// Adds a new flow.
    Add,
    /// Rewrites one of this many flows, in turn.
    Rewrite(usize),
    /// Adds, rewrites or deletes one of this many flows, at random.
    Mixed(usize),
}

/// Each flow carries the number of the change that wrote it, as its cookie.
fn flow(key: usize, number: usize) -> Result<Flow> {
    let text = format!("table={TABLE},cookie={number},reg0={key},actions=load:{number}->reg1[]");
    Ok(text.parse()?)
}

/// Makes `rate` changes a second until `meanwhile` returns. Also gives the times at which each change
/// was sent and acknowledged. An error from the switch ends the work.
pub fn work<T>(
    arena: &Arena,
    (work, rate): (Work, u32),
    meanwhile: impl FnOnce() -> Result<T>,
) -> Result<(T, Vec<Range<Instant>>)> {
    let is_over = AtomicBool::new(false);
    let keep_working = || -> Result<Vec<Range<Instant>>> {
        let mut switch = RawSwitch::connect(&arena.ovs.mgmt_socket(BRIDGE))?;
        let (mut acknowledged, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
        let batch = (rate / BATCHES_A_SECOND).max(1);
        let mut next = Instant::now();
        while !is_over.load(Ordering::Relaxed) {
            let sent = Instant::now();
            for number in acknowledged.len()..acknowledged.len() + batch as usize {
                let (key, deletes) = match work {
                    Work::Add => (number, false),
                    Work::Rewrite(keys) => (number % keys, false),
                    Work::Mixed(keys) => (random.usize(..keys), number % 4 == 1),
                };
                let flow = flow(key, number)?;
                switch.send(Message::FlowMod(match deletes {
                    true => FlowMod::delete_strict(flow.view()).with_cookie_mask(0),
                    false => FlowMod::add(flow.view()),
                }))?;
            }
            switch.barrier()?;
            acknowledged.extend((0..batch).map(|_| sent..Instant::now()));
            next = Instant::now().max(next + Duration::from_secs(1) * batch / rate);
            thread::sleep(next.saturating_duration_since(Instant::now()));
        }
        Ok(acknowledged)
    };
    thread::scope(|scope| {
        let owner = scope.spawn(keep_working);
        let result = meanwhile();
        is_over.store(true, Ordering::Relaxed);
        let acknowledged = owner.join().map_err(|_| anyhow!("the owner panicked"))??;
        Ok((result?, acknowledged))
    })
}
