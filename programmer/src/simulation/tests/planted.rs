//! The simulation has to catch bugs. Each is planted on the wire, where it has the effect that it
//! would have in the product.

use bytes::Bytes;
use ofproto::message::{Entries, ErrorCode, FlowCommand, Frame, Message, ReplyBody};

use super::script;
use crate::simulation::ovs::Model;
use crate::simulation::script::{Link, Point};
use crate::simulation::switch::Switch;
use crate::simulation::verdict::Broken;
use crate::simulation::wire::{encode, frame, point_of};
use crate::simulation::world::{Tamper, World};

/// No more than the seeds that are run without a bug.
const SEEDS: u64 = super::USUAL_SEEDS;

/// Finds the first seed that the bug fails in the expected way.
fn catch<T: Tamper>(plant: impl Fn() -> T, expected: fn(&Broken) -> bool) {
    let caught = (0..SEEDS).find_map(|seed| {
        let script = script(seed, false);
        let (mut model, mut bug) = (Model::new(script.setup), plant());
        let mut world = World::new(script.setup, &mut model);
        world.tamper = Some(&mut bug);
        Some((seed, world.play(&script.steps).err().filter(expected)?))
    });
    let (seed, broken) = caught.expect("the bug went unnoticed");
    println!("seed {seed}: {broken}");
}

/// Does not hear the switch's messages that the function picks.
pub(super) struct Deaf(pub(super) fn(u32, Message<'_>) -> bool);

impl Tamper for Deaf {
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
    impl Tamper for Hasty {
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
    impl Tamper for Unbundled {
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
    impl Tamper for Cached {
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
    impl Tamper for Careless {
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

impl Tamper for Undumped {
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
