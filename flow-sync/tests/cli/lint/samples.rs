//! What Neutron and OVN really write has no findings, and a mistake among it is found.

use std::fs;
use std::path::Path;

use super::lint_files;

fn read(names: &[&str]) -> String {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples");
    let text = |name| fs::read_to_string(samples.join(name)).unwrap();
    names.iter().map(text).collect()
}

fn ovn() -> String {
    read(&["ovn/br-int.flows", "ovn/br-int.groups", "ovn/br-int.tlv"])
}

fn findings(text: &str) -> Vec<String> {
    lint_files(&[("sample", text)], "sample --json").brief()
}

#[test]
fn the_samples_have_no_findings() {
    assert_eq!(findings(&ovn()), [""; 0]);
    for name in [
        "neutron/ipv6/br-tun.flows",
        "neutron/mixed/br-int.flows",
        "neutron/mixed/br-tun.flows",
        "neutron/mixed/br-tun.pasted-of10.flows",
        "neutron/mixed/overlay.json",
        "neutron/steps/08-remove-last-flood-member.flows",
    ] {
        assert_eq!(findings(&read(&[name])), [""; 0], "{name}");
    }
}

#[test]
fn a_mistake_among_them_is_found_and_nothing_else() {
    let neutron = [
        (
            "shadowed",
            "table=82,priority=60,ct_state=+est-rel-rpl,icmp6,reg5=2,actions=drop",
        ),
        ("ambiguous", "table=60,priority=100,arp,actions=drop"),
        (
            "empty_table",
            "table=73,priority=5,arp,actions=resubmit(,95)",
        ),
        ("unreachable", "table=83,reg5=2,actions=output:2"),
        ("undefined", "table=60,priority=5,udp,actions=group:1"),
    ];
    let ovn_mistakes = [
        (
            "shadowed",
            "table=11,priority=84,arp,metadata=1,actions=drop",
        ),
        (
            "ambiguous",
            "table=33,priority=50,metadata=2,arp,actions=drop",
        ),
        (
            "empty_table",
            "table=30,priority=5,metadata=2,arp,actions=resubmit(,35)",
        ),
        (
            "unreachable",
            "table=36,priority=0,metadata=2,actions=resubmit(,37)",
        ),
        (
            "undefined",
            "table=31,priority=5,metadata=2,arp,actions=group:2",
        ),
    ];
    for (mut text, mistakes) in [
        (read(&["neutron/mixed/br-int.flows"]), neutron),
        (ovn(), ovn_mistakes),
    ] {
        let mut expected = Vec::new();
        for (kind, line) in mistakes {
            text += &format!("{line}\n");
            expected.push(format!("{} {kind}", text.lines().count()));
        }
        assert_eq!(findings(&text), expected);
    }
}
