//! Neutron's real flows reach the switch just as `ovs-ofctl` would put them there.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ovs_sandbox::Daemon;
use testkit::command::Lab;

fn neutron_samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/neutron")
}

/// Runs `test` on each sample, in a lab made by [`lab_for`].
fn for_each_sample(test: impl Fn(&Lab, &[String])) {
    let entries = |dir| fs::read_dir(dir).unwrap().map(|e| e.unwrap().path());
    let samples: BTreeSet<_> = entries(neutron_samples())
        .filter(|path| path.is_dir())
        .flat_map(entries)
        .filter(|path| path.extension() == Some("flows".as_ref()))
        .collect();
    assert!(samples.len() >= 15, "samples are missing: {samples:#?}");
    for sample in samples {
        println!("{}", sample.display());
        let (lab, expected) = lab_for(&sample);
        test(&lab, &expected);
    }
}

/// A lab with the sample as `main.flows`, the ports that it names, and its flows installed by
/// `ovs-ofctl`; and the dump of those flows.
fn lab_for(sample: &Path) -> (Lab, Vec<String>) {
    let text = fs::read_to_string(sample).unwrap();
    let lab = Lab::new();
    fs::write(lab.path("main.flows"), &text).unwrap();

    let quoted_names: BTreeSet<_> = text.split('"').skip(1).step_by(2).collect();
    for (name, number) in quoted_names.into_iter().zip(10..) {
        lab.add_port(name, number);
    }
    // ovs-ofctl cannot read the header of its own dump.
    let flows: Vec<_> = text.lines().filter(|l| l.contains("actions=")).collect();
    lab.add_flows(&flows);
    let expected = lab.flows();
    assert_eq!(expected.len(), flows.len());
    (lab, expected)
}

#[test]
fn each_sample_dumps_as_ovs_ofctl_leaves_it_and_a_second_sync_sends_no_flow_mod() {
    for_each_sample(|lab, expected| {
        let before = lab.flows_in("OpenFlow15");
        lab.ofctl("del-flows br0");
        let first = lab.witness();
        lab.flow_sync("apply br0 main.flows --json")
            .exits(0)
            .counts(&[("added", expected.len())]);
        assert_eq!(lab.flows_in("OpenFlow15"), before);
        assert_eq!(first.flow_mods().len(), expected.len());
        assert_eq!(first.bundles().len(), 1);

        let second = lab.witness();
        lab.flow_sync("apply br0 main.flows --exclusive --json")
            .exits(0)
            .counts(&[("unchanged", expected.len())]);
        second.assert_no_flow_mod();
    });
}

#[test]
fn each_sample_installed_by_ovs_ofctl_is_in_sync_already() {
    for_each_sample(|lab, expected| {
        lab.flow_sync("diff br0 main.flows --exclusive --json")
            .exits(0)
            .counts(&[("unchanged", expected.len())]);
    });
}

#[test]
fn a_neutron_tunnel_bridge_with_real_tunnels_survives_kill_9() {
    let mixed = neutron_samples().join("mixed");
    let lab = Lab::without_bridge();
    lab.ovs.add_bridge("br0").unwrap();
    lab.ovs.add_bridge("br-int").unwrap();
    lab.vsctl(
        "add-port br-int patch-tun -- set interface patch-tun type=patch options:peer=patch-int",
    );
    let ports = fs::read_to_string(mixed.join("ports.json")).unwrap();
    for port in serde_json::from_str::<Vec<serde_json::Value>>(&ports).unwrap() {
        let (name, kind) = (port["name"].as_str().unwrap(), &port["type"]);
        let mut add = format!("add-port br0 {name} -- set interface {name} type={kind}");
        for (key, value) in port["options"].as_object().unwrap() {
            add += &format!(" options:{key}={value}");
        }
        lab.vsctl(&add);
    }
    let flows = fs::read_to_string(mixed.join("br-tun.flows")).unwrap();
    lab.write("main.flows", &[flows.trim_end()]);
    lab.add_flows(&[flows]);
    let expected = lab.flows();

    let _daemon = lab.run("main.flows");
    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.wait_for_flows(&expected);
}
