//! An agent may spawn any of the library's futures. No signature says so, so the listings of the
//! public API cannot hold that promise. The compiler checks it here.
#![expect(dead_code, reason = "these only have to compile")]

use flow_programmer::database::{self, Changes, Client};
use flow_programmer::overlay::{Fleet, FleetDriver, Overlay};
use flow_programmer::{
    Driver, Events, PacketIn, Programmer, Revision, Subscription, TrackedConnections,
};
use ofproto::message::{FlowFilter, Message, PortConfig};

fn is_send(_: impl Future + Send) {}

fn of_a_bridge(bridge: Programmer, driver: Driver, revision: Revision) {
    is_send(bridge.dump());
    is_send(bridge.flow_counters(FlowFilter::default()));
    is_send(bridge.forget(flow_programmer::guard::Forget::Held));
    is_send(bridge.last_good());
    is_send(bridge.pause());
    is_send(bridge.saved());
    is_send(bridge.resume());
    is_send(bridge.scope_counters(""));
    is_send(bridge.status());
    is_send(driver.run());
    is_send(revision.settled());
}

fn of_requests(bridge: Programmer, revision: Revision, packet: PacketIn) {
    let config = PortConfig::empty();
    is_send(bridge.flush_conntrack(&TrackedConnections::in_zone(0)));
    is_send(bridge.group_stats());
    is_send(bridge.meter_stats());
    is_send(bridge.modify_port(packet.in_port().into(), config, config));
    is_send(bridge.port_stats());
    is_send(bridge.ports());
    is_send(bridge.request(Message::BarrierRequest));
    is_send(bridge.resume_packet(&packet));
    is_send(bridge.table_stats());
    is_send(revision.installed());
}

fn of_subscriptions(mut events: Events, mut packets: Subscription<PacketIn>, mut rows: Changes) {
    is_send(events.next());
    is_send(packets.next());
    is_send(rows.next());
}

fn of_a_database(client: Client, driver: database::Driver, change: ovsdb_proto::Transaction) {
    is_send(client.list_databases());
    is_send(client.locked(""));
    is_send(client.synced());
    is_send(client.transact(change));
    is_send(driver.run());
}

fn of_a_fleet(mut fleet: Fleet, driver: FleetDriver, mut overlay: Overlay) {
    is_send(fleet.changed());
    is_send(fleet.update(&mut overlay));
    is_send(driver.run());
}

fn of_a_switch(database: flow_programmer::SwitchDatabase) {
    is_send(database.follow(|_| {}));
}
