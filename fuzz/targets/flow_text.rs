//! Any text is refused with a short message that points into it, or is a ruleset that prints as
//! text for an equal one, is canonical, and survives the wire in each version that can carry it.
#![cfg_attr(fuzzing, no_main)]

use flow_sync_fuzz::flows::{self, encoded, encoded_as, framed};
use flow_sync_fuzz::{Seeds, check_message, check_place, samples, target};
use ofproto::message::{BundleAdd, FlowMod, GroupMod, Message, MeterMod};
use ofproto::{Flow, Group, PortNo, Ruleset, Version};

target!(check, seeds);

/// What the samples and the cases of fields and actions lack.
const FILES: [&str; 10] = [
    "table=In,importance=2,ip,actions=ct(table=\"a b\"),learn(table=L),resubmit(p,In),goto_table:Out\n\
     modify table=In,actions=1,meter:1,set_field:5/0x15->reg0\ndelete table=Out",
    "group add group_id=1,type=select,selection_method=hash,fields(ip_src=255.0.0.0),bucket=bucket_id:4,p1\n\
     group insert_bucket group_id=1,command_bucket_id=first,bucket=meter:1,resubmit(,T),bucket=output:p2\n\
     remove_bucket group_id=1,command_bucket_id=4\nflow add actions=group:1",
    "group_id=2,type=select,selection_method=dp_hash,selection_method_param=7,bucket=ct(table=T)",
    "table_id=254, duration=1s, n_packets=0, priority=0,reg0=0x1,actions=drop",
    "table_id=3, duration=1s, n_offload_packets=0, priority=1,ip,actions=output:1",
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
    let any_table = |name: &str| Some(name.len() as u8 + 200);
    for mut flow in flows {
        flow.link_tables(any_table);
        let _ = flow.link(any_port);
        assert_eq!(flow.view().canonical().view(), flow.view(), "{flow}");
        flow_survives_each_version(&flow);
        flow.set_importance(0);
        let add = Message::FlowMod(FlowMod::add(flow.view()));
        survives(Message::BundleAdd(BundleAdd::new(1, &add)));
    }
    for mut group in groups {
        group.link_tables(any_table);
        let _ = group.link(any_port);
        group_survives_1_5(&group);
        group.strip_for_1_3();
        if GroupMod::add(&group).parts(Version::V1_3).is_ok() {
            let add = Message::GroupMod(GroupMod::add(&group));
            survives(Message::BundleAdd(BundleAdd::new(1, &add)));
        }
    }
    for meter in meters {
        survives(Message::MeterMod(MeterMod::add(&meter)));
    }
}

fn flow_survives_each_version(flow: &Flow) {
    let (ours, add) = (flow.view(), Message::FlowMod(FlowMod::add(flow.view())));
    for &version in Version::ALL {
        let Some(bytes) = encoded_as(&add, version) else {
            continue;
        };
        match framed(&bytes).unwrap().decode() {
            Ok(Message::FlowMod(change)) => {
                let sent = change.flow();
                assert_eq!(
                    (sent.matching(), sent.importance()),
                    (ours.matching(), ours.importance())
                );
                assert!(
                    sent.instructions().same_effect(ours.instructions()),
                    "{flow}\n{sent}"
                );
            }
            Ok(Message::NiciraFlowMod(change)) => match change.flow() {
                Some(sent) => {
                    assert_eq!(sent.view().matching().canonical().view(), ours.matching())
                }
                None => assert!(flow.to_string().contains("raw_"), "{flow}"),
            },
            other => assert!(
                flow.to_string().contains("raw_"),
                "{version}: {flow}: {other:?}"
            ),
        }
    }
}

fn group_survives_1_5(group: &Group) {
    let Ok(parts) = GroupMod::add(group).parts(Version::V1_5) else {
        return;
    };
    let mut views = parts.iter().map(|part| match part.decode() {
        Ok(Message::GroupMod(change)) => change.group(),
        other => panic!("{group}: {other:?}"),
    });
    let mut sent = views.next().unwrap().to_group();
    views.for_each(|more| sent.append_buckets(more));
    assert!(group.same_as_dumped(&sent), "{group}\n{sent}");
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
