//! The socket of a side connection, which is open for as long as the bridge wants it.

use std::future::pending;
use std::io;
use std::time::Instant;

use super::socket::Socket;
use super::transport::Remote;
use crate::bridge::Bridge;
use crate::openflow::{Fault, Side};

pub(super) struct SideSocket {
    side: Side,
    socket: Option<Socket>,
    error: Option<io::Error>,
}

impl SideSocket {
    pub(super) fn both() -> [Self; 2] {
        Side::BOTH.map(|side| Self {
            side,
            socket: None,
            error: None,
        })
    }

    /// Waits until something happens. Cancelling it loses nothing.
    pub(super) async fn activity(&mut self, now: Instant) {
        match &mut self.socket {
            Some(socket) => self.error = socket.activity(now).await.err(),
            None => pending().await,
        }
    }

    /// Gives the bridge what has arrived. An error is the main connection's.
    pub(super) fn receive(&mut self, bridge: &mut Bridge, now: Instant) -> Result<(), Fault> {
        let mut failure = self.error.take().map(|error| error.to_string());
        while let Some(Socket::Open(open)) = &mut self.socket {
            match open.next_frame() {
                Ok(Some(frame)) => bridge.handle_side_frame(self.side, &frame, now)?,
                Ok(None) => break,
                Err(fault) => {
                    failure = Some(fault.to_string());
                    break;
                }
            }
        }
        match failure {
            Some(reason) => bridge.handle_side_lost(self.side, &reason, now),
            None => Ok(()),
        }
    }

    /// Opens or closes the socket, and takes what the bridge has to send.
    pub(super) fn transmit(&mut self, bridge: &mut Bridge, switch: &Remote) {
        if !bridge.wants_side(self.side) {
            self.socket = None;
            return;
        }
        let socket = self
            .socket
            .get_or_insert_with(|| Socket::connect_again(switch.clone()));
        if let Socket::Open(open) = socket
            && open.outgoing.is_empty()
        {
            open.outgoing = bridge.poll_side_transmit(self.side);
        }
    }
}
