//! The product's end of the wires: what it reads, and what it says and sends.

use bytes::{Bytes, BytesMut};
use ofproto::message::{Frame, Message};
use ovsdb_proto::frame::Framer;

use super::{LINKS, World};
use crate::reconciler::{Fault, Output};
use crate::simulation::script::{Lane, Link, Point};
use crate::simulation::verdict::{Broken, Verdict};
use crate::simulation::wire::{Inbound, Outbound, frame, point_of};

/// Stands between the product and the wire, to make it act as if it had a bug.
pub(in crate::simulation) trait Tamper {
    /// What the product reads in place of a message.
    fn read(&mut self, _: Link, message: Bytes) -> Option<Bytes> {
        Some(message)
    }
    /// What the switch gets in place of a message, and what the product is told at once.
    fn write(&mut self, message: Frame) -> (Option<Frame>, Option<Bytes>) {
        (Some(message), None)
    }
}

impl World<'_> {
    /// Has the product read the next message, or a piece of it.
    pub(super) fn deliver(&mut self, link: Link) -> Verdict {
        let Some(Inbound::Message(message, tick, read)) = self.wire(link).inbound.pop_front()
        else {
            self.close(link);
            return Ok(());
        };
        let mut piece = Some(message.slice(read..));
        if self.tamper.is_none() && self.roll(8) == 1 {
            let end = read + self.roll(message.len() - read);
            piece = Some(message.slice(read..end));
            (self.wire(link).inbound).push_front(Inbound::Message(message, tick, end));
        } else {
            self.record(Lane::From(link), &message);
            let tick = self.wire(link).read_up_to(tick);
            if link == Link::Switch {
                let frame = frame(&message);
                (self.oracle).read(&frame.message().expect("a valid reply"), tick);
            }
            // The database's handshake says nothing of ports.
            let has_ports = || {
                message
                    .windows(6)
                    .any(|text| text == b"ofport" || text == b"delete")
            };
            if link == self.port_source()
                && (link == Link::Switch || self.agent.session.is_synced() && has_ports())
            {
                self.oracle.knowledge.heard_of_ports = tick;
            }
            if let Some(tamper) = &mut self.tamper {
                piece = tamper.read(link, message);
            }
        }
        let mut piece = Vec::from(piece.unwrap_or_default());
        if let Some((offset, bits)) = self.wire(link).corruption.take_if(|_| !piece.is_empty()) {
            let at = usize::from(offset) % piece.len();
            piece[at] ^= bits;
            self.oracle.deceived = true;
        }
        match self.agent.read(link, &piece, self.now) {
            Err(error) if !self.oracle.deceived => return Err(Broken::Quarrel(error)),
            Err(_) => self.close(link),
            Ok(()) => {}
        }
        self.drain().map(drop)
    }

    pub(super) fn record(&mut self, lane: Lane, message: &Bytes) {
        (self.transcript.iter_mut()).for_each(|all| all.push((lane, message.clone())));
    }

    /// Lets the product act on what it has read, and on the time.
    pub(super) fn turn(&mut self) -> Verdict {
        let now = self.now;
        for link in LINKS {
            if self.wire(link).reconnect_at.is_some_and(|at| at <= now) {
                self.wire(link).connect();
                self.agent.connect(link, now);
                if link == Link::Switch {
                    self.oracle.connected(self.tick);
                }
            }
        }
        if self.agent.session.handle_timeout(now).is_err() {
            self.close(Link::Database);
        }
        loop {
            match self.agent.reconciler.advance(now) {
                Ok(()) => {}
                Err(Fault::Silent(_)) => self.close(Link::Switch),
                Err(_) if self.oracle.deceived => self.close(Link::Switch),
                Err(fault) => return Err(Broken::Quarrel(fault.to_string())),
            }
            if !self.drain()? {
                break;
            }
            self.count_move()?;
        }
        if self.wire(Link::Switch).is_quiet() {
            self.oracle.knowledge.rested();
        }
        Ok(())
    }

    /// Takes all that the product has to say. Returns whether that gave it more to do.
    fn drain(&mut self) -> Result<bool, Broken> {
        let mut again = false;
        while let Some(output) = self.agent.reconciler.poll_output() {
            let bridge = &self.ovs.switch().bridge;
            match output {
                Output::Event(crate::Event::Synced(report)) => {
                    self.oracle.synced(report.held(), bridge)?
                }
                Output::Settled(id, result) => {
                    (self.oracle).settled(id, result.map(|report| report.held()), bridge)?
                }
                Output::Transact(transaction) => {
                    self.agent.transact(transaction, self.now);
                    again = true;
                }
                _ => {}
            }
        }
        if let Some(bytes) = self.agent.session.poll_transmit() {
            let (mut bytes, mut framer) = (BytesMut::from(bytes), Framer::default());
            while let Some(frame) = framer.split(&mut bytes).expect("valid JSON") {
                let message = Outbound::Message(frame.as_bytes().to_vec().into(), None, None);
                self.wire(Link::Database).outbound.push_back(message);
            }
        }
        loop {
            let bytes = self.agent.reconciler.poll_transmit(self.now);
            let mut bytes = BytesMut::from(bytes.expect("messages that fit"));
            if bytes.is_empty() {
                return Ok(again);
            }
            while let Some(frame) = Frame::split(&mut bytes).expect("valid framing") {
                self.transmit(frame)?;
            }
        }
    }

    fn transmit(&mut self, frame: Frame) -> Verdict {
        let (frame, answer) = match &mut self.tamper {
            Some(tamper) => tamper.write(frame),
            None => (Some(frame), None),
        };
        if let Some(frame) = frame {
            let message = frame.message().expect("a valid request");
            let point = point_of(&message);
            point.inspect(|&point| self.oracle.knowledge.wrote(point));
            let writes = matches!(point, Some(Point::Commit | Point::MeterMod))
                || matches!(message, Message::FlowMod(_) | Message::GroupMod(_));
            self.writes += usize::from(writes || point == Some(Point::Member));
            let promise = writes.then(|| self.oracle.promise(point));
            let item = Outbound::Message(frame.as_bytes().to_vec().into(), point, promise);
            self.wire(Link::Switch).outbound.push_back(item);
        }
        answer.map_or(Ok(()), |answer| {
            (self.agent.read(Link::Switch, &answer, self.now)).map_err(Broken::Quarrel)
        })
    }
}
