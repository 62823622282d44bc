//! Several `ovsdb-server`s that share one database through Raft.

use std::ffi::OsStr;
use std::fs;
use std::path::{self, Path, PathBuf};

use crate::{Daemon, Error, Result, Sandbox, tools, wait_until};

/// A private cluster on Unix sockets. Its servers are numbered from 0.
///
/// A method that is given the number of no server panics.
#[derive(Debug)]
pub struct Cluster {
    database: String,
    schema: PathBuf,
    servers: Vec<Sandbox>,
}

impl Cluster {
    /// Starts `size` servers on an empty database, and waits until all have joined.
    pub fn start(schema: impl AsRef<Path>, size: usize) -> Result<Self> {
        let schema = path::absolute(schema).map_err(|cause| Error::io("find the schema", cause))?;
        let first = Sandbox::idle(None)?;
        let name = ovsdb_tool(&first, [OsStr::new("schema-name"), schema.as_os_str()])?;
        let others = (1..size).map(|_| Sandbox::idle(None));
        let cluster = Self {
            database: name.trim().to_owned(),
            schema,
            servers: [Ok(first)]
                .into_iter()
                .chain(others)
                .collect::<Result<_>>()?,
        };
        cluster.form()?;
        Ok(cluster)
    }

    /// Kills the servers, and starts them at the same addresses as a new cluster with no rows.
    pub fn wipe(&self) -> Result<()> {
        for server in &self.servers {
            // It may be down already.
            let _ = server.kill(Daemon::Database);
            let removed = fs::remove_file(server.dir().join("conf.db"));
            removed.map_err(|cause| Error::io("remove a database", cause))?;
        }
        self.form()
    }

    /// Each server's address for clients, as `unix:PATH`.
    pub fn remotes(&self) -> Vec<String> {
        self.servers.iter().map(client_address).collect()
    }

    /// One server's sandbox, for its log and for commands. No switch runs in it.
    pub fn server(&self, server: usize) -> &Sandbox {
        &self.servers[server]
    }

    /// Waits until exactly one of the servers that answer is the leader, and gives its number.
    pub fn leader(&self) -> Result<usize> {
        let leads = |&server: &usize| {
            self.status(server)
                .is_some_and(|status| status.contains("Role: leader"))
        };
        let mut leaders = Vec::new();
        wait_until("the cluster to have one leader", || {
            leaders = (0..self.servers.len()).filter(leads).collect();
            leaders.len() == 1
        })?;
        Ok(leaders[0])
    }

    /// Ends a server as `kill -9` does.
    pub fn kill(&self, server: usize) -> Result<()> {
        self.servers[server].kill(Daemon::Database)
    }

    /// Starts a server that was killed. It may not have caught up yet: see [`joined`](Self::joined).
    pub fn launch(&self, server: usize) -> Result<()> {
        self.servers[server].launch(Daemon::Database)
    }

    /// Freezes a server with SIGSTOP.
    pub fn stall(&self, server: usize) -> Result<()> {
        self.servers[server].stall(Daemon::Database)
    }

    /// Lets a stalled server go on.
    pub fn resume(&self, server: usize) -> Result<()> {
        self.servers[server].resume(Daemon::Database)
    }

    /// Parts a server from the others, until it is killed. It goes on answering clients.
    pub fn cut_off(&self, server: usize) -> Result<()> {
        self.control(server, ["cluster/failure-test", "stop-raft-rpc"])
            .map(drop)
    }

    /// Waits until a server is a member that knows its leader and has applied its whole log.
    pub fn joined(&self, server: usize) -> Result<()> {
        wait_until(&format!("server {server} to join its cluster"), || {
            self.status(server).is_some_and(|status| {
                status.contains("Status: cluster member")
                    && status.contains("Entries not yet applied: 0")
                    && !status.contains("Leader: unknown")
            })
        })
    }

    fn form(&self) -> Result<()> {
        let seed = raft_address(&self.servers[0]);
        for (number, server) in self.servers.iter().enumerate() {
            if number == 0 {
                let create = ["create-cluster", "conf.db"].map(OsStr::new);
                let contents = [self.schema.as_os_str(), OsStr::new(&seed)];
                ovsdb_tool(server, create.into_iter().chain(contents))?;
            } else {
                let address = raft_address(server);
                ovsdb_tool(
                    server,
                    ["join-cluster", "conf.db", &self.database, &address, &seed],
                )?;
            }
            server.launch(Daemon::Database)?;
            self.joined(number)?;
        }
        Ok(())
    }

    fn status(&self, server: usize) -> Option<String> {
        let answers = self.servers[server].daemons.answers(Daemon::Database);
        answers.then(|| {
            self.control(server, ["cluster/status", &self.database])
                .ok()
        })?
    }

    fn control(&self, server: usize, command: [&str; 2]) -> Result<String> {
        self.servers[server].appctl(["-t", "ovsdb-server"].into_iter().chain(command))
    }
}

fn ovsdb_tool(server: &Sandbox, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
    let mut command = server.command("ovsdb-tool");
    tools::run(command.current_dir(server.dir()).args(args), "")
}

fn raft_address(server: &Sandbox) -> String {
    format!("unix:{}/raft.sock", server.dir().display())
}

fn client_address(server: &Sandbox) -> String {
    format!("unix:{}", server.db_socket().display())
}
