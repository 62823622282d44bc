//! The flags of `flow-sync lint`.

use clap::Args;

use super::Files;

pub const EXAMPLES: &str = "\
Examples:
  flow-sync lint /etc/flow-sync/br-tun
  flow-sync dump br-int | flow-sync lint - --allow unreachable

Findings:
  shadowed     A flow of higher priority takes all of this one's packets
  ambiguous    Two flows of one priority overlap, and do different things
  empty_table  A jump to a table with no flows
  unreachable  A table that nothing jumps to
  undefined    A group, meter or TLV mapping that the files do not define

To silence one, put a comment such as `# lint: allow shadowed` at the end of its
line, or on the line above. It exits with 1 if there are findings.";

#[derive(Debug, Args)]
pub struct Lint {
    #[command(flatten)]
    pub files: Files,
    /// Report no findings of these kinds, such as shadowed,unreachable
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    pub allow: Vec<String>,
}
