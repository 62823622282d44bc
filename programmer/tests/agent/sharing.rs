//! Owned ranges of ids, scopes under a prefix, and what `submit` refuses.

use flow_programmer::{Contents, Error, Programmer};
use ofproto::message::{Band, Bucket, Entries, GroupType, GroupView, MeterFlags, MeterView};
use ofproto::{Actions, Cookie, Flow, PortNo};
use ovs_sandbox::wait_until;

use crate::support::{Agent, rules, switch};

fn ids(agent: &Agent, verb: &str, key: &str) -> Vec<u32> {
    let dump = agent.show(verb);
    let numbers = dump
        .split(key)
        .skip(1)
        .map(|it| it.split([',', ' ']).next().unwrap().parse());
    let mut ids: Vec<u32> = numbers.map(Result::unwrap).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn groups_and_meters_in_an_owned_range_are_cleaned_and_no_others() {
    let agent = Agent::on(switch(), |it| {
        it.owned_groups(10..=19).owned_meters(10..=19)
    });
    for id in [9, 10, 18, 19, 20] {
        agent.ofctl("add-group", &format!("group_id={id},type=all"));
        agent.ofctl(
            "add-meter",
            &format!("meter={id},pktps,band=type=drop,rate=1"),
        );
    }
    agent.ofctl("add-flow", "cookie=5,arp,actions=meter:18,group:18");
    agent.set(&[("base", "actions=drop")]).unwrap();
    assert_eq!(ids(&agent, "dump-groups", "group_id="), [9, 18, 20]);
    assert_eq!(ids(&agent, "dump-meters", "meter="), [9, 18, 20]);

    agent.ofctl("add-group", "group_id=11,type=all");
    let is_clean = || ids(&agent, "dump-groups", "group_id=") == [9, 18, 20];
    wait_until("the stray group to go", is_clean).unwrap();
    let error = agent
        .set(&[("lb", "\ngroup_id=20,type=select")])
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("lb:2: group 20 is outside the owned range 10 to 19"),
        "{error}"
    );
}

#[test]
fn a_prefix_removes_its_scopes_but_for_those_replaced_after_it() {
    let agent = Agent::start();
    let scopes = [
        ("pod/a", "table=1"),
        ("pod/b", "table=2"),
        ("pods", "table=3"),
    ];
    for (scope, table) in scopes {
        agent
            .set(&[(scope, &format!("{table},actions=drop"))])
            .unwrap();
    }
    let mut transaction = agent.bridge.transaction();
    transaction
        .replace("pod/c", rules("table=4,actions=drop"))
        .remove_prefix("pod/")
        .replace("pod/b", rules("table=2,actions=drop"));
    let report = agent.wait(transaction.submit().unwrap().settled()).unwrap();
    assert_eq!((report.added(), report.deleted()), (0, 1));
    assert_eq!(
        agent.flows(),
        ["table=2, actions=drop", "table=3, actions=drop"]
    );
}

#[test]
fn a_prefix_that_fits_nothing_does_not_get_another_transactions_error() {
    let agent = Agent::start();
    let mut refused = agent.bridge.transaction();
    refused.replace("bad", rules("actions=group:9"));
    let mut removal = agent.bridge.transaction();
    removal.remove_prefix("pod/");
    let [refused, removal] = [refused, removal].map(|it| it.submit().unwrap());
    agent.bridge.start();
    agent.wait(refused.settled()).unwrap_err();
    agent.wait(removal.settled()).unwrap();
}

#[test]
fn what_fits_no_message_is_refused_in_submit_by_name() {
    let agent = Agent::start();
    let outputs: Actions = "output:1,".repeat(4094).parse().unwrap();
    let buckets = [Bucket::new(outputs.view()).unwrap()];
    let group = GroupView::new(7, GroupType::All, Entries::new(&buckets)).to_group();
    let bands = vec![Band::drop(1, 0); 5000];
    let meter = MeterView::new(8, MeterFlags::PKTPS, Entries::new(&bands)).to_meter();
    let long =
        Flow::table(0).actions((0..4080).map(|_| ofproto::action::Output::new(PortNo::new(1))));
    let wide: Flow = format!(
        "table=3,{}actions=drop",
        (0..16).map(|n| format!("reg{n}=1/1,")).collect::<String>()
    )
    .parse()
    .unwrap();
    let flow = (wide
        .view()
        .with_instructions(long.build().unwrap().view().instructions()))
    .to_flow();
    for (contents, name) in [
        (
            Contents::default().with_groups([group]),
            "big: group 7 has a bucket that is too large",
        ),
        (
            Contents::default().with_meters([meter]),
            "big: meter 8 is too large",
        ),
        (Contents::from([flow]), "big: the flow `table=3, reg0="),
    ] {
        let error = agent.submit("big", contents).unwrap_err();
        assert!(
            matches!(error, Error::Refused(_)) && error.to_string().starts_with(name),
            "{error}"
        );
    }
    assert_eq!(agent.set(&[("base", "actions=drop")]).unwrap().added(), 1);
}

#[test]
fn too_many_conjunctions_on_one_match_are_called_that() {
    let rule = |id: u32| {
        (
            format!("rule {id:04}"),
            rules(&format!("ip,actions=conjunction({id},1/2)")),
        )
    };
    let error = flow_programmer::check((1..=5000).map(rule))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(": too many conjunctions on one match: it has 40"),
        "{error}"
    );
}

#[test]
fn a_transaction_renders_as_a_file_that_gives_the_same_bridge() {
    let (bridge, _driver) = Programmer::builder("nowhere")
        .owner(Cookie::new(7))
        .build()
        .unwrap();
    let mut transaction = bridge.transaction();
    let port = flow_programmer::PortSpec::system("vm").tag(5);
    transaction
        .replace(
            "b",
            rules("table=1,actions=group:1,output:65279\ngroup_id=1,type=all,bucket=output:vm"),
        )
        .replace("c", rules("in_port=vm,actions=conjunction(2,1/2)"))
        .replace(
            "a",
            rules("in_port=vm,actions=conjunction(1,1/2)").with_ports([port]),
        );
    let text = transaction.render().unwrap();
    assert_eq!(
        Vec::from_iter(text.lines()),
        [
            "# port vm type=system tag=5",
            "group_id=1,type=all,bucket=actions=output:vm",
            "cookie=0x7, in_port=vm actions=conjunction(1,1/2),conjunction(2,1/2)",
            "cookie=0x7, table=1, actions=group:1,output:65279",
        ]
    );
    assert_eq!(rules(&text).flows().len(), 2);
    transaction.replace("d", rules("table=1,actions=drop"));
    assert!(matches!(transaction.render(), Err(Error::Collision { .. })));
}
