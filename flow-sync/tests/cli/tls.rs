//! `ssl:` and `pssl:`, with certificates from `ovs-pki`.

use std::fs;
use std::process::Stdio;

use ovs_sandbox::Daemon;

use crate::support::remote::{KEYS, call, lab_with_keys, listening_port, our_port, serve_database};
use crate::support::{BASE, Lab};

const BAD_PEERS: [(&str, &str); 2] = [
    (
        "stranger",
        "certificate is not signed by the CA in --ca-cert",
    ),
    ("expired", "certificate has expired"),
];

/// Makes `br0` listen, and returns its `HOST:PORT`.
fn listen(lab: &Lab, kind: &str) -> String {
    lab.vsctl(&format!("set-controller br0 {kind}:0:127.0.0.1"));
    let port = listening_port(|| lab.ovs.log(Daemon::Switch).unwrap());
    format!("127.0.0.1:{port}")
}

#[test]
fn a_large_bundle_and_the_database_go_over_tls() {
    let lab = lab_with_keys("switch");
    let bridge = listen(&lab, "pssl");
    let server = serve_database(&lab, "pssl:0:127.0.0.1", Some("switch"));
    let db = listening_port(|| server.log());
    let flow = |n, port| format!("priority={n},in_port={port} actions=drop");
    let flows = |port| (1..=20_000).map(|n| flow(n, port)).collect::<Vec<_>>();
    lab.write("main.flows", &flows("vm1"));
    let args = format!("ssl:{bridge} main.flows --db ssl:127.0.0.1:{db} {KEYS}");
    lab.flow_sync(&format!("apply {args}")).exits(0);
    lab.assert_flows(&flows("1"));
    lab.flow_sync(&format!("diff {args}")).exits(0);
}

#[test]
fn a_server_with_a_bad_certificate_is_refused() {
    for (identity, reason) in BAD_PEERS {
        let lab = lab_with_keys(identity);
        let bridge = listen(&lab, "pssl");
        lab.flow_sync(&format!("apply ssl:{bridge} main.flows {KEYS}"))
            .fails_with(reason);
        let server = serve_database(&lab, "pssl:0:127.0.0.1", Some(identity));
        let db = listening_port(|| server.log());
        lab.flow_sync(&format!(
            "apply br0 main.flows --db ssl:127.0.0.1:{db} {KEYS}"
        ))
        .fails_with(reason);
        lab.assert_flows(&[""; 0]);
    }
}

#[test]
fn a_caller_with_a_bad_certificate_is_refused() {
    for (identity, reason) in BAD_PEERS {
        let lab = lab_with_keys(identity);
        let daemon = lab.spawn(&format!("run pssl:0:127.0.0.1 main.flows {KEYS}"));
        call(
            &lab,
            "br0",
            &format!("ssl:127.0.0.1:{}", our_port(&daemon, "pssl")),
        );
        daemon.wait_for_mention(reason);

        let daemon = lab.spawn(&format!("run br0 main.flows --db pssl:0:127.0.0.1 {KEYS}"));
        let remote = format!("ssl:127.0.0.1:{}", our_port(&daemon, "pssl"));
        let _server = serve_database(&lab, &remote, Some(identity));
        daemon.wait_for_mention(reason);
        lab.assert_flows(&[""; 0]);
    }
}

#[test]
fn a_caller_with_no_certificate_or_no_tls_is_refused() {
    let lab = lab_with_keys("switch");
    let daemon = lab.spawn(&format!("run pssl:0:127.0.0.1 main.flows {KEYS}"));
    let address = format!("127.0.0.1:{}", our_port(&daemon, "pssl"));
    let mut client = lab.ovs.command("openssl");
    let _client = lab.spawn_command(client.args(["s_client", "-connect", &address]));
    daemon.wait_for_mention("showed no certificate");
    call(&lab, "br0", &format!("tcp:{address}"));
    daemon.wait_for_mention("does not speak TLS");
    lab.assert_flows(&[""; 0]);
}

#[test]
fn a_switch_that_does_not_trust_us_is_reported() {
    let lab = lab_with_keys("switch");
    let bridge = listen(&lab, "pssl");
    let keys = KEYS.replace("controller", "stranger");
    lab.flow_sync(&format!("apply ssl:{bridge} main.flows {keys}"))
        .fails_with("does it trust our certificate?");
}

#[test]
fn there_is_no_fallback_to_plain_text() {
    let lab = lab_with_keys("switch");
    let bridge = listen(&lab, "ptcp");
    lab.flow_sync(&format!("apply ssl:{bridge} main.flows {KEYS}"))
        .fails_with("TLS");
    lab.assert_flows(&[""; 0]);
    lab.flow_sync(&format!("apply tcp:{bridge} main.flows {KEYS}"))
        .exits(0);
    lab.assert_flows(&BASE);
}

#[test]
fn missing_or_wrong_key_files_are_named() {
    let lab = lab_with_keys("switch");
    for target in ["pssl:0:127.0.0.1", "br0 --db pssl:0:127.0.0.1"] {
        lab.flow_sync(&format!("run {target} main.flows"))
            .fails_with("--private-key, --certificate and --ca-cert");
    }
    for (from, to, complaint) in [
        ("-C switch-ca.pem", "", "--ca-cert"),
        ("switch-ca.pem", "none", "\"none\" as the CA certificate"),
        ("switch-ca.pem", "/dev/zero", "over 4 MiB"),
        (
            "controller-cert.pem",
            "main.flows",
            "as the certificate: it holds none",
        ),
        (
            "controller-privkey",
            "controller-cert",
            "as the private key: it holds none",
        ),
        (
            "controller-privkey",
            "switch-privkey",
            "not the key of \"controller-cert.pem\"",
        ),
    ] {
        lab.flow_sync(&format!("apply br0 main.flows {}", KEYS.replace(from, to)))
            .fails_with(complaint);
    }
}

#[test]
fn a_key_can_come_from_a_pipe() {
    let lab = lab_with_keys("switch");
    let bridge = listen(&lab, "pssl");
    let keys = KEYS.replace("controller-privkey.pem", "/dev/stdin");
    let mut command = lab.command(&format!("apply ssl:{bridge} main.flows {keys}"));
    let mut apply = lab.spawn_command(command.stdin(Stdio::piped()));
    apply.feed(&fs::read_to_string(lab.path("controller-privkey.pem")).unwrap());
    apply.finish().exits(0);
    lab.assert_flows(&BASE);
}
