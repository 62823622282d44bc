//! Bridges and ports as desired state.

use std::sync::Arc;

use flow_programmer::{
    BridgeSpec, Builder, Connectivity, Contents, Error, Event, FailMode, HoldKind, PortSpec,
    Report, Subject, Warning,
};
use ofproto::{Cookie, Version};
use ovs_sandbox::{Daemon, Sandbox, wait_until};

use crate::support::{Agent, BRIDGE, rules, switch};

fn owner(builder: Builder) -> Builder {
    builder.owner(Cookie::new(7))
}

fn put(agent: &Agent, scope: &str, contents: Contents) -> Arc<Report> {
    agent
        .wait(agent.submit(scope, contents).unwrap().settled())
        .unwrap()
}

fn ports(specs: impl IntoIterator<Item = PortSpec>) -> Contents {
    Contents::default().with_ports(specs)
}

fn vsctl(ovs: &Sandbox, command: &str) -> String {
    let output = ovs.vsctl(command.split(' ')).unwrap();
    Vec::from_iter(output.lines()).join(" ")
}

#[track_caller]
fn await_vsctl(ovs: &Sandbox, command: &str, expected: &str) {
    let result = wait_until(expected, || vsctl(ovs, command) == expected);
    assert!(result.is_ok(), "{}", vsctl(ovs, command));
}

#[test]
fn a_bridge_its_ports_and_their_flows_come_in_one_transaction_and_go_in_another() {
    let agent = Agent::on(Sandbox::start().unwrap(), |it| owner(it).allow_empty(true));
    let contents = rules("in_port=vm,actions=output:gw")
        .with_bridge(BridgeSpec::new().protocols([Version::V1_3, Version::V1_5]))
        .with_ports([
            PortSpec::system("vm").tag(5).external_id("id", "a \"b\",c"),
            PortSpec::internal("gw").mtu(1400),
            PortSpec::patch("link", "other-end"),
        ]);
    let report = put(&agent, "all", contents.clone());
    assert_eq!((report.added(), report.ports_added()), (1, 4));
    let ovs = &agent.ovs;
    assert_eq!(
        vsctl(ovs, "get bridge br0 fail_mode protocols external_ids"),
        r#"secure [OpenFlow13, OpenFlow15] {flow-sync-owner="0x7"}"#
    );
    let settings = "get port vm tag -- get interface vm external_ids:id -- get interface gw type \
                    mtu -- get interface link options:peer";
    assert_eq!(
        vsctl(ovs, settings),
        r#"5 "a \"b\",c" internal 1400 other-end"#
    );
    assert_eq!(ovs.trace(BRIDGE, "in_port=vm").unwrap().outputs(), ["gw"]);

    vsctl(ovs, "del-br br0");
    let forwards = || {
        ovs.trace(BRIDGE, "in_port=vm")
            .is_ok_and(|it| it.outputs() == ["gw"])
    };
    wait_until("the bridge to return", forwards).unwrap();

    let report = put(&agent, "all", Contents::default());
    assert_eq!((report.deleted(), report.ports_deleted()), (1, 4));
    assert_eq!(vsctl(ovs, "list-br"), "");
    assert!(!put(&agent, "all", Contents::default()).has_changes());
    assert_eq!(put(&agent, "all", contents).added(), 1);
}

#[test]
fn a_bridge_that_exists_keeps_its_settings_and_one_that_is_in_use_stays() {
    let standalone =
        || Contents::default().with_bridge(BridgeSpec::new().fail_mode(FailMode::Standalone));
    let agent = Agent::on(switch(), |it| owner(it).allow_empty(true));
    put(&agent, "bridge", standalone());
    put(&agent, "bridge", Contents::default());
    assert_eq!(
        vsctl(&agent.ovs, "get bridge br0 fail_mode external_ids"),
        "secure {}"
    );

    for intrusion in [
        "ovs-vsctl add-port br0 theirs",
        "ovs-vsctl set-controller br0 punix:br0.controller",
        "ovs-ofctl add-flow br0 arp,actions=drop",
        "ovs-ofctl add-group br0 group_id=1,type=all",
    ] {
        let agent = Agent::on(Sandbox::start().unwrap(), |it| owner(it).allow_empty(true));
        put(&agent, "bridge", standalone());
        assert_eq!(vsctl(&agent.ovs, "get-fail-mode br0"), "standalone");
        match intrusion.split_once(' ').unwrap() {
            ("ovs-vsctl", command) => vsctl(&agent.ovs, command),
            (_, command) => agent.ovs.ofctl(command.split(' ')).unwrap(),
        };
        put(&agent, "bridge", Contents::default());
        assert_eq!(vsctl(&agent.ovs, "list-br"), BRIDGE, "{intrusion}");
    }
}

