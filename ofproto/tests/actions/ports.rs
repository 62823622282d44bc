//! Named ports, in every place that an action has for one.

use ofproto::{Link, PortNo};
use testkit::openflow::{linked, parse, resolve};

const OTHER_USES: [&str; 8] = [
    "output(port=@,max_len=99)",
    "resubmit(@,1)",
    "set_field:@->in_port",
    "bundle(eth_src,0,hrw,ofport,members:9,@,@)",
    "sample(probability=1,collector_set_id=0,obs_domain_id=0,obs_point_id=0,sampling_port=@)",
    "learn(table=1,NXM_NX_REG0[0..2]=0x1,in_port=@)",
    "learn(table=1,limit=1,in_port_oxm=@)",
    "clone(clone(resubmit:@))",
];

#[test]
fn each_place_takes_a_name_and_gives_it_back() {
    for actions in OTHER_USES
        .into_iter()
        .chain(["output:@", "write_actions(output:@)"])
    {
        let line = |port| format!("actions={}", actions.replace('@', port));
        assert_eq!(parse(&line("p2")).to_string(), line("p2"));
        assert_eq!(linked(&line("p2")).view(), parse(&line("2")).view());

        let mut dumped = parse(&line("2"));
        dumped.name_ports(|port| (port == PortNo::new(2)).then(|| "p2".into()));
        assert_eq!(dumped, linked(&line("p2")));
    }
}

#[test]
fn an_absent_port_blocks_any_use_but_an_output() {
    for actions in OTHER_USES {
        let mut flow = parse(&format!("actions={}", actions.replace('@', "gone")));
        assert_eq!(flow.link(resolve), Link::Blocked, "{actions}");
    }
}

#[test]
fn outputs_to_an_absent_port_are_left_out_at_any_depth() {
    for (whole, rest) in [
        ("p1,output:gone,p2", "p1,p2"),
        ("output:gone", "drop"),
        (
            "clone(clone(output:gone),p1),resubmit:p3",
            "clone(clone(),p1),resubmit:p3",
        ),
        (
            "output:gone,write_actions(output:gone),goto_table:1",
            "goto_table:1",
        ),
        ("enqueue:gone:1", "set_queue:1,pop_queue"),
    ] {
        let rest = linked(&format!("in_port=p1,actions={rest}"));
        let mut flow = parse(&format!("in_port=p1,actions={whole}"));
        assert_eq!(flow.link(resolve), Link::Partial(rest));
    }
}
