//! Any text is refused with a short message that points into it, or is a ruleset that prints as
//! text for an equal one, is canonical, and survives the wire.
#![cfg_attr(fuzzing, no_main)]

use flow_sync_fuzz::flows::{self, encoded, framed};
use flow_sync_fuzz::{Seeds, check_message, check_place, samples, target};
use ofproto::message::{BundleAdd, FlowMod, GroupMod, Message, MeterMod};
use ofproto::{PortNo, Ruleset};

target!(check, seeds);

/// What the samples and the cases of fields and actions lack.
const FILES: [&str; 5] = [
    "ip,actions=1\ntcp,actions=2\nmodify ip,actions=3\ndelete_strict tcp # gone\r\n",
    "cookie=5,in_port=\"a b\",actions=output:\"c\\\"\"\ndelete cookie=5/-1,out_port=tap0\n",
    "group_id=1,type=ff,bucket=watch_port:tap0,watch_group:2,output:tap0\nactions=group:1\n",
    "meter=1,kbps,burst,band=type=dscp_remark,rate=1,burst_size=2,prec_level=1\ndelete meter=all",
    "{class=0xffff,type=1,len=4}->tun_metadata0,{class=1,type=2,len=8}->tun_metadata1",
];

fn seeds() -> Seeds {
    let dumps = [".groups", ".meters", ".tlv"].into_iter().flat_map(samples);
    let files = dumps.chain(FILES.map(String::from));
    flows::lines().into_iter().chain(files).collect()
}

fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let ruleset: Ruleset = match text.parse() {
        Ok(ruleset) => ruleset,
        Err(error) => {
            check_message(&error.to_string());
            return check_place(&text, error.line() as usize, error.column(), error.span());
        }
    };
    let printed = print(&ruleset);
    assert_eq!(printed.parse().as_ref(), Ok(&ruleset), "{printed}");

    let (flows, groups, meters, _) = ruleset.into_parts();
    let any_port = |_: &str| Some(PortNo::new(7));
    for mut flow in flows {
        let _ = flow.link(any_port);
        assert_eq!(flow.view().canonical().view(), flow.view(), "{flow}");
        let add = Message::FlowMod(FlowMod::add(flow.view()));
        survives(Message::BundleAdd(BundleAdd::new(1, &add)));
    }
    for mut group in groups {
        let _ = group.link(any_port);
        let add = Message::GroupMod(GroupMod::add(&group));
        survives(Message::BundleAdd(BundleAdd::new(1, &add)));
    }
    for meter in meters {
        survives(Message::MeterMod(MeterMod::add(&meter)));
    }
}

fn print(ruleset: &Ruleset) -> String {
    fn lines(items: &[impl ToString]) -> String {
        items.iter().map(|item| item.to_string() + "\n").collect()
    }
    lines(ruleset.tlv_mappings())
        + &lines(ruleset.meters())
        + &lines(ruleset.groups())
        + &lines(ruleset.flows())
}

fn survives(message: Message<'_>) {
    assert_eq!(framed(&encoded(&message)).unwrap().message(), Ok(message));
}
