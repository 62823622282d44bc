//! The unicast flow, encoded as a flow-mod and decoded from a dump.
//!
//! Decoding reads a dump because that is where a controller meets flows, and because
//! rovs-openflow cannot decode a flow-mod.

use std::fs;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::BytesMut;
use flow_sync_benches::Workload;
use flow_sync_benches::unicast::{self, Unicast};
use ofproto::MacAddr;
use ovs_sandbox::Sandbox;

use crate::python;
use crate::race::{Race, tallied, timed};
#[cfg(feature = "rovs")]
use crate::rovs;

/// A Rust contender's time is the mean of this many passes, as one is over in microseconds.
const PASSES: u32 = 50;

pub fn compare(count: u16, rounds: u16, interpreters: &[PathBuf]) -> Result<()> {
    let ovs = Sandbox::start()?;
    let unicasts: Vec<_> = (0..count).map(Unicast::new).collect();
    let flows: Vec<_> = unicasts
        .iter()
        .map(Unicast::build)
        .collect::<Result<_, _>>()?;
    let witness = Witness::new(&ovs, count)?;
    let (input, output) = (ovs.dir().join("flows.json"), ovs.dir().join("os-ken.bin"));

    let mut race = Race::default();
    race.enter("flow-sync", || {
        witness.encoder(&unicasts, |one, out| unicast::encode(&one.build()?, out))
    });
    #[cfg(feature = "rovs")]
    race.enter("rovs-openflow", || {
        witness.encoder(&unicasts, |one, out| rovs::encode(&rovs::build(one), out))
    });
    let row = |one: &Unicast| {
        (
            one.vlan,
            MacAddr::from(one.mac).to_string(),
            one.vni,
            one.port,
        )
    };
    fs::write(
        &input,
        serde_json::to_vec(&Vec::from_iter(unicasts.iter().map(row)))?,
    )?;
    let arguments = ["encode".as_ref(), input.as_os_str(), output.as_os_str()];
    python::enter(
        &mut race,
        "os-ken",
        interpreters,
        &arguments,
        |(time, _)| witness.check(&fs::read(&output)?).map(|()| time),
    )?;
    race.run("Build and encode a flow-mod", count, rounds)?;

    #[cfg(feature = "rovs")]
    let rovs_flows: Vec<_> = unicasts.iter().map(rovs::build).collect();
    let mut race = Race::default();
    race.enter("flow-sync", || witness.encoder(&flows, unicast::encode));
    #[cfg(feature = "rovs")]
    race.enter("rovs-openflow", || {
        witness.encoder(&rovs_flows, rovs::encode)
    });
    race.run("Encode a stored flow", count, rounds)?;

    let (dump, tally) = (
        unicast::dump(&flows)?,
        unicasts.iter().map(Unicast::tally).sum(),
    );
    let decoder = |walk: fn(BytesMut) -> Result<u64>, tally| {
        mean(|| {
            let stream = dump.clone();
            tallied(timed(|| walk(stream))?, tally)
        })
    };
    let mut race = Race::default();
    race.enter("flow-sync", || decoder(unicast::walk, tally));
    // It leaves out a `set_field` of the tunnel id, in the form in which the switch dumps that.
    #[cfg(feature = "rovs")]
    race.enter("rovs-openflow, which skips one action of three", || {
        decoder(rovs::walk, tally - u64::from(count))
    });
    let input = ovs.dir().join("dump.bin");
    fs::write(&input, &dump)?;
    let arguments = ["decode".as_ref(), input.as_os_str()];
    python::enter(&mut race, "os-ken", interpreters, &arguments, |run| {
        tallied(run, tally)
    })?;
    race.run("Decode and walk a dumped flow", count, rounds)
}

fn mean(mut pass: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    Ok((0..PASSES).map(|_| pass()).sum::<Result<Duration>>()? / PASSES)
}

/// Has ovs-ofctl judge flow-mods, since equal flows need not be equal bytes.
struct Witness<'a> {
    ovs: &'a Sandbox,
    expected: Vec<String>,
}

impl<'a> Witness<'a> {
    /// Expects what ovs-ofctl makes of the text of the workload's first `count` unicast flows.
    fn new(ovs: &'a Sandbox, count: u16) -> Result<Self> {
        let mut text = Vec::new();
        Workload::new(1000, 200, count.into())?.write_flows(&mut text)?;
        let path = ovs.dir().join("workload.flows");
        fs::write(&path, text)?;
        let expected = Self::unicast_flows(ovs, "parse-flows", path)?;
        ensure!(
            expected.len() == usize::from(count),
            "ovs-ofctl printed other flows"
        );
        Ok(Self { ovs, expected })
    }

    fn unicast_flows(ovs: &Sandbox, command: &str, path: PathBuf) -> Result<Vec<String>> {
        let text = ovs.ofctl([command.as_ref(), path.as_os_str()])?;
        let flows = text
            .lines()
            .filter_map(|line| line.split_once("ADD table:20 "));
        Ok(flows.map(|(_, flow)| flow.into()).collect())
    }

    fn check(&self, flow_mods: &[u8]) -> Result<()> {
        let path = self.ovs.dir().join("flow-mods.bin");
        fs::write(&path, flow_mods)?;
        let flows = Self::unicast_flows(self.ovs, "ofp-parse", path)?;
        ensure!(
            flows.len() == self.expected.len(),
            "it made {} flows",
            flows.len()
        );
        for (flow, expected) in flows.iter().zip(&self.expected) {
            ensure!(flow == expected, "it made `{flow}`, not `{expected}`");
        }
        Ok(())
    }

    /// Times the encoding of all `items` into one reused buffer.
    fn encoder<T>(
        &self,
        items: &[T],
        encode: impl Fn(&T, &mut BytesMut) -> Result<()>,
    ) -> Result<Duration> {
        let mut out = BytesMut::new();
        let time = mean(|| {
            out.clear();
            let pass = || {
                black_box(items)
                    .iter()
                    .try_for_each(|item| encode(item, &mut out))
            };
            Ok(timed(pass)?.0)
        })?;
        self.check(&out).map(|()| time)
    }
}
