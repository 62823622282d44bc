//! Fills a bundle for an empty bridge while the caller is still loading its flows.
//!
//! The bundle is a guess, and only the first plan can commit it. That plan takes it over if it
//! writes every key in it, and otherwise discards it. So a wrong guess costs time and nothing else.

use std::collections::VecDeque;

use ofproto::message::{FlowMod, Frame, Message, ReplyBody};
use ofproto::{Flow, FlowFlags, Link};

use super::desired::Keys;
use super::plan::{Op, Plan, is_default_normal};
use crate::model::needs;
use crate::openflow::{Fault, OpenBundle, Outbox};
use crate::vswitch::PortMap;

#[derive(Debug, Default)]
pub(super) struct Ahead {
    waiting: VecDeque<Flow>,
    sent: Vec<Flow>,
    /// It stays after a discard, so that the switch's late answers are recognised.
    bundle: Option<OpenBundle>,
    is_over: bool,
}

/// A bundle that a plan has taken over.
#[derive(Debug)]
pub(super) struct HeadStart {
    pub(super) bundle: OpenBundle,
    /// By key id: whether the bundle has the desired flow already.
    pub(super) has: Vec<bool>,
}

impl Ahead {
    pub(super) fn add(&mut self, flows: Vec<Flow>) {
        if !self.is_over {
            self.waiting.extend(flows);
        }
    }

    /// Forgets the flows, and takes no more.
    pub(super) fn stop(&mut self) {
        (self.waiting, self.sent, self.is_over) = (VecDeque::new(), Vec::new(), true);
    }

    /// The bundle has gone with its connection, or to a plan.
    pub(super) fn forget_bundle(&mut self) {
        self.stop();
        self.bundle = None;
    }

    pub(super) fn give_up(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        let open = self.bundle.filter(|_| !self.is_over);
        self.stop();
        open.map_or(Ok(()), |bundle| bundle.discard(outbox))
    }

    /// Encodes more flows, as far as they need nothing that the bridge may lack.
    pub(super) fn fill(
        &mut self,
        ports: Option<&PortMap>,
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        while !outbox.is_full()
            && let Some(mut flow) = self.waiting.pop_front()
        {
            if ports.is_none() && flow.port_names().next().is_some() {
                self.waiting.push_front(flow);
                break;
            }
            if !stands_alone(&flow) || flow.link(|name| ports?.resolve(name)) != Link::Complete {
                continue;
            }
            let bundle = match self.bundle {
                Some(bundle) => bundle,
                None => *self.bundle.insert(OpenBundle::open(outbox)?),
            };
            // The plan reports a flow that this version cannot carry.
            if bundle
                .add(&Message::FlowMod(FlowMod::add(flow.view())), outbox)
                .is_ok()
            {
                self.sent.push(flow);
            }
        }
        Ok(())
    }

    /// Returns whether the message was about the bundle.
    pub(super) fn handle(
        &mut self,
        xid: u32,
        message: &Message<'_>,
        outbox: &mut Outbox,
    ) -> Result<bool, Fault> {
        let is_ours = self.bundle.is_some_and(|it| it.id() == xid);
        if is_ours && matches!(message, Message::Error(_)) {
            self.give_up(outbox)?;
        }
        Ok(is_ours)
    }

    /// Gives the bundle to the first plan, if committing both does just what the plan alone would.
    pub(super) fn hand_to(
        &mut self,
        plan: &Plan,
        keys: &Keys,
        outbox: &mut Outbox,
    ) -> Result<Option<HeadStart>, Fault> {
        let open = self.bundle.filter(|_| !self.is_over);
        let Some((bundle, has)) = open.and_then(|it| Some((it, self.match_with(plan, keys)?)))
        else {
            return self.give_up(outbox).map(|()| None);
        };
        self.forget_bundle();
        Ok(Some(HeadStart { bundle, has }))
    }

    fn match_with(&self, plan: &Plan, keys: &Keys) -> Option<Vec<bool>> {
        let mut is_written = vec![false; keys.capacity()];
        for op in &plan.ops {
            match op {
                Op::Write(id) => is_written[*id as usize] = true,
                Op::Delete(_) | Op::Edit(_) => {}
                Op::Sweep(_) | Op::PutBack(_) => return None,
            }
        }
        let mut has = vec![false; keys.capacity()];
        for flow in self.sent.iter().map(Flow::view) {
            let id = keys.find(flow).filter(|&id| is_written[id as usize])?;
            // Any other flow is overwritten later in the bundle.
            has[id as usize] = keys.wanted(id)? == flow;
        }
        Some(has)
    }
}

fn stands_alone(flow: &Flow) -> bool {
    let view = flow.view();
    needs(view).next().is_none()
        && view.tunnel_option_lengths().next().is_none()
        && flow.table_names().next().is_none()
        && !view.flags().contains(FlowFlags::CHECK_OVERLAP)
}

/// Whether the message is part of a dump, and has a flow that the switch did not give itself.
pub(super) fn shows_flows(frame: &Frame) -> bool {
    let Ok(Message::MultipartReply(reply)) = frame.decode() else {
        return false;
    };
    let ReplyBody::Flows(entries) = reply.body() else {
        return false;
    };
    entries.iter().any(|it| !is_default_normal(it.flow()))
}
