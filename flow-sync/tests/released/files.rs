//! Flow files and overlay files that a release took.

use std::fs;

use testkit::command::Lab;

use crate::records::{expected_of, inputs, read_lines, recording, write_lines};

#[test]
fn every_file_still_gives_the_same_bridge() {
    for input in inputs("files") {
        let lab = Lab::new();
        lab.add_port("patch-int", 4);
        let name = input.file_name().unwrap().to_str().unwrap();
        fs::copy(&input, lab.path(name)).unwrap();
        // The releases spoke this version, and only it tells `load` from `set_field`.
        lab.flow_sync(&format!("apply br0 {name} -O OpenFlow13"))
            .exits(0);

        // The switch picks the numbers of tunnel ports, so flows are compared by name.
        let mut found = lab.named_flows();
        found.extend(lab.resources());
        for (name, row) in lab.ports() {
            let [kind, options, ids] = ["type", "options", "external_ids"].map(|key| &row[key]);
            found.push(format!("port {name} {kind} {options} {ids}"));
        }
        let expected = expected_of(&input);
        if recording().is_some_and(|folder| input.starts_with(folder)) {
            write_lines(&expected, &found);
        }
        assert_eq!(found, read_lines(&expected), "{input:?}");

        let (witness, before) = (lab.witness(), lab.flows_in("OpenFlow15"));
        lab.flow_sync(&format!("apply br0 {name}")).exits(0);
        witness.assert_no_flow_mod();
        lab.delete_all();
        lab.flow_sync(&format!("apply br0 {name}")).exits(0);
        assert_eq!(lab.flows_in("OpenFlow15"), before, "{input:?}");
    }
}
