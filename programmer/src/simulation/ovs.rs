//! Open vSwitch as a script sees it, be it the model or the real one.

use bytes::Bytes;

use super::database::Database;
use super::edit::Modification;
use super::rules::{Port, Ports};
use super::script::{Event, Link, Setup};
use super::switch::Switch;

/// Each call returns once the daemons have done all that it causes.
pub(super) trait Ovs {
    fn connect(&mut self, link: Link);
    fn disconnect(&mut self, link: Link);
    /// Has the server read one message.
    fn send(&mut self, link: Link, message: &[u8]);
    /// What the server has written since the last call.
    fn receive(&mut self, link: Link) -> Vec<Bytes>;
    fn disturb(&mut self, event: Event);
    /// Has another program make one atomic change.
    fn edit(&mut self, edits: Vec<Modification>);
    /// Whether the switch has yet to act on a change in the database.
    fn is_behind(&self) -> bool;
    fn reconfigure(&mut self);
    /// The ports, as that server would give them.
    fn ports(&self, link: Link) -> Ports;
    fn switch(&mut self) -> &mut Switch;
}

#[derive(Debug)]
pub(super) struct Model {
    switch: Switch,
    database: Database,
}

impl Model {
    pub(super) fn new(setup: Setup) -> Self {
        let (switch, database) = (Switch::new(setup), Database::new(setup.standalone));
        let mut model = Self { switch, database };
        for port in Port::PLAIN {
            model.disturb(Event::Plug(port, port.first_number()));
        }
        model.reconfigure();
        model
    }
}

impl Ovs for Model {
    fn connect(&mut self, link: Link) {
        if link == Link::Switch {
            self.switch.connect();
        }
    }

    fn disconnect(&mut self, link: Link) {
        match link {
            Link::Switch => self.switch.disconnect(),
            Link::Database => self.database.disconnect(),
        }
    }

    fn send(&mut self, link: Link, message: &[u8]) {
        match link {
            Link::Switch => self.switch.handle(message),
            Link::Database => self.database.handle(message),
        }
    }

    fn receive(&mut self, link: Link) -> Vec<Bytes> {
        std::mem::take(match link {
            Link::Switch => &mut self.switch.output,
            Link::Database => &mut self.database.output,
        })
    }

    fn disturb(&mut self, event: Event) {
        self.switch.disturb(event);
        self.database.disturb(event);
    }

    fn edit(&mut self, edits: Vec<Modification>) {
        self.switch.edit(edits);
    }

    fn is_behind(&self) -> bool {
        self.database.unapplied
    }

    fn reconfigure(&mut self) {
        self.database.reconfigure();
        self.switch.set_ports(self.database.ports());
    }

    fn ports(&self, link: Link) -> Ports {
        match link {
            Link::Switch => self.switch.ports.clone(),
            Link::Database => self.database.ports(),
        }
    }

    fn switch(&mut self) -> &mut Switch {
        &mut self.switch
    }
}
