//! What `ovs-ofctl` makes of some flows, beside what `flow-sync` makes of them.

use testkit::command::{Lab, text};
use testkit::openflow::add_resources;

/// `br0` has the ports `p1` to `p3`, group 1, meter 1 and some tunnel options.
pub struct Oracle {
    pub lab: Lab,
}

impl Oracle {
    pub fn new() -> Self {
        Self::with_options(&[4, 24])
    }

    /// Maps `tun_metadata0` and up to options of these lengths.
    pub fn with_options(lengths: &[u8]) -> Self {
        let lab = Lab::without_bridge();
        lab.ovs.add_bridge("br0").unwrap();
        (1..=3).for_each(|number| lab.add_port(&format!("p{number}"), number));
        add_resources(&lab.ovs, lengths);
        Self { lab }
    }

    /// Whether `ovs-ofctl` and the switch take the flow.
    pub fn takes(&self, line: &str) -> bool {
        self.lab.ovs.ofctl(["add-flow", "br0", line]).is_ok()
    }

    /// Has `ovs-ofctl` make these the only flows, or gives the index of a line that it cannot read.
    fn try_load(&self, lines: &[String]) -> Result<(), usize> {
        self.lab.ofctl("del-flows br0");
        let args = ["add-flows", "br0", "-"];
        let loaded = self.lab.ovs.ofctl_with_input(args, &text(lines));
        loaded.map(drop).map_err(|error| {
            let error = error.to_string();
            let (_, place) = error.rsplit_once("ovs-ofctl: -:").expect(&error);
            place.split(':').next().unwrap().parse::<usize>().unwrap() - 1
        })
    }

    fn load(&self, what: &str, lines: &[String]) {
        if let Err(index) = self.try_load(lines) {
            panic!("ovs-ofctl refuses this line of {what}: {}", lines[index]);
        }
    }

    #[track_caller]
    fn assert_flows(&self, what: &str, expected: &[String]) {
        let found = self.lab.flows();
        let lacking = |all: &[String], from: &[String]| -> Vec<String> {
            let absent = all.iter().filter(|line| from.binary_search(line).is_err());
            absent.take(20).cloned().collect()
        };
        let (lost, gained) = (lacking(expected, &found), lacking(&found, expected));
        assert!(
            found == expected,
            "{what} has {gained:#?}\nin place of {lost:#?}"
        );
    }

    /// Checks that `diff` finds each of the `count` flows in these lines unchanged.
    #[track_caller]
    fn assert_no_diff(&self, file: &str, lines: &[String], count: usize) {
        self.lab.write(file, lines);
        let outcome = self.lab.flow_sync(&format!("diff br0 {file}"));
        let summary = format!("0 added, 0 modified, 0 deleted, {count} unchanged");
        let (stdout, stderr) = (&outcome.stdout, &outcome.stderr);
        if !stdout.contains(&summary) {
            // A priority tells which line a flow came from.
            let priority = |line: &str| {
                let (_, rest) = line.split_once("priority=")?;
                rest.split([',', ' ']).next().map(String::from)
            };
            let differing: Vec<_> = stdout.lines().map(priority).collect();
            let on_switch = self.lab.flows();
            let related = lines.iter().chain(&on_switch);
            let related = related.filter(|line| differing.contains(&priority(line)));
            panic!(
                "{file}:\n{stdout}{stderr}{:#?}",
                related.collect::<Vec<_>>()
            );
        }
        // The groups and meters that the flows use are on the switch, and not in the file.
        outcome.exits(stderr.contains("used but not defined").into());
    }

    /// Compares the two programs on flows of different priorities, in both directions.
    pub fn agrees_on(&self, lines: &[String]) {
        // `ovs-ofctl` drops it over OpenFlow 1.3, which is then drift.
        let lines: Vec<_> = lines
            .iter()
            .map(|it| it.replace("importance=2", ""))
            .collect();
        let (lab, lines) = (&self.lab, &lines);
        self.load("the file", lines);
        let expected = lab.flows();
        assert_eq!(expected.len(), lines.len());
        self.assert_no_diff("written.flows", lines, lines.len());

        let dump = lab.flow_sync("dump br0");
        let dump = dump.exits(0).stdout.lines().map(String::from);
        let mut dump: Vec<_> = dump
            .filter(|it| !it.is_empty() && !it.starts_with('#'))
            .collect();
        self.assert_no_diff("dumped.flows", &dump, dump.len());

        dump.retain(|line| line.contains("actions="));
        self.load("our dump", &dump);
        self.assert_flows("our dump, loaded by ovs-ofctl,", &expected);

        lab.ofctl("del-flows br0");
        lab.flow_sync("apply br0 written.flows").exits(0);
        self.assert_no_diff("written.flows", lines, lines.len());
        // Only this version tells `load` from `set_field`.
        lab.ofctl("del-flows br0");
        lab.flow_sync("apply br0 written.flows -O OpenFlow13")
            .exits(0);
        self.assert_flows("`apply`", &expected);

        self.agrees_on_pasted_dump();
    }

    /// `ovs-ofctl` prints some flows lossily, so its dump is compared with what it restores.
    fn agrees_on_pasted_dump(&self) {
        let lab = &self.lab;
        let pasted = lab.ofctl("--names --stats dump-flows br0");
        // It has no text for some masks of `ip_frag`.
        let pasted: Vec<_> = pasted
            .lines()
            .filter(|it| !it.contains("<error>"))
            .collect();
        lab.write("pasted.flows", &pasted);
        lab.flow_sync("check pasted.flows").exits(0);

        let flows = pasted.into_iter().filter(|line| line.contains("actions="));
        let mut flows: Vec<_> = flows.map(String::from).collect();
        // It prints these without their leading zeros, and then drops their last digit.
        flows.retain(|line| !line.contains("tlv("));
        let total = flows.len();
        while let Err(index) = self.try_load(&flows) {
            flows.remove(index);
        }
        assert!(
            flows.len() >= total * 3 / 4,
            "ovs-ofctl reads too little of its dump"
        );
        self.assert_no_diff("pasted.flows", &flows, flows.len());
    }
}
