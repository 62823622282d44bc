//! Stands before a real daemon, and can answer one request in its place.
//!
//! From then on, new connections wait for [`Proxy::relent`], so that a test can see the outage.

use std::io::{self, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

pub type Chunks = Box<dyn Iterator<Item = Vec<u8>> + Send>;
/// Gives the answer, if this is the request that it waits for.
type Trap = Box<dyn Fn(&[u8]) -> Option<Chunks> + Send>;
pub type ReadMessage = fn(&mut BufReader<UnixStream>) -> Option<Vec<u8>>;

#[derive(Clone, Default)]
pub struct Proxy {
    trap: Arc<Mutex<Option<Trap>>>,
    is_closed: Arc<(Mutex<bool>, Condvar)>,
    /// The lock on each keeps two writers' messages apart.
    clients: Arc<Mutex<Vec<Arc<Mutex<UnixStream>>>>>,
}

impl Proxy {
    pub fn start(path: &Path, target: PathBuf, read: ReadMessage) -> Self {
        let (proxy, listener) = (Self::default(), UnixListener::bind(path).unwrap());
        let acceptor = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let (is_closed, opened) = &*acceptor.is_closed;
                drop(opened.wait_while(is_closed.lock().unwrap(), |it| *it));
                acceptor.serve(client, UnixStream::connect(&target)?, read)?;
            }
            io::Result::Ok(())
        });
        proxy
    }

    fn serve(
        &self,
        client: UnixStream,
        mut server: UnixStream,
        read: ReadMessage,
    ) -> io::Result<()> {
        let mut requests = BufReader::new(client.try_clone()?);
        let mut replies = BufReader::new(server.try_clone()?);
        let client = Arc::new(Mutex::new(client));
        self.clients.lock().unwrap().push(client.clone());
        let (proxy, to_client) = (self.clone(), client.clone());
        thread::spawn(move || {
            while let Some(reply) = read(&mut replies) {
                let _ = to_client.lock().unwrap().write_all(&reply);
            }
        });
        thread::spawn(move || {
            while let Some(request) = read(&mut requests) {
                let mut trap = proxy.trap.lock().unwrap();
                let answer = trap.as_ref().and_then(|trap| trap(&request));
                trap.take_if(|_| answer.is_some());
                drop(trap);
                match answer {
                    Some(chunks) => proxy.send(&client, chunks),
                    None => _ = server.write_all(&request),
                }
            }
            let _ = server.shutdown(Shutdown::Both);
        });
        Ok(())
    }

    pub fn answer_once(&self, trap: impl Fn(&[u8]) -> Option<Chunks> + Send + 'static) {
        *self.trap.lock().unwrap() = Some(Box::new(trap));
    }

    /// Sends these unasked over the first connection, until it is closed.
    pub fn inject(&self, chunks: Chunks) {
        let client = self.clients.lock().unwrap()[0].clone();
        let proxy = self.clone();
        thread::spawn(move || proxy.send(&client, chunks));
    }

    pub fn relent(&self) {
        *self.is_closed.0.lock().unwrap() = false;
        self.is_closed.1.notify_all();
    }

    fn send(&self, client: &Mutex<UnixStream>, mut chunks: Chunks) {
        *self.is_closed.0.lock().unwrap() = true;
        let mut client = client.lock().unwrap();
        let _ = chunks.try_for_each(|chunk| client.write_all(&chunk));
    }
}
