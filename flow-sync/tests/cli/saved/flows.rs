//! Flow files.

use testkit::command::{BASE, Lab};

use super::{Form, assert_all_alike, assert_reloads, assert_same_place, by_each_route, save};

const FLOWS: &str = "\
{class=0x102,type=0x80,len=4}->tun_metadata0
group_id=1,type=all,bucket=output:vm1
meter=1 kbps bands=type=drop rate=10
cookie=0xab, priority=1,dl_dst=fa:16:3e:00:00:0a actions=meter:1,group:1
table=1, ipv6,ipv6_dst=fe80::a actions=load:0xfe->NXM_NX_REG0[],output:\"vm2\"
";

const FORMS: [Form; 5] = [
    ("repeated lines", |text| {
        let twice = text.lines().map(|line| format!("{line}\n{line}\n"));
        twice.collect::<String>().into()
    }),
    ("upper-case hex", |text| {
        let words = ["0xab", "0xfe", "0x", "fa:16:3e:00:00:0a", "fe80::a"];
        let raise = |text: String, word: &&str| text.replace(word, &word.to_uppercase());
        words.iter().fold(text.to_owned(), raise).into()
    }),
    ("files joined with no newline", |text| {
        text.replacen('\n', "\u{feff}", 3).into()
    }),
    ("a marked file commented out", |text| {
        format!("#\u{feff}actions=drop\n{text}").into()
    }),
    ("zero-width spaces", |text| {
        text.replace('\n', "\u{200b}\n").into()
    }),
];

#[test]
fn a_written_file_reads_alike_in_every_form() {
    assert_all_alike(&Lab::new(), "main.flows", FLOWS, &FORMS);
}

#[test]
fn dumps_read_alike_in_every_form_and_one_after_another() {
    let lab = Lab::new();
    save(&lab, "main.flows", FLOWS.as_bytes());
    lab.flow_sync("apply br0 main.flows").exits(0);
    let verbs = ["tlv-map", "groups", "meters", "flows"];
    let theirs = verbs
        .map(|verb| lab.ofctl(&format!("dump-{verb} br0")))
        .concat();
    let (flows, ours) = (lab.flows(), lab.flow_sync("dump br0").stdout);
    for dump in [&theirs, &ours] {
        assert_all_alike(&lab, "main.flows", &dump.repeat(2), &[]);
    }
    assert_eq!(lab.flows(), flows);
    assert_eq!(lab.flow_sync("dump br0").exits(0).stdout, ours);
}

#[test]
fn a_mistake_has_one_line_and_column_in_every_encoding() {
    let text = "# é\n\nin_port=\"é😀\", prority=1 actions=drop\n";
    assert_same_place("bad.flows", text, "3:15");
}

#[test]
fn run_reloads_every_encoding() {
    assert_reloads(&Lab::new(), "main.flows", |number| {
        let word = format!("priority=10{number}");
        (format!("{FLOWS}{word} actions=drop\n"), word)
    });
}

#[test]
fn a_folder_may_hold_what_windows_leaves_there() {
    let lab = Lab::new();
    for name in [
        "A.BAK",
        "readme.txt",
        "NOTES.MD",
        "Thumbs.db",
        "desktop.ini",
        "a:Zone.Identifier",
    ] {
        save(&lab, &format!("saved/{name}"), b"not a flow");
    }
    for outcome in by_each_route(&lab, "apply br0", "A.FLOWS", BASE.join("\n").as_bytes()) {
        outcome.exits(0);
    }
    lab.assert_flows(&BASE);
}
