//! Seeded random flows from writers of each version, side by side on one guarded bridge.

use testkit::cases::random::random_flow;
use testkit::command::Lab;
use testkit::openflow::add_resources;

use crate::support::*;

const LEGACY_MATCHES: [&str; 8] = [
    "",
    "ip",
    "tcp",
    "dl_vlan=5",
    "dl_vlan=0xffff",
    "vlan_tci=0x4000/0x6000",
    "dl_vlan_pcp=2",
    "udp,vlan_tci=0x1000/0x1000",
];
const LEGACY_ACTIONS: [&str; 14] = [
    "strip_vlan",
    "mod_vlan_vid:7",
    "mod_vlan_pcp:1",
    "dec_ttl",
    "mod_tp_src:1",
    "mod_nw_dst:192.0.2.7",
    "mod_nw_tos:8",
    "mod_dl_src:02:00:00:00:00:01",
    "set_tunnel:9",
    "enqueue:1:2",
    "output:2",
    "load:3->NXM_NX_REG1[]",
    "set_mpls_ttl:3",
    "move:NXM_NX_REG0[0..7]->NXM_NX_REG1[8..15]",
];

/// A flow with the forms that only OpenFlow 1.0 has, and no care for prerequisites.
fn legacy_flow(seed: u64) -> String {
    let mut dice = fastrand::Rng::with_seed(seed);
    let actions: Vec<_> = (0..dice.usize(1..4))
        .flat_map(|_| dice.choice(LEGACY_ACTIONS))
        .collect();
    format!(
        "{} actions={}",
        dice.choice(LEGACY_MATCHES).unwrap(),
        actions.join(",")
    )
}

fn writers_of_each_version(first_seed: u64, count: u64) {
    let lab = Lab::without_bridge();
    lab.ovs.add_bridge("br0").unwrap();
    (1..=3).for_each(|number| lab.add_port(&format!("p{number}"), number));
    add_resources(&lab.ovs, &[4, 24]);
    // A version that cannot say a flow refuses it, and its cookie tells which version took it.
    let versions = [(V10, 0x10), (V13, 0x13), (V14, 0x14), (V15, 0x15)];
    let write = || {
        for (priority, seed) in (1..).zip(first_seed..first_seed + count) {
            let (version, cookie) = versions[seed as usize % 4];
            let flow = match seed % 8 {
                0 => legacy_flow(seed),
                _ => random_flow(seed).line,
            };
            // The guard leaves out flows that expire, and ovs-ofctl cannot dump the others.
            let is_undumpable = version == V15 && flow.to_lowercase().contains("vlan_vid[");
            // No dump tells this from the `mod_vlan_vid` of OpenFlow 1.0, as the manual says.
            let is_ambiguous = version != V10
                && flow.contains("reset_counts")
                && ["push_vlan", "mod_vlan"].iter().any(|it| flow.contains(it));
            if !flow.contains("_timeout=") && !is_undumpable && !is_ambiguous {
                let flow = flow.replacen(
                    "actions=",
                    &format!("cookie={cookie} priority={priority} actions="),
                    1,
                );
                let _ = lab.ovs.ofctl_over(version, ["add-flow", "br0", &flow]);
            }
        }
    };
    let dumps = || {
        versions.map(|(version, cookie)| {
            lab.lines_in(
                version,
                &format!("--no-stats --no-names dump-flows br0 cookie={cookie}/-1"),
            )
        })
    };
    assert_restored(&lab, "", write, || dumps().concat());
    for flows in dumps() {
        assert!(
            flows.len() as u64 > count / 16,
            "only {} flows",
            flows.len()
        );
    }
}

#[test]
fn each_dumps_as_before_in_the_version_that_wrote_it() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    writers_of_each_version(
        number("FLOW_SYNC_FIRST_SEED", 0),
        number("FLOW_SYNC_SEEDS", 400),
    );
}
