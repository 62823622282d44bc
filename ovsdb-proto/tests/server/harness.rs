//! A database of our own schema, and the least that drives a session over a socket.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use ovs_sandbox::{Sandbox, wait_until};
use ovsdb_proto::{
    Event, Monitor, Operation, Outcome, RowEvent, Session, SessionError, TransactError,
    Transaction, TransactionId, Values,
};

pub const SCHEMA: &str = include_str!("test.ovsschema");

pub type Verdict = Result<Vec<Outcome>, TransactError>;

pub struct Server(pub Sandbox);

impl Server {
    pub fn standalone() -> Self {
        Self::start(&["create", "test.db", "test.ovsschema"])
    }

    /// Only a cluster keeps the history that lets a monitor resume. One member is enough.
    pub fn clustered() -> Self {
        Self::start(&[
            "create-cluster",
            "test.db",
            "test.ovsschema",
            "unix:raft.sock",
        ])
    }

    fn start(create: &[&str]) -> Self {
        let server = Self(Sandbox::start().unwrap());
        std::fs::write(server.0.dir().join("test.ovsschema"), SCHEMA).unwrap();
        server.run("ovsdb-tool", create);
        let file = server.0.dir().join("test.db");
        server
            .0
            .appctl([
                "-t",
                "ovsdb-server",
                "ovsdb-server/add-db",
                file.to_str().unwrap(),
            ])
            .unwrap();
        wait_until("the database to be served", || {
            Peer::new(Monitor::new("Test")).connect(&server).is_ok()
        })
        .unwrap();
        server
    }

    pub fn run(&self, program: &str, args: &[&str]) -> String {
        let output = self
            .0
            .command(program)
            .current_dir(self.0.dir())
            .args(args)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn peer(&self, monitor: Monitor) -> Peer {
        let mut peer = Peer::new(monitor);
        peer.connect(self).unwrap();
        peer
    }
}

pub struct Peer {
    pub session: Session,
    pub changes: Vec<RowEvent>,
    /// All that the server has sent on the latest connection.
    pub received: Vec<u8>,
    verdicts: BTreeMap<TransactionId, Verdict>,
    socket: Option<UnixStream>,
}

impl Peer {
    pub fn new(monitor: Monitor) -> Self {
        Self {
            session: Session::new(monitor),
            changes: Vec::new(),
            received: Vec::new(),
            verdicts: BTreeMap::new(),
            socket: None,
        }
    }

    pub fn connect(&mut self, server: &Server) -> Result<(), SessionError> {
        let socket = UnixStream::connect(server.0.db_socket()).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        self.socket = Some(socket);
        self.received.clear();
        self.session.handle_connect(Instant::now())?;
        self.run_until(|peer| peer.session.is_synced())
    }

    pub fn disconnect(&mut self) {
        self.socket = None;
        self.session.handle_disconnect();
    }

    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), SessionError> {
        while !done(self) {
            let socket = self.socket.as_mut().unwrap();
            socket
                .write_all(&self.session.poll_transmit().unwrap_or_default())
                .unwrap();
            // Small, so that most messages arrive in pieces.
            let mut buffer = [0; 61];
            let length = socket.read(&mut buffer).unwrap();
            assert_ne!(length, 0, "the server hung up");
            self.received.extend(&buffer[..length]);
            self.session
                .handle_input(Instant::now(), &buffer[..length])?;
            while let Some(event) = self.session.poll_event() {
                match event {
                    Event::Changed(changes) => self.changes.extend(changes),
                    Event::Completed(id, verdict) => {
                        assert!(self.verdicts.insert(id, verdict).is_none())
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    pub fn verdict(&mut self, id: TransactionId) -> Verdict {
        self.run_until(|peer| peer.verdicts.contains_key(&id))
            .unwrap();
        self.verdicts.remove(&id).unwrap()
    }

    pub fn transact(&mut self, operations: impl IntoIterator<Item = Operation>) -> Verdict {
        let id = self.session.transact(Transaction::from_iter(operations))?;
        self.verdict(id)
    }

    /// The server sends a client's pending updates before the reply to any transaction of its.
    pub fn catch_up(&mut self) {
        self.transact([]).unwrap();
    }

    pub fn names(&self) -> Vec<&str> {
        let rows = self.session.replica().rows("Item");
        let mut names: Vec<_> = rows
            .map(|(_, row)| row.get("name").unwrap().as_str().unwrap())
            .collect();
        names.sort_unstable();
        names
    }
}

pub fn item(name: &str) -> Values {
    Values::new().set("name", name)
}

pub fn insert(name: &str) -> Operation {
    Operation::insert("Item", item(name))
}
