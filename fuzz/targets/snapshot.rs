//! Any bytes under a right checksum are refused, or are a guard's snapshot that prints, and that
//! is written and read back without a change.
#![cfg_attr(fuzzing, no_main)]

use flow_programmer::guard::Snapshot;
use flow_sync_fuzz::flows::{self, encoded};
use flow_sync_fuzz::{Seeds, check_message, target};
use ofproto::message::{FlowMod, Message};

target!(check, seeds);

const FORMAT_1: &[u8] = include_bytes!("../../programmer/src/store/format-1.snapshot");

fn seeds() -> Seeds {
    let (body, _checksum) = FORMAT_1.split_last_chunk::<32>().unwrap();
    assert_eq!(Snapshot::from_body(body).unwrap().to_body().unwrap(), body);
    let lines = body.split_inclusive(|&byte| byte == b'\n');
    let header = lines.take(2).collect::<Vec<_>>().concat();
    let alone = flows::linked().step_by(8).map(|flow| {
        let ports = flow.view().ports().filter(|it| !it.is_reserved()).count();
        let mut bytes = [&header[..], &[0], &[0xff; 8], &(ports as u16).to_be_bytes()].concat();
        bytes.extend((0..ports as u32).flat_map(|index| (index % 4).to_be_bytes()));
        bytes.extend(encoded(&Message::FlowMod(FlowMod::add(flow.view()))));
        bytes
    });
    alone.chain([body.to_vec()]).collect()
}

fn check(body: &[u8]) {
    let snapshot = match Snapshot::from_body(body) {
        Ok(snapshot) => snapshot,
        Err(error) => return check_message(&error.to_string()),
    };
    let printed = snapshot.to_string();
    let is_unsafe = |c: char| c.is_control() && c != '\n';
    assert!(!printed.contains(is_unsafe), "{printed:?}");

    let written = snapshot.to_body().unwrap();
    let again = Snapshot::from_body(&written).unwrap();
    // Unlike `==`, this leaves out the numbers of named ports, which a lost flow does not keep.
    assert_eq!(format!("{again:?}"), format!("{snapshot:?}"));
    assert_eq!(again.to_string(), printed);
    assert_eq!(again.to_body().unwrap(), written);
}
