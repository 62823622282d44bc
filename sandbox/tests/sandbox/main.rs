//! The sandbox's promises, checked against the real daemons.

mod cleanup;
mod daemons;
mod environment;
mod owner;
mod tools;

use ovs_sandbox::Sandbox;

/// A sandbox whose bridge `br0` holds one flow.
fn sandbox_with_a_flow() -> Sandbox {
    let ovs = Sandbox::start().unwrap();
    ovs.add_bridge("br0").unwrap();
    ovs.ofctl(["add-flow", "br0", "actions=drop"]).unwrap();
    ovs
}
