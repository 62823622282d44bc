//! Stands between `flow-sync` and `br0`, to hold an exact message and to witness every commit.
//!
//! `flow-sync` changes the flows only by commits, or else [`Seen::unbundled`] shows it. Each
//! commit's reply waits until `ovs-ofctl` has dumped the bridge, so no table that `flow-sync` leaves
//! there is too brief to be seen. Side connections, in older versions, pass untouched.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak, mpsc};
use std::thread;

use ovs_sandbox::wait_until;

use super::{Lab, Process};

const VERSION: u8 = 6;
const HELLO: u8 = 0;
const ERROR: u8 = 1;
const ECHO_REQUEST: [u8; 8] = [VERSION, 2, 0, 8, 0, 0, 0, 1];
const ECHO_REPLY: u8 = 3;
const FLOW_MOD: u8 = 14;
const GROUP_MOD: u8 = 15;
const MULTIPART_REQUEST: u8 = 18;
const BARRIER: u8 = 20;
const BARRIER_REPLY: u8 = 21;
const BUNDLE_CONTROL: u8 = 33;
const BUNDLE_ADD: u8 = 34;
const FLOW_MONITOR: &[u8] = &[0, 16];
/// An error's type and code, for a kind of request that the switch does not know.
const BAD_STAT: &[u8] = &[0, 1, 0, 2];
const OPEN: u8 = 0;
const COMMIT: u8 = 4;

/// A message to hold. All that came before it has been passed on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// The switch's.
    Hello,
    /// It ends each reading of the bridge.
    BarrierReply,
    Open,
    /// A bundle's member, counted from 0.
    Add(usize),
    /// The one after a bundle's last member.
    Barrier,
    Commit,
    CommitReply,
}

pub const BUNDLE_POINTS: [Point; 6] = [
    Point::Open,
    Point::Add(0),
    Point::Add(3),
    Point::Barrier,
    Point::Commit,
    Point::CommitReply,
];

#[derive(Default)]
pub struct Seen {
    /// The bridge's flows after each commit.
    pub tables: Vec<Vec<String>>,
    pub commits: usize,
    /// Changes to flows or groups outside a bundle.
    pub unbundled: usize,
    /// The switch's error messages.
    pub errors: usize,
    /// For each echo reply, how many members of the open bundle had gone before.
    pub echoes: Vec<Option<usize>>,
    trap: Option<(Point, mpsc::Sender<Held>)>,
    /// The connections that the switch has not closed.
    links: Vec<Arc<Link>>,
}

struct Link {
    client: UnixStream,
    switch: UnixStream,
    /// Keeps two writers' messages apart.
    client_turn: Mutex<()>,
    /// The transaction id of a commit whose outcome has not been witnessed.
    commit: Mutex<Option<[u8; 4]>>,
    /// Whether the switch has reported an error since the last bundle was opened.
    failed: AtomicBool,
    /// Whether traps leave it alone.
    spared: AtomicBool,
    is_side: AtomicBool,
}

impl Link {
    fn tell_client(&self, message: &[u8]) {
        let _turn = self.client_turn.lock().unwrap();
        let _ = (&self.client).write_all(message);
    }

    /// The switch's side stays readable, so that a commit on its way is still witnessed.
    fn cut(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.switch.shutdown(Shutdown::Write);
    }
}

pub struct Trap(mpsc::Receiver<Held>);

impl Trap {
    #[track_caller]
    pub fn wait(self) -> Held {
        let mut held = None;
        wait_until("the message to hold", || {
            held = self.0.try_recv().ok();
            held.is_some()
        })
        .unwrap();
        held.unwrap()
    }
}

/// A message that is not passed on, nor is any behind it.
pub struct Held {
    link: Arc<Link>,
    pass: mpsc::Sender<bool>,
}

impl Held {
    pub fn release(self) {
        self.pass.send(true).unwrap();
    }

    pub fn has_timed_out(&self) -> bool {
        self.link.failed.load(Ordering::SeqCst)
    }

    pub fn swallow(self) {
        self.pass.send(false).unwrap();
    }

    pub fn cut(self) {
        self.link.cut();
        self.swallow();
    }
}

