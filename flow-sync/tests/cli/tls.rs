//! `ssl:` and `pssl:`, with certificates from `ovs-pki` and from OpenSSL.

use std::fs;
use std::process::Stdio;

use ovs_sandbox::Daemon;
use testkit::command::remote::{
    KEYS, call, lab_with_keys, listening_port, our_port, serve_database,
};
use testkit::command::{BASE, Lab, Process};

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

/// `key NAME KIND`, `self NAME KIND [FLAG...]` and `signed NAME KIND CA [FLAG...]` make
/// `NAME-privkey.pem` and `NAME-cert.pem`. `dated NAME FROM TO` is like `self`.
const OPENSSL: &str = r#"
key() {
    case $2 in
    P-*) openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:$2 ;;
    *) openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:$2 ;;
    esac >$1-privkey.pem
    openssl req -new -key $1-privkey.pem -subj /CN=$1 -out $1.csr
}
self() {
    key $1 $2; name=$1; shift 2
    openssl req -x509 -key $name-privkey.pem -subj /CN=$name -out $name-cert.pem "$@"
}
signed() {
    key $1 $2; name=$1 ca=$3; shift 3
    openssl x509 -req -in $name.csr -CA $ca-cert.pem -CAkey $ca-privkey.pem -out $name-cert.pem "$@"
}
dated() {
    key $1 P-256; : >index
    printf '[ca]\ndefault_ca=c\n[c]\ndatabase=index\nserial=serial\npolicy=p\n[p]\nCN=supplied\n' >ca.cnf
    openssl ca -config ca.cnf -batch -selfsign -keyfile $1-privkey.pem -in $1.csr -outdir . \
        -rand_serial -md sha256 -extfile authority -startdate $2 -enddate $3 -out $1-cert.pem
}
echo basicConstraints=CA:FALSE >leaf
echo basicConstraints=CA:TRUE >authority
self us 2048
"#;
const OUR_KEYS: &str = "-p us-privkey.pem -c us-cert.pem -C ca-cert.pem";

/// The script makes the identity `peer`, and `ca-cert.pem` for us. The peer trusts `us`.
fn lab_with_openssl(script: &str) -> Lab {
    let lab = Lab::new();
    let script = format!("{OPENSSL}{script}\ncp us-cert.pem controller-ca.pem");
    let mut shell = lab.ovs.command("sh");
    shell.args(["-ec", &script]).current_dir(lab.path(""));
    lab.spawn_command(&mut shell).finish().exits(0);
    let files = ["peer-privkey.pem", "peer-cert.pem", "controller-ca.pem"];
    let files = files.map(|name| lab.path(name).display().to_string());
    lab.vsctl(&format!("set-ssl {}", files.join(" ")));
    lab
}

/// Starts a daemon for each protocol, with each end calling, and has `check` look at it.
fn meet_in_every_way(lab: &Lab, check: impl Fn(&Process)) {
    let run = |args: &str| lab.spawn(&format!("run {args} main.flows {OUR_KEYS}"));
    check(&run(&format!("ssl:{}", listen(lab, "pssl"))));

    let daemon = run("pssl:0:127.0.0.1");
    call(
        lab,
        "br0",
        &format!("ssl:127.0.0.1:{}", our_port(&daemon, "pssl")),
    );
    check(&daemon);
    drop(daemon);

    let server = serve_database(lab, "pssl:0:127.0.0.1", Some("peer"));
    check(&run(&format!(
        "br0 --db ssl:127.0.0.1:{}",
        listening_port(|| server.log())
    )));
    drop(server);

    let daemon = run("br0 --db pssl:0:127.0.0.1");
    let remote = format!("ssl:127.0.0.1:{}", our_port(&daemon, "pssl"));
    let _server = serve_database(lab, &remote, Some("peer"));
    check(&daemon);
}

fn assert_refused(script: &str, words: &[&str]) {
    let lab = lab_with_openssl(script);
    meet_in_every_way(&lab, |daemon| {
        words.iter().for_each(|it| daemon.wait_for_mention(it));
    });
    lab.assert_flows(&[""; 0]);
}

const LIST_PEER: &str = "cp peer-cert.pem ca-cert.pem";

