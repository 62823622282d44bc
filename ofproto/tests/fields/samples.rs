//! Real flows from Neutron and OVN.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ofproto::{Link, PortNo};
use testkit::openflow::{RawFlow, Switch, parse as flow};

fn flow_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                flow_files(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "flows")
        })
        .collect()
}

/// The lines of a file, less the headers of a pasted dump.
fn entries(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let is_entry = |line: &&str| line.contains('=') && !line.contains(" reply ");
    text.lines().filter(is_entry).map(String::from).collect()
}

#[test]
fn every_sample_equals_its_dump_and_prints_as_ovs_ofctl_does() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples");
    let switch = Switch::empty();
    for (file, command) in [("tlv", "add-tlv-map"), ("groups", "add-group")] {
        for entry in entries(&samples.join("ovn/br-int").with_extension(file)) {
            switch.ofctl(command, &entry);
        }
    }
    let files = flow_files(&samples);
    assert!(files.len() > 10);
    let mut ports = BTreeMap::new();
    for path in files {
        let lines = entries(&path);
        let mut flows: Vec<_> = lines.iter().map(|line| flow(line)).collect();
        for flow in &mut flows {
            let link = flow.link(|name| {
                let next = 1000 + ports.len() as u16;
                let number = ports.entry(name.to_owned()).or_insert_with(|| {
                    switch.add_port(name, next);
                    next
                });
                Some(PortNo::from_u16(*number))
            });
            assert_eq!(link, Link::Complete);
        }
        let dumped = switch.load_raw(&lines);
        let canonical = switch.canonical_flows();
        let printed: BTreeSet<_> = switch.printed().into_iter().collect();
        assert_eq!(dumped.len(), lines.len(), "{path:?}");
        for (line, ours) in lines.iter().zip(&flows) {
            assert!(
                canonical.iter().any(|theirs| theirs.view() == ours.view()),
                "{path:?}: {line}"
            );
            // The switch dumps a Geneve option at the length of its mapping.
            if !line.to_lowercase().contains("tun_metadata") {
                assert!(dumped.contains(&RawFlow::from(ours)), "{path:?}: {line}");
            }
            assert_eq!(flow(&ours.to_string()), flow(line));
            let text = ours.view().to_string();
            let head = &text[..text.find("actions=").unwrap()];
            assert!(
                printed.iter().any(|theirs| theirs.starts_with(head)),
                "{text}"
            );
        }
    }
}