struct Shared {
    /// Weak, so that the switch ends with the test and not with the last thread.
    lab: Weak<Lab>,
    seen: Mutex<Seen>,
    closed: AtomicBool,
    refuses_monitors: AtomicBool,
}

pub struct Relay {
    shared: Arc<Shared>,
    run_dir: PathBuf,
}

pub fn relayed() -> (Arc<Lab>, Relay) {
    let lab = Arc::new(Lab::new());
    let relay = Relay::start(&lab);
    (lab, relay)
}

impl Relay {
    fn start(lab: &Arc<Lab>) -> Self {
        let run_dir = lab.ovs.dir().join("relay");
        fs::create_dir(&run_dir).unwrap();
        symlink(lab.ovs.db_socket(), run_dir.join("db.sock")).unwrap();
        let listener = UnixListener::bind(run_dir.join("br0.mgmt")).unwrap();
        let shared = Arc::new(Shared {
            lab: Arc::downgrade(lab),
            seen: Mutex::default(),
            closed: AtomicBool::new(false),
            refuses_monitors: AtomicBool::new(false),
        });
        let (acceptor, target) = (shared.clone(), lab.ovs.mgmt_socket("br0"));
        thread::spawn(move || acceptor.accept(&listener, &target));
        Self { shared, run_dir }
    }

    /// Starts a `flow-sync` for which `br0` leads here.
    pub fn spawn(&self, args: &str) -> Process {
        let lab = self.shared.lab.upgrade().unwrap();
        lab.spawn_command(lab.command(args).env("OVS_RUNDIR", &self.run_dir))
    }

    /// Makes the switch look like Open vSwitch 2.17, which has a flow monitor only in OpenFlow 1.0.
    pub fn refuse_monitors(&self) {
        self.shared.refuses_monitors.store(true, Ordering::SeqCst);
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.shared.seen()
    }

    /// Holds the next message of this kind.
    pub fn trap(&self, point: Point) -> Trap {
        let (sender, receiver) = mpsc::channel();
        self.seen().trap = Some((point, sender));
        Trap(receiver)
    }

    /// The same, but on a later connection than that of `held`.
    pub fn trap_after(&self, held: &Held, point: Point) -> Trap {
        held.link.spared.store(true, Ordering::SeqCst);
        self.trap(point)
    }

    /// The request goes behind all that has been passed on from the switch.
    pub fn ask_for_echo(&self) {
        let links = self.seen().links.clone();
        links
            .iter()
            .filter(|link| !link.is_side.load(Ordering::SeqCst))
            .for_each(|link| link.tell_client(&ECHO_REQUEST));
    }

    pub fn cut(&self) {
        self.seen().links.iter().for_each(|link| link.cut());
    }

    /// The tables since the last call, once every commit so far has been witnessed.
    pub fn take_tables(&self) -> Vec<Vec<String>> {
        let is_witnessed = |link: &Arc<Link>| link.commit.lock().unwrap().is_none();
        wait_until("the commit's reply", || {
            self.seen().links.iter().all(is_witnessed)
        })
        .unwrap();
        std::mem::take(&mut self.seen().tables)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        let _ = UnixStream::connect(self.run_dir.join("br0.mgmt"));
    }
}

impl Shared {
    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    fn accept(self: Arc<Self>, listener: &UnixListener, target: &Path) {
        let clients = listener.incoming().map_while(Result::ok);
        for client in clients.take_while(|_| !self.closed.load(Ordering::SeqCst)) {
            let Ok(switch) = UnixStream::connect(target) else {
                continue;
            };
            let link = Arc::new(Link {
                client,
                switch,
                client_turn: Mutex::default(),
                commit: Mutex::default(),
                failed: AtomicBool::new(false),
                spared: AtomicBool::new(false),
                is_side: AtomicBool::new(false),
            });
            self.seen().links.push(link.clone());
            for pump in [Self::to_switch, Self::to_client] {
                let (shared, link) = (self.clone(), link.clone());
                thread::spawn(move || {
                    pump(&shared, &link);
                    link.cut();
                });
            }
        }
    }

