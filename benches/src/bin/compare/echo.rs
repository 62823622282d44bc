//! A relay in front of the switch that asks flow-sync for echoes, and times its answers.

use std::io::{Read, Write};
use std::mem;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use bytes::BytesMut;
use ofproto::Version;
use ofproto::message::{Frame, Message};

use crate::arena::{Arena, BRIDGE};
use crate::measure;

const INTERVAL: Duration = Duration::from_millis(50);
/// The switch's own echoes have xid 0, and flow-sync counts up from 1.
const XID: u32 = u32::MAX;
/// The version that flow-sync and the switch agree on.
const VERSION: Version = Version::V1_5;

/// Runs `apply` through the relay, and returns the seconds that each echo took.
pub(crate) fn during_apply(arena: &Arena) -> Result<Vec<f64>> {
    let path = arena.ovs.dir().join("relay.sock");
    let listener = UnixListener::bind(&path)?;
    let switch = UnixStream::connect(arena.ovs.mgmt_socket(BRIDGE))?;
    let relay = thread::spawn(move || relay(&listener.accept()?.0, &switch));
    let target = format!("unix:{}", path.display());
    measure::sample(arena, &arena.flow_sync, &["apply", "--exclusive", &target])?;
    let seconds = relay.join().map_err(|_| anyhow!("the relay panicked"))??;
    ensure!(!seconds.is_empty(), "flow-sync answered no echo");
    Ok(seconds)
}

fn relay(client: &UnixStream, switch: &UnixStream) -> Result<Vec<f64>> {
    let to_client = &Mutex::new(client);
    let send = move |bytes: &[u8]| match to_client.lock() {
        Ok(mut client) => Ok(client.write_all(bytes)?),
        Err(_) => Err(anyhow!("the relay panicked")),
    };
    let start = Instant::now();
    let ask = move || {
        let mut request = BytesMut::new();
        let sent = start.elapsed().as_secs_f64().to_be_bytes();
        Message::EchoRequest(&sent).encode_as(VERSION, XID, &mut request)?;
        send(&request)
    };
    let mut seconds: Vec<f64> = Vec::new();
    thread::scope(|scope| {
        // Either thread ends, with an error or without, when flow-sync has gone.
        scope.spawn(move || {
            let mut greeted = false;
            let deliver = |bytes: &[u8]| {
                send(bytes)?;
                // The first echo follows the hello at once, so that even a short run answers one.
                if !bytes.is_empty() && !mem::replace(&mut greeted, true) {
                    ask()?;
                    scope.spawn(move || -> Result<()> {
                        loop {
                            thread::sleep(INTERVAL);
                            ask()?;
                        }
                    });
                }
                Ok(())
            };
            each_batch(switch, |_| true, deliver)
        });
        let is_for_switch = |frame: &Frame| {
            if frame.xid() == XID
                && let Ok(Message::EchoReply(payload)) = frame.decode()
                && let Ok(sent) = payload.try_into()
            {
                seconds.push(start.elapsed().as_secs_f64() - f64::from_be_bytes(sent));
            }
            frame.xid() != XID
        };
        // An exit with an echo unread resets the connection.
        let _ = each_batch(client, is_for_switch, |bytes| {
            Ok((&*switch).write_all(bytes)?)
        });
        switch.shutdown(Shutdown::Both)
    })?;
    Ok(seconds)
}

/// Hands the whole messages of each read that `keep` accepts to `deliver`, until the stream ends.
fn each_batch(
    mut from: &UnixStream,
    mut keep: impl FnMut(&Frame) -> bool,
    mut deliver: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let (mut buffer, mut chunk) = (BytesMut::new(), vec![0; 1 << 17]);
    loop {
        let count = from.read(&mut chunk)?;
        if count == 0 {
            return Ok(());
        }
        buffer.extend_from_slice(&chunk[..count]);
        let mut batch: Vec<u8> = Vec::new();
        while let Some(frame) = Frame::split(&mut buffer)? {
            if keep(&frame) {
                batch.extend_from_slice(frame.as_bytes());
            }
        }
        deliver(&batch)?;
    }
}