#[test]
fn a_bridge_that_the_switch_cannot_make_is_reported_and_can_be_corrected() {
    let agent = Agent::on(Sandbox::start().unwrap(), owner);
    let mut events = agent.bridge.events();
    let bridge = |kind| Contents::default().with_bridge(BridgeSpec::new().datapath_type(kind));
    let _mistyped = agent.submit("bridge", bridge("dumy")).unwrap();
    while !matches!(agent.wait(events.next()), Some(Event::Warning(Warning::BridgeNotCreated(why))) if why.contains("dumy"))
    {
    }
    put(&agent, "bridge", bridge("dummy"));
    assert_eq!(vsctl(&agent.ovs, "get bridge br0 datapath_type"), "dummy");
}

#[test]
fn a_bonds_name_holds_up_no_other_port_and_a_strict_agent_refuses_it() {
    let ovs = switch();
    vsctl(&ovs, "add-bond br0 bond0 a b");
    let agent = Agent::on(ovs, owner);
    let report = put(&agent, "both", ports(["bond0", "vm"].map(PortSpec::system)));
    assert_eq!((report.ports_added(), report.held()), (1, 1));
    assert!(report.holds()[0].reason().contains("a bond has that name"));

    let agent = Agent::on(agent.stop(), |it| owner(it).strict(true));
    let revision = agent.submit("both", ports(["bond0", "new"].map(PortSpec::system)));
    assert!(matches!(
        agent.wait(revision.unwrap().settled()),
        Err(Error::WouldHold(_))
    ));
    assert_eq!(vsctl(&agent.ovs, "list-ports br0"), "bond0 vm");
}

#[test]
fn nothing_is_made_before_the_start_or_by_an_observer() {
    let contents = || ports([PortSpec::system("vm")]).with_bridge(BridgeSpec::new());
    let agent = Agent::on(Sandbox::start().unwrap(), owner);
    let mut transaction = agent.bridge.transaction();
    transaction.replace("all", contents());
    let _revision = transaction.submit().unwrap();
    let is_following =
        || agent.wait(agent.bridge.status()).unwrap().database() == Some(&Connectivity::Up);
    wait_until("the database", is_following).unwrap();
    assert_eq!(vsctl(&agent.ovs, "list-br"), "");

    let agent = Agent::on(switch(), |it| owner(it).observe(true));
    let report = put(
        &agent,
        "all",
        contents().with_flows(["in_port=vm,actions=drop".parse().unwrap()]),
    );
    assert_eq!(
        (report.ports_added(), report.added(), report.held()),
        (1, 1, 0)
    );
    assert_eq!(vsctl(&agent.ovs, "list-ports br0"), "");
}

#[test]
fn a_program_that_syncs_once_can_make_its_bridge_and_delete_it() {
    let ovs = Sandbox::start().unwrap();
    let builder =
        owner(flow_programmer::Programmer::builder(BRIDGE).run_dir(ovs.dir())).allow_empty(true);
    let (bridge, driver) = builder
        .give_up_after(crate::support::PATIENCE)
        .build()
        .unwrap();
    let mut transaction = bridge.transaction();
    transaction.replace("all", rules("actions=drop").with_bridge(BridgeSpec::new()));
    let revision = transaction.submit().unwrap();
    bridge.start();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(driver.run());
    assert_eq!(runtime.block_on(revision.installed()).unwrap().added(), 1);
    let mut transaction = bridge.transaction();
    transaction.remove("all");
    runtime
        .block_on(transaction.submit().unwrap().settled())
        .unwrap();
    assert_eq!(vsctl(&ovs, "list-br"), "");
}

