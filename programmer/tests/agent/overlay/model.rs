//! Any run of messages ends where a fresh build from the final database does.

use std::collections::{BTreeMap, BTreeSet};

use flow_programmer::overlay::{DEFAULT_COOKIE, Overlay, OverlayFile};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use super::{agent, receive, settle};

const NETWORKS: [(&str, &str); 3] = [("a", "vxlan"), ("b", "vxlan"), ("c", "gre")];
const FLOOD: [&str; 2] = ["00:00:00:00:00:00", "0.0.0.0"];

#[derive(Clone, Copy, Debug)]
enum Verb {
    AddFlood,
    RemoveFlood,
    AddMac,
    RemoveMac,
    /// To the address with this index.
    ChangeIp(u8),
}

#[derive(Clone, Copy, Debug)]
struct Step {
    verb: Verb,
    network: usize,
    host: u8,
    mac: u8,
    address: u8,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let verb = prop_oneof![
        1 => Just(Verb::AddFlood),
        1 => Just(Verb::RemoveFlood),
        3 => Just(Verb::AddMac),
        5 => Just(Verb::RemoveMac),
        1 => (0..3_u8).prop_map(Verb::ChangeIp),
    ];
    let step = (verb, 0..NETWORKS.len(), 0..3_u8, 0..2_u8, 0..3_u8);
    vec(
        step.prop_map(|(verb, network, host, mac, address)| Step {
            verb,
            network,
            host,
            mac,
            address,
        }),
        0..80,
    )
}

fn host_ip(host: u8) -> String {
    format!("192.0.2.{}", host + 11)
}

fn pair(mac: u8, address: u8) -> Value {
    let address = match address {
        0 => format!("2001:db8::{mac}"),
        index => format!("10.0.{mac}.{index}"),
    };
    json!([format!("fa:16:3e:00:00:0{mac}"), address])
}

impl Step {
    fn message(self) -> Value {
        let (network, host, own) = (
            NETWORKS[self.network].0,
            host_ip(self.host),
            pair(self.mac, self.address),
        );
        let (method, entry) = match self.verb {
            Verb::AddFlood => ("add_fdb_entries", json!(FLOOD)),
            Verb::RemoveFlood => ("remove_fdb_entries", json!(FLOOD)),
            Verb::AddMac => ("add_fdb_entries", own),
            Verb::RemoveMac => ("remove_fdb_entries", own),
            Verb::ChangeIp(to) => {
                let change = json!({ "before": [own], "after": [pair(self.mac, to)] });
                return json!({ "method": "update_fdb_entries", "fdb_entries": { "chg_ip": { network: { host: change } } } });
            }
        };
        json!({ "method": method, "fdb_entries": { network: { "ports": { host: [entry] } } } })
    }
}

/// The database, kept as plainly as it can be.
#[derive(Default)]
struct Model {
    flood: BTreeSet<(usize, u8)>,
    macs: BTreeMap<(usize, u8), (u8, BTreeSet<u8>)>,
}

impl Model {
    fn take(
        &mut self,
        Step {
            verb,
            network,
            host,
            mac,
            address,
        }: Step,
    ) {
        let key = (network, mac);
        match (verb, self.macs.get_mut(&key)) {
            (Verb::AddFlood, _) => _ = self.flood.insert((network, host)),
            (Verb::RemoveFlood, _) => _ = self.flood.remove(&(network, host)),
            (Verb::AddMac, Some((home, addresses))) if *home == host => {
                _ = addresses.insert(address)
            }
            (Verb::AddMac, _) => _ = self.macs.insert(key, (host, BTreeSet::from([address]))),
            (Verb::RemoveMac, Some((home, addresses))) if *home == host => {
                addresses.remove(&address);
                if addresses.is_empty() {
                    self.macs.remove(&key);
                }
            }
            (Verb::ChangeIp(to), Some((_, addresses))) => {
                addresses.remove(&address);
                addresses.insert(to);
            }
            (Verb::RemoveMac | Verb::ChangeIp(_), _) => {}
        }
    }

    /// A fresh overlay, by way of a file.
    fn build(&self) -> Overlay {
        let mut ports: [BTreeMap<String, Vec<Value>>; 3] = Default::default();
        for &(network, host) in &self.flood {
            ports[network]
                .entry(host_ip(host))
                .or_default()
                .push(json!(FLOOD));
        }
        for (&(network, mac), (host, addresses)) in &self.macs {
            ports[network]
                .entry(host_ip(*host))
                .or_default()
                .extend(addresses.iter().map(|&address| pair(mac, address)));
        }
        let network = |(index, (id, kind)): (usize, (&str, &str))| {
            (
                id.to_owned(),
                json!({ "network_type": kind, "segment_id": index + 100, "local_vlan": index + 1, "ports": ports[index] }),
            )
        };
        let networks: BTreeMap<String, Value> =
            NETWORKS.into_iter().enumerate().map(network).collect();
        let file = json!({ "local_ip": "192.0.2.10", "arp_responder": true, "networks": networks });
        OverlayFile::from_json(&file.to_string(), &[])
            .unwrap()
            .into_overlay()
    }
}

fn run(cases: u32, test: impl Fn(Vec<Step>)) {
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_time: 5000,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    runner
        .run(&steps(), |steps| {
            test(steps);
            Ok(())
        })
        .unwrap();
}

#[test]
fn any_run_of_messages_equals_a_fresh_build() {
    run(300, |steps| {
        let mut model = Model::default();
        let mut overlay = model.build();
        for step in steps {
            model.take(step);
            receive(&mut overlay, &step.message()).unwrap();
        }
        let [ours, fresh] =
            [overlay, model.build()].map(|overlay| overlay.contents(DEFAULT_COOKIE).unwrap());
        assert_eq!(
            (ours.flows(), ours.tunnels()),
            (fresh.flows(), fresh.tunnels())
        );
    });
}

/// Here only the changes reach the switch, so a change that is not noticed shows.
#[test]
fn any_run_of_messages_leaves_the_switch_as_a_fresh_build_wants_it() {
    run(6, |steps| {
        let (agent, mut model) = (agent(), Model::default());
        let mut overlay = model.build();
        settle(&agent, &mut overlay);
        for step in steps {
            model.take(step);
            receive(&mut overlay, &step.message()).unwrap();
            assert_eq!(settle(&agent, &mut overlay).held(), 0);
        }
        let fresh = crate::support::Agent::on(agent.stop(), |builder| {
            builder.exclusive(true).observe(true)
        });
        let report = settle(&fresh, &mut model.build());
        assert_eq!((report.changes(), report.held()), (&[][..], 0));
    });
}
