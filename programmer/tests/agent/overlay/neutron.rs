//! What Neutron's own agent made of the same input.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use flow_programmer::TunnelType;
use flow_programmer::overlay::{DEFAULT_COOKIE, OverlayFile};
use serde_json::Value;

use super::{agent, ports, receive, settle};
use crate::support::BRIDGE;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../samples/neutron")
        .join(name)
}

fn json(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// A dump's flows, without their cookie and with their outputs sorted.
fn comparable(dump: &str) -> BTreeSet<String> {
    let comparable = |line: &str| {
        let (cookie, flow) = line.trim().split_once(", ").unwrap();
        let flow = flow.replace(cookie, &format!("cookie={DEFAULT_COOKIE}"));
        let mut parts: Vec<&str> = flow.split(",output:\"").collect();
        parts[1..].sort_unstable();
        parts.join(",output:\"")
    };
    dump.lines().map(comparable).collect()
}

#[test]
fn tunnel_ports_have_neutron_s_names() {
    let cases = json(&sample("tunnel-names.json"));
    assert_eq!(cases.as_array().unwrap().len(), 24);
    for case in cases.as_array().unwrap() {
        let kind: TunnelType = case["type"].as_str().unwrap().parse().unwrap();
        assert_eq!(
            kind.port_name(case["remote_ip"].as_str().unwrap())
                .as_deref(),
            case["neutron_29"].as_str()
        );
    }
}

#[test]
fn ten_messages_give_neutron_s_result_without_its_three_faults() {
    let agent = agent();
    let file = fs::read_to_string(sample("mixed/overlay.json")).unwrap();
    let mut overlay = OverlayFile::from_json(&file, &[]).unwrap().into_overlay();
    settle(&agent, &mut overlay);

    let mut steps: Vec<PathBuf> = fs::read_dir(sample("steps"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    steps.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    });
    steps.sort();
    assert_eq!(steps.len(), 10);

    // Neutron's dumps show what it wrongly deletes in steps 3, 5 and 7. That has to stay.
    let mut neutron_before = comparable(&fs::read_to_string(sample("mixed/br-tun.flows")).unwrap());
    let mut wrongly_lost: BTreeSet<String> = BTreeSet::new();
    for (step, path) in (1..).zip(&steps) {
        receive(&mut overlay, &json(path)).unwrap();
        settle(&agent, &mut overlay);
        let neutron = comparable(&fs::read_to_string(path.with_extension("flows")).unwrap());
        if [3, 5, 7].contains(&step) {
            let lost: Vec<&String> = neutron_before
                .difference(&neutron)
                .filter(|flow| !flow.starts_with("table=22"))
                .collect();
            assert!(!lost.is_empty(), "step {step} shows no fault");
            wrongly_lost.extend(lost.into_iter().cloned());
        }
        // Once Neutron has deleted a port, its flows show a bare number.
        let dangling = |flow: &&String| {
            flow.rsplit_once("output:")
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        };
        let expected: BTreeSet<String> = neutron
            .iter()
            .filter(|flow| !dangling(flow))
            .chain(&wrongly_lost)
            .cloned()
            .collect();
        let dump = agent
            .ovs
            .ofctl(["--names", "--no-stats", "dump-flows", BRIDGE])
            .unwrap();
        assert_eq!(comparable(&dump), expected, "step {step}");

        let named = expected
            .iter()
            .filter_map(|flow| flow.split_once("in_port=\"")?.1.split('"').next());
        assert_eq!(
            ports(&agent),
            named.map(str::to_owned).collect(),
            "step {step}"
        );
        neutron_before = neutron;
    }
}
