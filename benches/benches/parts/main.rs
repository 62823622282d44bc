//! Criterion benchmarks of each part. Under `cargo test`, each runs once at a small size.

mod codecs;
mod programmer;

use anyhow::Result;
use criterion::Criterion;
use flow_sync_benches::Workload;

fn main() -> Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    codecs::openflow(&mut criterion)?;
    codecs::ovsdb(&mut criterion)?;
    codecs::parser(&mut criterion)?;
    programmer::diff(&mut criterion)?;
    programmer::overlay(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}

/// How many MACs, flows or interfaces there are.
fn size() -> u16 {
    let measuring = std::env::args().any(|argument| argument == "--bench");
    if measuring { 10_000 } else { 200 }
}

fn workload_text() -> Result<String> {
    let (macs, mut text) = (u32::from(size()), Vec::new());
    Workload::new(macs / 50, macs / 100, macs)?.write_flows(&mut text)?;
    Ok(String::from_utf8(text)?)
}
