//! Any text, as JSON or as TOML, is refused with a short message that points into it, or is an
//! overlay whose flows can be desired together, name only its own ports, and read back from their
//! text. JSON gives the same overlay when it is rewritten as TOML.
#![cfg_attr(fuzzing, no_main)]

use flow_programmer::overlay::{DEFAULT_COOKIE, FileError, OverlayFile};
use flow_programmer::{Contents, Tunnel};
use flow_sync_fuzz::{Seeds, check_message, check_place, samples, target};
use ofproto::Port;
use serde_json::Value;

target!(check, seeds);

const SETTINGS: &str = r#"{"local_ip":"2001:db8::1","patch_port":"p","arp_responder":true,
    "fdb":"tcp:db1:6640,unix:/db","tunnels":{"vxlan_udp_port":1,"df_default":false,"csum":true,
    "tos":"inherit"},"networks":{"n":{"network_type":"gre","segment_id":"7","local_vlan":4094,
    "ports":{"2001:db8::2":["flood",["02:00:00:00:00:01","10.0.0.1"]],"192.0.2.1":[]}}}}"#;

fn seeds() -> Seeds {
    let mut all = samples("overlay.json");
    all.push(SETTINGS.into());
    let rewritten = |json: &String| toml(&serde_json::from_str(json).unwrap());
    all.extend(all.iter().filter_map(rewritten).collect::<Vec<_>>());
    all.push(include_str!("../../flow-sync/src/commands/demo/overlay.toml").into());
    all.into_iter().collect()
}

fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    judged(&text, OverlayFile::from_toml(&text, &[]));
    let Some(from_json) = judged(&text, OverlayFile::from_json(&text, &[])) else {
        return;
    };
    if let Some(rewritten) = serde_json::from_str(&text).ok().as_ref().and_then(toml) {
        let from_toml = contents(OverlayFile::from_toml(&rewritten, &[]).unwrap());
        assert_eq!(from_toml.flows(), from_json.flows(), "{rewritten}");
        assert_eq!(from_toml.tunnels(), from_json.tunnels(), "{rewritten}");
    }
}

fn contents(file: OverlayFile) -> Contents {
    file.into_overlay().contents(DEFAULT_COOKIE).unwrap()
}

fn judged(text: &str, read: Result<OverlayFile, FileError>) -> Option<Contents> {
    let check_error = |error: &FileError| {
        check_message(error.message());
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        check_place(&text, error.line(), error.column(), error.span());
    };
    let file = read.inspect_err(check_error).ok()?;
    file.warnings().iter().for_each(check_error);

    let contents = contents(file);
    let overridden = flow_programmer::check([("overlay", contents.clone())]).unwrap();
    assert_eq!(overridden, []);
    let tunnels: Vec<Port> = contents.tunnels().iter().map(Tunnel::port).collect();
    let mut others = Vec::new();
    for flow in contents.flows() {
        assert_eq!(flow.to_string().parse().as_ref(), Ok(flow));
        let ports = flow.port_names().map(|name| Port::named(name.clone()));
        others.extend(ports.filter(|port| !tunnels.contains(port)));
    }
    others.dedup();
    assert!(others.len() <= 1, "only one is the patch port: {others:?}");
    Some(contents)
}

/// The same document in TOML, if TOML can say it.
fn toml(json: &Value) -> Option<String> {
    Some(members(json)?.join("\n"))
}

fn members(json: &Value) -> Option<Vec<String>> {
    (json.as_object()?.iter())
        .map(|(key, value)| Some(format!("{} = {}", quoted(key), inline(value)?)))
        .collect()
}

fn inline(json: &Value) -> Option<String> {
    Some(match json {
        Value::Null => return None,
        Value::String(text) => quoted(text),
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(inline).collect();
            format!("[{}]", items?.join(", "))
        }
        Value::Object(_) => format!("{{{}}}", members(json)?.join(", ")),
        plain => plain.to_string(),
    })
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', r"\u007f")
}
