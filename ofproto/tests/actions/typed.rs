//! Actions as types: built, and read back.

use ofproto::action::*;
use ofproto::field::*;
use ofproto::{Flow, FlowBuilder, Port, PortNo};
use testkit::cases::actions::accepted_lines;
use testkit::openflow::{linked, parse};

fn tcp() -> FlowBuilder {
    Flow::table(0)
        .matching(ETH_TYPE, 0x0800)
        .matching(IP_PROTO, 6)
}

fn bits(field: impl Into<Field>, offset: u16, count: u16) -> Subfield {
    Subfield::new(field, offset, count).unwrap()
}

#[test]
fn decoded_actions_build_the_same_bytes() {
    for line in accepted_lines() {
        let flow = linked(&line);
        let (on, _) = line.split_once("actions=").unwrap();
        let mut builder = Flow::table(0);
        for entry in flow.view().matching().iter() {
            let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &b| sum << 8 | u32::from(b));
            let value = number(entry.value());
            builder = match entry.field().unwrap() {
                field if field == VLAN_VID => builder.matching(VLAN_VID, value as u16),
                field => builder.matching_bits(field.into(), value.into()),
            };
        }
        for instruction in flow.view().instructions().iter() {
            builder = match instruction {
                Instruction::Meter(id) => builder.meter(id),
                Instruction::ApplyActions(actions) => builder.actions(actions),
                Instruction::ClearActions => builder.clear_actions(),
                Instruction::WriteActions(set) => builder.write_actions(&Vec::from_iter(set)),
                Instruction::WriteMetadata { value, mask } => builder.write_metadata(value, mask),
                Instruction::GotoTable(table) => builder.goto_table(table),
                other => panic!("{other:?}"),
            };
        }
        let built = builder
            .build()
            .unwrap_or_else(|error| panic!("{on}: {error}"));
        assert_eq!(
            built.view().instructions(),
            flow.view().instructions(),
            "{line}"
        );
    }
}

#[test]
fn built_actions_equal_their_text() {
    let tap = || Port::named("tap0");
    let nat = [Nat::destination()
        .with_address([10, 0, 0, 1].into())
        .with_port(80)
        .into()];
    let specs = [
        LearnSpec::matching(IN_PORT, tap()),
        LearnSpec::LoadValue(REG0.into(), 5.into()),
    ];
    let members = [tap(), PortNo::new(2).into()];
    let inner = [Output::new(tap()).into(), Exit.into()];
    let cases: [(Action<'_>, &str); 13] = [
        (
            SetField::new(IN_PORT, tap()).into(),
            "set_field:tap0->in_port",
        ),
        (
            SetField::masked(REG1, 0xff, 0x33).into(),
            "load:3->reg1[0..1],load:3->reg1[4..5]",
        ),
        (
            SetField::new(TUN_METADATA0, vec![0, 7]).into(),
            "set_field:7->tun_metadata0",
        ),
        (Load::new(XXREG0, 1).into(), "load:1->xxreg0[]"),
        (
            Load::new(bits(TUN_METADATA0, 4, 8), 0x81).into(),
            "load:0x81->tun_metadata0[4..11]",
        ),
        (Output::new(PortNo::CONTROLLER).into(), "controller"),
        (
            Controller::new().with_userdata(b"a").into(),
            "controller(userdata=61)",
        ),
        (
            Resubmit::for_table(3).with_port(tap()).into(),
            "resubmit(tap0,3)",
        ),
        (Fork::new(&inner).into(), "clone(tap0,exit)"),
        (DecTtlNotify::new(&[1, 2]).into(), "dec_ttl(1,2)"),
        (
            Conntrack::new().with_commit(true).with_actions(&nat).into(),
            "ct(commit,nat(dst=10.0.0.1:80))",
        ),
        (
            Learn::new(9, &specs).into(),
            "learn(table=9,in_port=tap0,load:5->reg0[])",
        ),
        (
            Bundle::new(HashFields::NwSrc, BundleAlgorithm::ActiveBackup, &members).into(),
            "bundle(nw_src,0,active_backup,ofport,members:tap0,2)",
        ),
    ];
    for (action, text) in cases {
        let expected = parse(&format!("tcp,actions={text}"));
        assert_eq!(parse(&format!("tcp,actions={action}")), expected);
        assert_eq!(tcp().action(action).build(), Ok(expected));
    }
    let flow = tcp()
        .push_vlan()
        .set(VLAN_VID, 0x1005)
        .pop_vlan()
        .load(REG0, 1)
        .copy(REG0, REG1);
    let text = "tcp,actions=mod_vlan_vid:5,pop_vlan,load:1->reg0,move:reg0->reg1,group:1,\
        resubmit(,2),tap0";
    assert_eq!(
        flow.group(1).resubmit(2).output(tap()).build(),
        Ok(parse(text))
    );
}

#[test]
fn the_builder_refuses_what_text_does() {
    let mark = [SetField::new(CT_MARK, 1).into()];
    let no_port = PortNo::new(70_000);
    for (builder, words) in [
        (tcp().pop_vlan(), "VLAN tag"),
        (tcp().action(Fork::new(&[PopVlan.into()])), "VLAN tag"),
        (
            tcp().action(Conntrack::new().with_actions(&mark)),
            "add `commit`",
        ),
        (tcp().write_actions(&[Exit.into()]), "action set"),
        (tcp().set(IP_DSCP, 64), "largest value is 63"),
        (tcp().set(IN_PORT, no_port.into()), "out of range"),
        (tcp().set(TUN_METADATA0, vec![1; 125]), "124 bytes"),
        (tcp().set(DL_VLAN, 5), "vlan_vid"),
        (tcp().load(bits(REG0, 0, 2), 4), "does not fit"),
        (tcp().output(no_port), "65279"),
        (tcp().goto_table(0), "resubmit"),
        (
            tcp().goto_table(1).output(PortNo::LOCAL),
            "must come before",
        ),
        (tcp().action(Note::new(&[0; 70_000])), "65535 bytes"),
        (
            tcp().actions((0..5000).map(|n| Output::new(PortNo::new(n)))),
            "65535 bytes",
        ),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn reading_typed_actions_allocates_nothing() {
    fn walk<'a>(actions: List<'a, Action<'a>>) -> usize {
        let inside = |action| match action {
            Action::Fork(fork) => walk(fork.actions()),
            Action::Conntrack(track) => walk(track.actions()),
            Action::Learn(learn) => learn.specs().count(),
            Action::Bundle(bundle) => bundle.members().count(),
            _ => 0,
        };
        actions.map(|action| 1 + inside(action)).sum()
    }
    let flows: Vec<_> = accepted_lines().iter().map(|line| linked(line)).collect();
    let mut items = 0;
    let counted = allocation_counter::measure(|| {
        for flow in &flows {
            items += walk(flow.view().instructions().applied().iter());
        }
    });
    assert!(items > flows.len());
    assert_eq!(counted.count_total, 0);
}
