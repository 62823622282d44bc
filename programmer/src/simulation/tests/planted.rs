//! The simulation has to catch bugs. Each is planted on the wire, where it has the effect that it
//! would have in the product.

use std::time::Duration;

use bytes::Bytes;
use ofproto::message::{
    BundleStep, Entries, ErrorCode, FlowCommand, FlowMod, FlowStats, FlowUpdate, Frame, Message,
    MultipartReply, RemovalReason, ReplyBody,
};
use ofproto::{Flow, FlowFlags};

use super::known_faults::is_known_to_fail;
use super::{EXTENDED_SEEDS, GUARD_SEEDS, script};
use crate::simulation::ovs::Model;
use crate::simulation::rules::{HIDDEN_TABLE, Item};
use crate::simulation::script::{Kind, Link, Point};
use crate::simulation::switch::Switch;
use crate::simulation::verdict::Broken;
use crate::simulation::wire::{encode, frame, point_of};
use crate::simulation::world::{PlantedBug, World};

/// No more than the seeds that are run without a bug.
const SEEDS: u64 = super::USUAL_SEEDS;

/// Finds the first seed that the bug fails in the expected way.
fn catch<T: PlantedBug>(plant: impl Fn() -> T, expected: fn(&Broken) -> bool) {
    catch_in(Kind::Plain, SEEDS, plant, expected);
}

fn catch_in_guard<T: PlantedBug>(plant: impl Fn() -> T, expected: fn(&Broken) -> bool) {
    catch_in(Kind::Guard, GUARD_SEEDS, plant, expected);
}

fn catch_in<T: PlantedBug>(
    kind: Kind,
    seeds: u64,
    plant: impl Fn() -> T,
    expected: fn(&Broken) -> bool,
) {
    let mut passing = (0..seeds).filter(|&seed| !is_known_to_fail(seed, kind));
    let caught = passing.find_map(|seed| {
        let script = script(seed, kind);
        let (mut model, mut bug) = (Model::new(script.setup), plant());
        let mut world = World::new(script.setup, &mut model);
        world.bug = Some(&mut bug);
        Some((seed, world.play(&script.steps).err().filter(expected)?))
    });
    let (seed, broken) = caught.expect("the bug went unnoticed");
    println!("seed {seed}: {broken}");
}

