//! Files as people save them give the result of a clean file, or a message that names the cause.

mod ambiguous;
mod flows;
mod overlays;

use std::fs::{self, File};

use testkit::command::{Lab, Outcome};

/// A way to save a text, and its name.
type Form = (&'static str, fn(&str) -> Vec<u8>);

/// The ways that suit any format, and keep each character in its line and column.
const ENCODINGS: [Form; 8] = [
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("a mark", |text| format!("\u{feff}{text}").into()),
    ("Notepad's Unicode", |text| {
        utf16le(&format!("\u{feff}{}", text.replace('\n', "\r\n")))
    }),
    ("UTF-16LE", utf16le),
    ("UTF-16BE", utf16be),
    ("UTF-16BE with a mark", |text| {
        utf16be(&format!("\u{feff}{text}"))
    }),
    ("no-break spaces", |text| text.replace(' ', "\u{a0}").into()),
];

/// Other ways that suit any format.
const HABITS: [Form; 7] = [
    ("tabs", |text| text.replace(' ', "\t").into()),
    ("CRLF twice converted", |text| {
        text.replace('\n', "\r\r\n").into()
    }),
    ("no final newline", |text| text.trim_end().into()),
    ("DOS's end of file", |text| format!("{text}\x1a").into()),
    ("comments and blank lines", |text| {
        format!("# “é”\n\n{}", text.replace('\n', " # it's \"why\n \t\n")).into()
    }),
    ("a Latin-1 comment", |text| {
        [b"# caf\xe9\n", text.as_bytes()].concat()
    }),
    ("a mark on every line", |text| {
        text.replace('\n', "\n\u{feff}").into()
    }),
];

fn utf16le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn utf16be(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

/// Creates or replaces a file in one step.
fn save(lab: &Lab, name: &str, bytes: &[u8]) {
    fs::create_dir_all(lab.path(name).parent().unwrap()).unwrap();
    fs::write(lab.path(".draft"), bytes).unwrap();
    fs::rename(lab.path(".draft"), lab.path(name)).unwrap();
}

/// Runs `verb` on the file `saved/NAME`, given as a path, as its folder and as standard input.
fn by_each_route(lab: &Lab, verb: &str, name: &str, bytes: &[u8]) -> [Outcome; 3] {
    let path = format!("saved/{name}");
    save(lab, &path, bytes);
    let outcomes = [&path, "saved", "-"].map(|argument| {
        let mut command = lab.command(&format!("{verb} {argument}"));
        lab.spawn_command(command.stdin(File::open(lab.path(&path)).unwrap()))
    });
    let outcomes = outcomes.map(|process| process.finish());
    fs::remove_file(lab.path(&path)).unwrap();
    outcomes
}

/// Checks that every form of `text` asks for just what the bridge has, which is what it applied.
#[track_caller]
fn assert_all_alike(lab: &Lab, name: &str, text: &str, more: &[Form]) {
    save(lab, name, text.as_bytes());
    lab.flow_sync(&format!("apply br0 --exclusive {name}"))
        .exits(0);
    let diff = "diff br0 --exclusive --json";
    let clean = lab.flow_sync(&format!("{diff} {name}")).exits(0).json();
    assert_ne!(clean["unchanged"], 0);
    for (form, write) in ENCODINGS.iter().chain(&HABITS).chain(more) {
        for outcome in by_each_route(lab, diff, &name.to_uppercase(), &write(text)) {
            assert_eq!(outcome.json(), clean, "{name} with {form}");
        }
    }
}

/// Checks that every encoding of `text` is refused at `place`, which is `LINE:COLUMN`.
#[track_caller]
fn assert_same_place(name: &str, text: &str, place: &str) {
    let lab = Lab::without_bridge();
    for (form, write) in ENCODINGS {
        for outcome in by_each_route(&lab, "check --json", name, &write(text)) {
            let first = &outcome.fails_with(&format!(":{place}\n")).json()["mistakes"][0];
            assert_eq!(
                format!("{}:{}", first["line"], first["column"]),
                place,
                "{form}"
            );
        }
    }
}

/// Checks that `run` follows a file that is saved anew in each encoding. `version` gives a text,
/// and a word that only its flows have.
#[track_caller]
fn assert_reloads(lab: &Lab, name: &str, version: impl Fn(usize) -> (String, String)) {
    save(lab, name, version(0).0.as_bytes());
    let mut daemon = lab.run(name);
    let count = lab.flows().len();
    for (number, (form, write)) in (1..).zip(ENCODINGS) {
        let (text, word) = version(number);
        save(lab, name, &write(&text));
        daemon.wait_for_log("reloaded");
        let flows = lab.flows();
        assert!(
            flows.concat().contains(&word) && flows.len() == count,
            "{form}: {flows:#?}"
        );
    }
}
