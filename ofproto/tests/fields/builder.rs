//! The typed builder agrees with the text.

use ofproto::field::*;
use ofproto::{Cookie, Flow, FlowFlags, Port, PortNo};
use testkit::openflow::parse as flow;

#[test]
fn every_type_of_value_builds_what_the_text_gives() {
    let built = Flow::table(3)
        .priority(9)
        .cookie(Cookie::new(5))
        .idle_timeout(1)
        .hard_timeout(2)
        .flags(FlowFlags::SEND_FLOW_REM)
        .matching_masked(TCP_DST, 0x1ff, 0xff00)
        .matching(IP_PROTO, 6)
        .matching(IPV6_SRC, "::1".parse().unwrap())
        .matching(ETH_TYPE, 0x86dd)
        .matching(ETH_DST, "fa:16:3e:00:00:01".parse().unwrap())
        .matching(DL_VLAN, 5)
        .matching(IN_PORT, Port::named("tap0"))
        .matching(ACTSET_OUTPUT, PortNo::LOCAL.into())
        .matching(TUN_SRC, [10, 0, 0, 1].into())
        .matching(XREG0, 1)
        .matching(CT_LABEL, 1 << 100)
        .matching_bits(Subfield::new(REG5, 4, 4).unwrap(), 3)
        .matching_masked(TUN_METADATA1, vec![0, 0xff, 0xff], vec![0x0f]);
    let text = "table=3,priority=9,cookie=5,idle_timeout=1,hard_timeout=2,send_flow_rem,tcp6,\
        tp_dst=0x100/0xff00,ipv6_src=::1,dl_dst=fa:16:3e:00:00:01,dl_vlan=5,in_port=tap0,\
        actset_output=LOCAL,tun_src=10.0.0.1,reg0=0,reg1=1,ct_label=0x10000000000000000000000000,\
        reg5=0x30/0xf0,tun_metadata1=0xf/0xf,actions=drop";
    assert_eq!(built.build(), Ok(flow(text)));
}

#[test]
fn faults_come_out_of_build() {
    let start = || Flow::table(0);
    let udp = || start().matching(ETH_TYPE, 0x0800).matching(IP_PROTO, 17);
    for (builder, expected) in [
        (udp().matching(TCP_DST, 53), "add `tcp`"),
        (start().matching(DL_VLAN, 5000).matching(DL_VLAN, 5), "4095"),
        (
            start().matching_masked(ETH_TYPE, 0x800, 0xff00),
            "cannot be masked",
        ),
        (
            start().matching(IN_PORT, PortNo::new(70_000).into()),
            "65279",
        ),
        (start().matching(TUN_METADATA0, vec![1; 125]), "124 bytes"),
        (start().matching_bits(REG0.into(), 1 << 32), "32 bits"),
        (Flow::table(254), "0 to 253"),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