    fn to_switch(&self, link: &Arc<Link>) {
        let mut members = None;
        for mut message in messages(&link.client) {
            if self.refuses_monitors.load(Ordering::SeqCst) && asks_for_monitor(&message) {
                // With a subtype that it does not know, the switch itself refuses, and in turn.
                message[8..10].fill(0x77);
            }
            let point = match (message[1], message.get(13)) {
                _ if message[0] != VERSION => {
                    link.is_side.store(true, Ordering::SeqCst);
                    None
                }
                (BUNDLE_CONTROL, Some(&OPEN)) => {
                    members = Some(0);
                    Some(Point::Open)
                }
                (BUNDLE_CONTROL, Some(&COMMIT)) => Some(Point::Commit),
                (BUNDLE_ADD, _) => {
                    let index = members.unwrap_or_default();
                    members = Some(index + 1);
                    Some(Point::Add(index))
                }
                (BARRIER, ..) => members.take().map(|_| Point::Barrier),
                (FLOW_MOD | GROUP_MOD, ..) => {
                    self.seen().unbundled += 1;
                    None
                }
                (ECHO_REPLY, ..) => {
                    self.seen().echoes.push(members);
                    None
                }
                _ => None,
            };
            if !self.passes(point, link) {
                continue;
            }
            if point == Some(Point::Open) {
                link.failed.store(false, Ordering::SeqCst);
            }
            if point == Some(Point::Commit) {
                *link.commit.lock().unwrap() = Some(xid(&message));
                self.seen().commits += 1;
            }
            if (&link.switch).write_all(&message).is_err() {
                return;
            }
        }
    }

    fn to_client(&self, link: &Arc<Link>) {
        for mut message in messages(&link.switch) {
            if message[1] == ERROR {
                // Open vSwitch 2.17 refuses in the version that it has a monitor in.
                if self.refuses_monitors.load(Ordering::SeqCst) && message[8..12] == *BAD_STAT {
                    message[0] = 1;
                }
                self.seen().errors += 1;
                link.failed.store(true, Ordering::SeqCst);
            }
            let mut point = match message[1] {
                HELLO => Some(Point::Hello),
                BARRIER_REPLY if message[0] == VERSION => Some(Point::BarrierReply),
                _ => None,
            };
            if *link.commit.lock().unwrap() == Some(xid(&message)) {
                self.witness(link);
                point = Some(Point::CommitReply);
            }
            if self.passes(point, link) {
                link.tell_client(&message);
            }
        }
        if link.commit.lock().unwrap().is_some() {
            self.witness(link);
        }
        self.seen().links.retain(|other| !Arc::ptr_eq(other, link));
    }

    /// A switch that cannot be dumped is dead, and has no flows.
    fn witness(&self, link: &Link) {
        let lab = self.lab.upgrade();
        let table = lab.and_then(|lab| lab.ovs.dump_flows("br0").ok());
        self.seen().tables.extend(table);
        *link.commit.lock().unwrap() = None;
    }

    fn passes(&self, point: Option<Point>, link: &Arc<Link>) -> bool {
        let point = point.filter(|_| !link.spared.load(Ordering::SeqCst));
        let trap = self.seen().trap.take_if(|(at, _)| Some(*at) == point);
        let Some((_, test)) = trap else {
            return true;
        };
        let (link, (pass, verdict)) = (link.clone(), mpsc::channel());
        let _ = test.send(Held { link, pass });
        verdict.recv().unwrap_or(false)
    }
}

fn asks_for_monitor(message: &[u8]) -> bool {
    message[..2] == [VERSION, MULTIPART_REQUEST] && message.get(8..10) == Some(FLOW_MONITOR)
}

fn xid(message: &[u8]) -> [u8; 4] {
    message[4..8].try_into().unwrap()
}

fn messages(stream: &UnixStream) -> impl Iterator<Item = Vec<u8>> {
    let mut reader = BufReader::new(stream);
    std::iter::from_fn(move || {
        let mut message = vec![0; 8];
        reader.read_exact(&mut message).ok()?;
        message.resize(u16::from_be_bytes([message[2], message[3]]).into(), 0);
        reader.read_exact(&mut message[8..]).ok()?;
        Some(message)
    })
}
