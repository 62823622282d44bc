//! Help, the manual, completions, progress, and readers that go away.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use ovs_sandbox::Daemon;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use testkit::command::{BASE, Lab};

#[test]
fn each_verb_has_examples_a_man_page_and_completions() {
    let lab = Lab::without_bridge();
    lab.flow_sync("man pages").exits(0);
    let scripts = ["bash", "zsh", "fish"].map(|it| lab.flow_sync(&format!("completions {it}")));
    let verbs = lab.verbs();
    assert!(verbs.len() >= 22, "{verbs:?}");
    for verb in verbs {
        let example = format!("flow-sync {verb}");
        let help = lab.flow_sync(&format!("{verb} --help")).stdout;
        assert!(help.split_once("Examples:").unwrap().1.contains(&example));
        let page = fs::read_to_string(lab.path(&format!("pages/flow-sync-{verb}.1"))).unwrap();
        assert!(page.contains("Examples:"), "{page}");
        for script in &scripts {
            script.exits(0).says(&verb);
        }
    }
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows --cookie 0x1");
    for args in [
        "--help",
        "man",
        "completions bash",
        "check main.flows",
        "check absent --json",
        "diff br0 main.flows --json",
        "dump br0 --verbose",
        "status br0",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = lab.command(args);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        let code = command.status().unwrap().code();
        assert!(matches!(code, Some(0..=2)), "{args}: {code:?}");
    }
}

#[test]
fn long_work_shows_progress_on_a_terminal() {
    let lab = Lab::new();
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    unlockpt(&screen).unwrap();
    let mut command = lab.command("apply br0 -");
    command.env("TERM", "xterm").stdin(Stdio::piped());
    command.stdout(Stdio::null());
    command.stderr(ioctl_tiocgptpeer(&screen, flags).unwrap());
    let mut apply = command.spawn().unwrap();
    drop(command);
    let mut screen = File::from(screen);
    let mut wait_to_see = |needle: &str| {
        let (mut seen, mut buffer) = (Vec::new(), [0; 256]);
        while !String::from_utf8_lossy(&seen).contains(needle) {
            let length = screen.read(&mut buffer).unwrap();
            seen.extend(&buffer[..length]);
        }
    };

    wait_to_see("reading the files");
    lab.ovs.stall(Daemon::Switch).unwrap();
    let mut files = File::open(lab.path("main.flows")).unwrap();
    std::io::copy(&mut files, &mut apply.stdin.take().unwrap()).unwrap();
    wait_to_see("waiting for the switch");
    lab.ovs.resume(Daemon::Switch).unwrap();
    assert!(apply.wait().unwrap().success());
    lab.assert_flows(&BASE);
}
