//! Whatever befalls it, a bridge keeps the promises that its simulation checks. An input
//! spells a script of changes, faults and corrupt messages, played against a model switch.
#![cfg_attr(fuzzing, no_main)]

use flow_sync_fuzz::{Seeds, target};

target!(flow_programmer::simulate, seeds);

fn seeds() -> Seeds {
    let mut random = fastrand::Rng::with_seed(1);
    let script = |length| (0..length).map(|_| random.u8(..)).collect::<Vec<u8>>();
    (20..150).map(script).collect()
}