#[test]
fn a_listed_self_signed_certificate_works_at_both_ends() {
    for script in [
        "self peer 2048",
        "self peer P-384 -sha512; self us P-384 -sha512",
        "cp us-cert.pem peer-cert.pem; cp us-privkey.pem peer-privkey.pem",
    ] {
        let lab = lab_with_openssl(&format!("{script}; {LIST_PEER}"));
        meet_in_every_way(&lab, |daemon| daemon.wait_for_mention("in sync"));
        lab.assert_flows(&BASE);
    }
}

#[test]
fn another_self_signed_certificate_is_refused_even_with_the_same_name() {
    let script = format!("self peer P-256; {LIST_PEER}; self peer P-256");
    assert_refused(&script, &["not signed by the CA", "the certificate itself"]);
}

#[test]
fn a_listed_certificate_must_be_current_and_meant_for_its_use() {
    for (script, words) in [
        (
            "dated peer 20200101000000Z 20200102000000Z",
            "was valid until 2020-01-02",
        ),
        (
            "dated peer 22000101000000Z 22000102000000Z",
            "is not valid until 2200-01-01",
        ),
        (
            "self peer P-256 -addext extendedKeyUsage=codeSigning",
            "serverAuth and clientAuth",
        ),
    ] {
        assert_refused(&format!("{script}; {LIST_PEER}"), &[words]);
    }
}

#[test]
fn what_is_not_supported_in_a_peers_chain_is_named() {
    for (ca, peer, words) in [
        (
            "P-256",
            "P-521 ca -extfile leaf",
            ["peer's certificate has a P-521 key", "P-384"],
        ),
        (
            "P-521",
            "P-256 ca -extfile leaf",
            ["CA of the peer's certificate has a P-521", "P-384"],
        ),
        (
            "P-384",
            "P-384 ca -extfile leaf -sha512",
            ["ECDSA and SHA-512", "with SHA-256"],
        ),
        (
            "P-256",
            "P-256 ca -extfile authority",
            ["is that of a CA", "CA:FALSE"],
        ),
    ] {
        assert_refused(&format!("self ca {ca}; signed peer {peer}"), &words);
    }
}

#[test]
fn a_version_1_certificate_is_named() {
    // From 3.2 on, OpenSSL makes one only when it is asked to.
    let script = "self ca P-256; key peer P-256
        openssl req -x509v1 -config /dev/null -key peer-privkey.pem -subj /CN=peer -out peer-cert.pem ||
            signed peer P-256 ca";
    assert_refused(script, &["older than X.509 version 3"]);
    let keys = OUR_KEYS.replace("us-", "peer-");
    lab_with_openssl(script)
        .flow_sync(&format!("apply br0 main.flows {keys}"))
        .fails_with("older than X.509 version 3");
}

#[test]
fn our_own_key_is_named_if_it_is_not_supported() {
    let lab = lab_with_openssl("self ca P-256; self peer P-256");
    for (kind, words) in [
        ("P-521", "a P-521 key"),
        ("1024", "an RSA key of 1024 bits"),
    ] {
        let mut shell = lab.ovs.command("sh");
        shell.args(["-ec", &format!("{OPENSSL}self us {kind}")]);
        lab.spawn_command(shell.current_dir(lab.path("")))
            .finish()
            .exits(0);
        lab.flow_sync(&format!("apply br0 main.flows {OUR_KEYS}"))
            .fails_with(words)
            .says("P-256 or P-384");
    }
}

#[test]
fn a_peers_alert_is_put_in_words() {
    let script = format!("self peer P-256; {LIST_PEER}; dated us 20200101000000Z 20200102000000Z");
    let lab = lab_with_openssl(&script);
    let bridge = listen(&lab, "pssl");
    lab.flow_sync(&format!("apply ssl:{bridge} main.flows {OUR_KEYS}"))
        .fails_with("the peer says that our certificate has expired; renew");
}

#[test]
fn a_caller_with_no_version_or_cipher_in_common_is_told_apart() {
    let lab = lab_with_keys("switch");
    let daemon = lab.spawn(&format!("run pssl:0:127.0.0.1 main.flows {KEYS}"));
    let address = format!("127.0.0.1:{}", our_port(&daemon, "pssl"));
    for (flags, words) in [
        ("-tls1_1 -cipher ALL@SECLEVEL=0", "neither TLS 1.2 nor 1.3"),
        ("-tls1_2 -cipher AES128-SHA", "no cipher in common"),
    ] {
        let mut client = lab.ovs.command("openssl");
        client.args(["s_client", "-connect", &address]);
        let _client = lab.spawn_command(client.args(flags.split(' ')));
        daemon.wait_for_mention(words);
    }
}