/// Does not hear the switch's messages that the function picks.
pub(super) struct Deaf(pub(super) fn(u32, Message<'_>) -> bool);

impl PlantedBug for Deaf {
    fn read(&mut self, link: Link, message: Bytes) -> Option<Bytes> {
        let unheard = |frame: Frame| self.0(frame.xid(), frame.message().unwrap());
        (link == Link::Database || !unheard(frame(&message))).then_some(message)
    }
}

fn is_error(message: Message<'_>, code: ErrorCode) -> bool {
    matches!(message, Message::Error(error) if error.code() == code)
}

fn is_mixture(broken: &Broken) -> bool {
    matches!(broken, Broken::Mixture(_))
}

#[test]
fn a_commit_with_no_barrier() {
    struct Hasty(bool);
    impl PlantedBug for Hasty {
        fn write(&mut self, frame: Frame) -> (Option<Frame>, Option<Bytes>) {
            let point = point_of(&frame.message().unwrap());
            let follows_member = std::mem::replace(&mut self.0, point == Some(Point::Member));
            match follows_member && point == Some(Point::Barrier) {
                true => (None, Some(encode(frame.xid(), &Message::BarrierReply))),
                false => (Some(frame), None),
            }
        }
    }
    catch(|| Hasty(false), is_mixture);
}

#[test]
fn flow_mods_outside_a_bundle() {
    struct Unbundled;
    impl PlantedBug for Unbundled {
        fn write(&mut self, outer: Frame) -> (Option<Frame>, Option<Bytes>) {
            let Ok(Message::BundleAdd(add)) = outer.message() else {
                return (Some(outer), None);
            };
            (
                Some(frame(&encode(outer.xid(), &add.message().unwrap()))),
                None,
            )
        }
    }
    catch(|| Unbundled, is_mixture);
}

#[test]
fn ignoring_the_error_of_an_add() {
    let bug = || Deaf(|_, message| is_error(message, ErrorCode::NXFMFC_INVALID_TLV_FIELD));
    catch(bug, is_mixture);
}

#[test]
fn ignoring_the_timeout_of_a_bundle() {
    let bug = || Deaf(|_, message| is_error(message, ErrorCode::OFPBFC_TIMEOUT));
    catch(bug, is_mixture);
}

#[test]
fn ignoring_the_pause_of_the_monitor() {
    let bug = || Deaf(|_, message| message == Message::MonitorPaused);
    catch(bug, |_| true);
}

#[test]
fn ignoring_the_monitor() {
    let bug = || Deaf(|xid, message| xid == 0 && matches!(message, Message::MultipartReply(_)));
    catch(bug, |broken| matches!(broken, Broken::FalseHealth(_)));
    catch(bug, |broken| matches!(broken, Broken::Trespass(_)));
}

#[test]
fn trusting_cached_ports() {
    struct Cached;
    impl PlantedBug for Cached {
        fn read(&mut self, link: Link, message: Bytes) -> Option<Bytes> {
            let renumbers = message
                .windows(18)
                .any(|text| text == br#""modify":{"ofport""#);
            (link == Link::Switch || !renumbers).then_some(message)
        }
    }
    catch(|| Cached, is_mixture);
}

#[test]
fn deleting_with_no_cookie() {
    struct Careless;
    impl PlantedBug for Careless {
        fn write(&mut self, outer: Frame) -> (Option<Frame>, Option<Bytes>) {
            if let Ok(Message::BundleAdd(add)) = outer.message()
                && let Ok(Message::FlowMod(delete)) = add.message()
                && delete.command() == FlowCommand::DeleteStrict
            {
                let member = Message::FlowMod(delete.with_cookie_mask(0));
                let add = Message::BundleAdd(ofproto::message::BundleAdd::new(add.id(), &member));
                return (Some(frame(&encode(outer.xid(), &add))), None);
            }
            (Some(outer), None)
        }
    }
    catch(|| Careless, |broken| matches!(broken, Broken::Trespass(_)));
}

/// In place of a dump, sees what its own writes made of `memory`, or with none, nothing at all.
#[derive(Default)]
struct Undumped {
    memory: Option<Switch>,
    connections: usize,
    recalled: Option<Bytes>,
}

impl PlantedBug for Undumped {
    fn write(&mut self, frame: Frame) -> (Option<Frame>, Option<Bytes>) {
        let message = frame.message().unwrap();
        let mut answer = encode(frame.xid(), &ReplyBody::Flows(Entries::default()).into());
        self.connections += usize::from(matches!(message, Message::Hello(_)));
        if let Some(memory) = &mut self.memory {
            if matches!(message, Message::Hello(_)) {
                memory.connect();
            }
            memory.output.clear();
            memory.handle(frame.as_bytes());
            answer = memory.output.concat().into();
        }
        if self.connections > 1 && point_of(&message) == Some(Point::Dump) {
            (self.connections, self.recalled) = (1, Some(answer));
        }
        (Some(frame), None)
    }

    fn read(&mut self, link: Link, message: Bytes) -> Option<Bytes> {
        if link == Link::Switch
            && self.recalled.is_some()
            && let Ok(Message::MultipartReply(reply)) = frame(&message).message()
            && let ReplyBody::Flows(_) = reply.body()
        {
            return self.recalled.take_if(|_| !reply.more());
        }
        Some(message)
    }
}

#[test]
fn no_dump_after_a_reconnect() {
    let bug = || Undumped {
        memory: Some(Switch::default()),
        ..Undumped::default()
    };
    catch(bug, |broken| matches!(broken, Broken::FalseHealth(_)));
}

#[test]
fn rewriting_everything_after_a_reconnect() {
    catch(Undumped::default, |broken| *broken == Broken::NeedlessWrite);
}

/// Whether the message is a monitor's, with only updates that the function picks.
fn only_updates(message: Message<'_>, picks: fn(FlowUpdate<'_>) -> bool) -> bool {
    let Message::MultipartReply(reply) = message else {
        return false;
    };
    matches!(reply.body(), ReplyBody::Monitor(all) if all.iter().next().is_some() && all.iter().all(picks))
}

fn is_forgotten(broken: &Broken) -> bool {
    matches!(broken, Broken::Forgotten(_))
}

/// Changes each flow that a bundle adds, or leaves it out.
struct Rewriting(fn(Flow) -> Option<Flow>);

impl PlantedBug for Rewriting {
    fn write(&mut self, outer: Frame) -> (Option<Frame>, Option<Bytes>) {
        if let Ok(Message::BundleAdd(add)) = outer.message()
            && let Ok(Message::FlowMod(change)) = add.message()
            && change.command() == FlowCommand::Add
        {
            let rewritten = self.0(change.flow().to_flow()).map(|flow| {
                let member = Message::FlowMod(FlowMod::add(flow.view()));
                let add = Message::BundleAdd(ofproto::message::BundleAdd::new(add.id(), &member));
                frame(&encode(outer.xid(), &add))
            });
            return (rewritten, None);
        }
        (Some(outer), None)
    }
}

#[test]
fn a_guard_that_misses_new_flows() {
    let bug = || Deaf(|_, message| only_updates(message, |it| matches!(it, FlowUpdate::Added(_))));
    catch_in_guard(bug, is_forgotten);
}

#[test]
fn a_guard_that_misses_deletions() {
    let bug =
        || Deaf(|_, message| only_updates(message, |it| matches!(it, FlowUpdate::Deleted(..))));
    catch_in_guard(bug, |broken| matches!(broken, Broken::Revived(_)));
}

#[test]
fn a_guard_that_does_not_listen_during_its_bundle() {
    struct Absorbed(bool);
    impl PlantedBug for Absorbed {
        fn write(&mut self, frame: Frame) -> (Option<Frame>, Option<Bytes>) {
            match point_of(&frame.message().unwrap()) {
                Some(Point::Open) => self.0 = true,
                Some(Point::Dump) => self.0 = false,
                _ => {}
            }
            (Some(frame), None)
        }

        fn read(&mut self, link: Link, message: Bytes) -> Option<Bytes> {
            if link == Link::Database {
                return Some(message);
            }
            let frame = frame(&message);
            let parsed = frame.message().unwrap();
            if matches!(parsed, Message::BundleControl(it) if it.step() != BundleStep::Opened) {
                self.0 = false;
            }
            let unheard = self.0 && only_updates(parsed, |it| matches!(it, FlowUpdate::Added(_)));
            (!unheard).then_some(message)
        }
    }
    catch_in_guard(
        || Absorbed(false),
        |broken| matches!(broken, Broken::Trespass(_)),
    );
}

#[test]
fn a_guard_that_ignores_the_bridge_s_age() {
    struct Ageless;
    impl PlantedBug for Ageless {
        fn read(&mut self, link: Link, message: Bytes) -> Option<Bytes> {
            if link == Link::Switch
                && let outer = frame(&message)
                && let Ok(Message::MultipartReply(reply)) = outer.message()
                && let ReplyBody::Flows(flows) = reply.body()
                && let Some(hidden) = flows.iter().find(|it| it.flow().table() == HIDDEN_TABLE)
            {
                let old = [FlowStats::new(
                    hidden.flow(),
                    Duration::from_secs(9999).into(),
                    0,
                    0,
                )];
                let reply = MultipartReply::new(ReplyBody::Flows(Entries::new(&old)), false);
                return Some(encode(outer.xid(), &Message::MultipartReply(reply)));
            }
            Some(message)
        }
    }
    catch_in_guard(|| Ageless, is_forgotten);
}

#[test]
fn a_guard_that_drops_flags() {
    let bug = || {
        Rewriting(|mut flow| {
            flow.set_flags(FlowFlags::default());
            Some(flow)
        })
    };
    catch_in_guard(bug, |broken| matches!(broken, Broken::Altered(_)));
}

#[test]
fn a_guard_that_restores_only_table_0() {
    let bug = || Rewriting(|flow| (flow.view().table() == 0).then_some(flow));
    catch_in_guard(bug, is_forgotten);
    catch_in_guard(bug, |broken| matches!(broken, Broken::FalseHealth(_)));
}

#[test]
fn a_guard_that_rewrites_everything_after_a_reconnect() {
    catch_in_guard(Undumped::default, |broken| *broken == Broken::NeedlessWrite);
}

#[test]
fn putting_back_a_flow_that_has_expired() {
    struct Immortal;
    impl PlantedBug for Immortal {
        fn read(&mut self, link: Link, message: Bytes) -> Option<Bytes> {
            if link == Link::Switch
                && let Ok(Message::MultipartReply(reply)) = frame(&message).message()
                && let ReplyBody::Monitor(updates) = reply.body()
                && let Some(FlowUpdate::Deleted(flow, RemovalReason::HardTimeout)) =
                    updates.iter().next()
            {
                let deleted = [FlowUpdate::Deleted(flow, RemovalReason::Delete)];
                return Some(encode(
                    0,
                    &ReplyBody::Monitor(Entries::new(&deleted)).into(),
                ));
            }
            Some(message)
        }
    }
    let expected = |broken: &Broken| matches!(broken, Broken::Revived(_));
    catch_in(Kind::Extended, EXTENDED_SEEDS, || Immortal, expected);
}

/// Once the monitor has shown a flow that the function picks, deletes it with the next bundle.
struct Sweeping {
    picks: fn(&Item) -> bool,
    seen: Vec<Flow>,
}

impl PlantedBug for Sweeping {
    fn read(&mut self, link: Link, message: Bytes) -> Option<Bytes> {
        if link == Link::Switch
            && let Ok(Message::MultipartReply(reply)) = frame(&message).message()
            && let ReplyBody::Monitor(updates) = reply.body()
        {
            let flows = updates.iter().filter_map(|it| Some(it.flow()?.to_flow()));
            (self.seen).extend(flows.filter(|flow| (self.picks)(&Item::Flow(flow.clone()))));
        }
        Some(message)
    }

    /// The deletion takes the place of a flow that the bundle adds.
    fn write(&mut self, outer: Frame) -> (Option<Frame>, Option<Bytes>) {
        if let Ok(Message::BundleAdd(add)) = outer.message()
            && matches!(add.message(), Ok(Message::FlowMod(it)) if it.command() == FlowCommand::Add)
            && let Some(flow) = self.seen.pop()
        {
            let member = Message::FlowMod(FlowMod::delete_strict(flow.view()));
            let add = Message::BundleAdd(ofproto::message::BundleAdd::new(add.id(), &member));
            return (Some(frame(&encode(outer.xid(), &add))), None);
        }
        (Some(outer), None)
    }
}

#[test]
fn deleting_a_learned_flow() {
    let bug = || Sweeping {
        picks: Item::is_learned,
        seen: Vec::new(),
    };
    let expected =
        |broken: &Broken| matches!(broken, Broken::Trespass(it) if it.contains("table=2,"));
    catch_in(Kind::Extended, EXTENDED_SEEDS, bug, expected);
}

#[test]
fn deleting_more_than_the_limit() {
    let bug = || Sweeping {
        picks: |_| true,
        seen: Vec::new(),
    };
    let expected = |broken: &Broken| matches!(broken, Broken::OverLimit(_));
    catch_in(Kind::Extended, EXTENDED_SEEDS, bug, expected);
}