#[test]
fn a_bridge_that_cannot_be_made_is_reported_and_made_later() {
    let ovs = Sandbox::start().unwrap();
    vsctl(&ovs, "add-br other -- add-port other br0");
    let agent = Agent::on(ovs, owner);
    let mut events = agent.bridge.events();
    let revision = agent
        .submit("all", Contents::default().with_bridge(BridgeSpec::new()))
        .unwrap();
    let is_the_warning = |it| matches!(it, Some(Event::Warning(Warning::BridgeNotCreated(_))));
    while !is_the_warning(agent.wait(events.next())) {}
    vsctl(&agent.ovs, "del-port other br0");
    agent.wait(revision.installed()).unwrap();
    assert_eq!(vsctl(&agent.ovs, "list-br"), "br0 other");
}

#[test]
fn our_port_is_repaired_and_keeps_what_others_add() {
    let agent = Agent::on(switch(), owner);
    let vm = || PortSpec::system("vm").external_id("kept", "1");
    put(
        &agent,
        "vm",
        ports([vm().tag(5).mtu(1400).external_id("left", "1")]),
    );
    let ovs = &agent.ovs;
    vsctl(
        ovs,
        "set port vm tag=6 -- set interface vm mtu_request=1300 external_ids:kept=2 external_ids:theirs=x",
    );
    let settings = "--if-exists get port vm tag -- --if-exists get interface vm mtu_request \
                    external_ids:kept external_ids:left external_ids:theirs";
    await_vsctl(ovs, settings, r#"5 1400 "1" "1" x"#);

    assert_eq!(put(&agent, "vm", ports([vm()])).ports_modified(), 1);
    assert_eq!(vsctl(ovs, settings), r#"[] [] "1"  x"#);
    vsctl(ovs, "del-port vm");
    await_vsctl(ovs, "list-ports br0", "vm");
    ovs.restart(Daemon::Switch).unwrap();
    assert!(!put(&agent, "vm", ports([vm()])).has_changes());
}

#[test]
fn another_programs_port_is_used_if_it_fits_and_never_changed() {
    let ovs = switch();
    vsctl(
        &ovs,
        "add-port br0 fits tag=5 -- add-port br0 differs -- add-br br1 -- add-port br1 away",
    );
    let agent = Agent::on(ovs, |it| owner(it).exclusive(true).allow_empty(true));
    let before = vsctl(&agent.ovs, "--columns=name,tag list port");
    let specs = ["fits", "differs", "away"].map(|name| PortSpec::system(name).tag(5));
    let flows = rules("in_port=fits,actions=drop\nin_port=differs,actions=drop");
    let report = put(&agent, "vms", flows.with_ports(specs));
    let holds = report
        .holds()
        .iter()
        .filter(|it| it.subject() == Subject::Port);
    let holds = Vec::from_iter(holds.map(|it| (it.kind(), it.reason())));
    assert!(
        matches!(holds[..], [(HoldKind::Conflict, away), (HoldKind::Conflict, differs)]
            if away.contains("bridge br1 has") && differs.contains("other settings")),
        "{holds:?}"
    );
    assert_eq!(agent.flows().len(), 2, "its packets must not fall through");
    put(&agent, "vms", Contents::default());
    assert_eq!(vsctl(&agent.ovs, "--columns=name,tag list port"), before);
}

#[test]
fn a_port_stays_while_a_flow_uses_it() {
    let agent = Agent::on(switch(), owner);
    put(&agent, "base", rules("actions=drop"));
    put(&agent, "vm", ports([PortSpec::system("vm")]));
    put(&agent, "flood", rules("arp,actions=output:vm"));
    assert_eq!(put(&agent, "vm", Contents::default()).ports_deleted(), 0);
    assert_eq!(put(&agent, "flood", Contents::default()).ports_deleted(), 1);
    assert_eq!(vsctl(&agent.ovs, "list-ports br0"), "");
}

#[test]
fn the_next_process_deletes_only_the_ports_that_it_can_tell_are_its_own() {
    let exclusive = |it: Builder| it.exclusive(true);
    let stranger = |it: Builder| it.owner(Cookie::new(8)).exclusive(true);
    let tool = |it: Builder| owner(it).leave_agents_ports();
    let cases: [[&dyn Fn(Builder) -> Builder; 2]; 5] = [
        [&owner, &owner],
        [&exclusive, &exclusive],
        [&owner, &exclusive],
        [&owner, &stranger],
        [&owner, &tool],
    ];
    for ([first, second], left) in cases.into_iter().zip(["", "", "vm", "vm", "vm"]) {
        let agent = Agent::on(switch(), first);
        put(&agent, "vm", ports([PortSpec::system("vm")]));
        let agent = Agent::on(agent.stop(), second);
        put(&agent, "base", rules("actions=drop"));
        assert_eq!(vsctl(&agent.ovs, "list-ports br0"), left);
    }
}

#[test]
fn the_state_folder_gives_back_the_bridge_and_its_ports() {
    let state = tempfile::tempdir().unwrap();
    let agent = Agent::on(switch(), |it| owner(it).state_dir(state.path()));
    let port = PortSpec::patch("link", "peer")
        .tag(1)
        .mtu(1400)
        .external_id("a", "b\n");
    let bridge = BridgeSpec::new()
        .fail_mode(FailMode::Standalone)
        .protocols([Version::V1_3]);
    let contents = ports([port]).with_bridge(bridge);
    put(&agent, "all", contents.clone());
    agent.wait(agent.bridge.saved()).unwrap();
    let last_good = agent.wait(agent.bridge.last_good()).unwrap();
    assert_eq!(
        format!("{last_good:?}"),
        format!("{:?}", [("all", contents)])
    );
}

#[test]
fn a_port_that_the_switch_cannot_make_is_held_until_it_can() {
    let agent = Agent::on(switch(), owner);
    // A port cannot be its own peer.
    let report = put(&agent, "link", ports([PortSpec::patch("link", "link")]));
    let held = report.holds()[0].to_string();
    assert!(
        held.starts_with("link: port \"link\": ") && held.contains("peer"),
        "{held}"
    );
    let revision = agent.submit("link", ports([PortSpec::patch("link", "other")]));
    assert_eq!(agent.wait(revision.unwrap().installed()).unwrap().held(), 0);
}

#[test]
fn what_the_database_would_refuse_is_refused_by_name() {
    let vm = || PortSpec::system("vm");
    let refusal = |builder: Builder, contents: Contents| {
        let (bridge, _driver) = builder.build().unwrap();
        let mut transaction = bridge.transaction();
        transaction.replace("bad", contents);
        transaction.submit().unwrap_err().to_string()
    };
    let named = flow_programmer::Programmer::builder;
    assert!(refusal(named("br0"), ports([vm()])).contains("with `owner`"));
    assert!(refusal(owner(named("br0")).no_database(true), ports([vm()])).contains("database"));
    let bridge = Contents::default().with_bridge(BridgeSpec::new());
    assert!(refusal(owner(named("tcp:127.0.0.1:1")), bridge).contains("only by name"));

    let agent = Agent::on(switch(), owner);
    for (contents, words) in [
        (ports([PortSpec::internal("")]), "cannot be empty"),
        (ports([PortSpec::patch("a", "b\0")]), "NUL"),
        (
            ports([vm().tag(4096)]),
            "port \"vm\": use a tag from 0 to 4095",
        ),
        (ports([vm().mtu(0)]), "at least 68"),
        (
            ports([PortSpec::internal("sixteen-bytes-long")]),
            "15 bytes",
        ),
        (ports([PortSpec::internal(BRIDGE)]), "comes with the bridge"),
        (
            ports([vm().external_id("flow-sync-owner", "1")]),
            "reserved",
        ),
        (
            Contents::default().with_bridge(BridgeSpec::new().protocols([Version::V1_0])),
            "must include",
        ),
    ] {
        let error = agent.submit("bad", contents).unwrap_err().to_string();
        assert!(
            error.starts_with("bad: ") && error.contains(words),
            "{error}"
        );
    }
    put(&agent, "first", ports([vm()]));
    let revision = agent.submit("second", ports([vm().tag(1)])).unwrap();
    let error = agent.wait(revision.settled()).unwrap_err();
    assert!(matches!(
        error,
        Error::Collision {
            subject: Subject::Port,
            ..
        }
    ));
}
