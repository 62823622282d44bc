//! The demo's private switch, and its narration.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use ovs_sandbox::{Daemon, Sandbox};

use crate::output;

pub const BRIDGE: &str = "br-tun";
const DESTINATION: &str = "fa:16:3e:01:01:01";

#[derive(Clone)]
pub struct DemoSwitch {
    ovs: Arc<Sandbox>,
    silent: bool,
}

impl DemoSwitch {
    pub fn new(silent: bool) -> Result<Self> {
        let ovs = Sandbox::start()?;
        ovs.add_bridge(BRIDGE)?;
        ovs.add_port(BRIDGE, "patch-int", 1)?;
        Ok(Self {
            ovs: Arc::new(ovs),
            silent,
        })
    }

    pub fn run_dir(&self) -> &Path {
        self.ovs.dir()
    }

    pub fn heading(&self, text: &str) -> Result<()> {
        let bold = Style::new().bold();
        self.print(format_args!("\n{bold}{text}{bold:#}"))
    }

    pub fn say(&self, text: impl Display) -> Result<()> {
        self.print(format_args!("   {text}"))
    }

    fn print(&self, line: impl Display) -> Result<()> {
        if !self.silent {
            output::print(|out| writeln!(out, "{line}"))?;
        }
        Ok(())
    }

    pub fn crash(&self) -> Result<()> {
        self.say("kill -9 ovs-vswitchd, and start it again")?;
        Ok(self.ovs.restart(Daemon::Switch)?)
    }

    pub fn count(&self) -> Result<()> {
        let ports = self.ovs.vsctl(["list-ports", BRIDGE])?.lines().count();
        let flows = self.ovs.dump_flows(BRIDGE)?.len();
        self.say(format_args!("{BRIDGE} has {ports} ports and {flows} flows"))
    }

    /// Follows one packet through the bridge. Returns whether it left through a tunnel.
    pub fn trace(&self) -> Result<bool> {
        // The private switch has no underlay to route over, so it leaves that to its datapath.
        self.ovs
            .appctl(["dpif/set-dp-features", BRIDGE, "tnl_push_pop", "false"])?;
        let packet = format!("in_port=patch-int,dl_vlan=1,dl_dst={DESTINATION}");
        let trace = self.ovs.appctl(["ofproto/trace", BRIDGE, &packet])?;
        let tables: Vec<&str> = trace.lines().filter_map(table_of).collect();
        let tunnel = trace
            .lines()
            .find_map(|line| line.strip_prefix("Datapath actions: "))
            .and_then(tunnel_of);
        let (colour, fate) = match &tunnel {
            Some(tunnel) => (AnsiColor::Green, format!("forwarded {tunnel}")),
            None => (AnsiColor::Red, "dropped".to_owned()),
        };
        let style = colour.on_default().bold();
        self.say(format_args!(
            "packet to {DESTINATION}: table {} -> {style}{fate}{style:#}",
            tables.join(" -> ")
        ))?;
        Ok(tunnel.is_some())
    }
}

/// The table in a line such as `20. dl_vlan=1, priority 2`.
fn table_of(line: &str) -> Option<&str> {
    let (table, _) = line.trim_start().split_once(". ")?;
    table.parse::<u8>().is_ok().then_some(table)
}

fn tunnel_of(datapath_actions: &str) -> Option<String> {
    let (_, tunnel) = datapath_actions.split_once("tunnel(")?;
    let field = |name| {
        tunnel
            .split([',', ')'])
            .find_map(|it| it.strip_prefix(name))
    };
    let vni = u32::from_str_radix(field("tun_id=0x")?, 16).ok()?;
    Some(format!("to {} in VXLAN segment {vni}", field("dst=")?))
}
