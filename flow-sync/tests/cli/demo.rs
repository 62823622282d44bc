//! The demo.

use std::fs;

use testkit::command::Lab;

#[test]
fn the_demo_shows_an_outage_and_then_its_repair_on_a_switch_of_its_own() {
    let lab = Lab::without_bridge();
    let tmpdir = tempfile::tempdir_in("/tmp").unwrap();
    let mut command = lab.command("demo");
    command.env("TMPDIR", tmpdir.path()).current_dir(&tmpdir);
    let demo = lab.spawn_command(&mut command).finish();

    let story = &demo.exits(0).says("dropped").says("repaired in").stdout;
    assert!(story.find("dropped") < story.find("repaired in"), "{story}");
    assert_eq!(lab.vsctl("list-br"), "");
    assert_eq!(fs::read_dir(&tmpdir).unwrap().count(), 0);
}
