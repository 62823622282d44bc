//! The flags of `flow-sync test`.

use std::path::PathBuf;

use clap::Args;
use ofproto::PortNo;

use super::Files;

pub const EXAMPLES: &str = "\
Examples:
  flow-sync test br0.flows --packets br0.packets
  flow-sync test br-int.flows --packets - --port tap1=2 --port br-int=LOCAL

Each line has a packet in ofproto/trace's syntax, and then drop or the ports that it leaves by:
  in_port=vm1,tcp,tp_dst=25 => drop
  in_port=vm1,arp => vm2, uplink
  in_port=uplink,tcp,ct_state=+trk+est => vm1

Exit codes:
  0  Every packet passed
  1  A packet failed
  2  Error";

#[derive(Debug, Args)]
pub struct Test {
    #[command(flatten)]
    pub files: Files,
    /// The packets and what should become of each, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub packets: PathBuf,
    /// The number of a named port, or LOCAL, for flows that also use it by number
    #[arg(long = "port", value_name = "NAME=NUMBER", value_parser = port)]
    pub ports: Vec<(String, PortNo)>,
    /// The number of a named table, for flows that also use it by number
    #[arg(long = "table", value_name = "NAME=NUMBER", value_parser = table)]
    pub tables: Vec<(String, u8)>,
}

fn port(text: &str) -> Result<(String, PortNo), &'static str> {
    let number = |text: &str| match text.parse() {
        Ok(number @ 1..=65279) => Some(PortNo::new(number)),
        _ => text.eq_ignore_ascii_case("local").then_some(PortNo::LOCAL),
    };
    name_and(text, number).ok_or("give a name, `=`, and LOCAL or a number from 1 to 65279")
}

fn table(text: &str) -> Result<(String, u8), &'static str> {
    let number = |text: &str| text.parse().ok().filter(|&it| it <= 253);
    name_and(text, number).ok_or("give a name, `=`, and a number from 0 to 253")
}

fn name_and<T>(text: &str, number: impl Fn(&str) -> Option<T>) -> Option<(String, T)> {
    let (name, rest) = text.rsplit_once('=').filter(|it| !it.0.is_empty())?;
    Some((name.to_owned(), number(rest)?))
}
