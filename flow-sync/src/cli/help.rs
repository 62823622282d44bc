//! Lists the verbs by task, which clap does only for flags.

use clap::Command;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Before a change", &["check", "lint", "test", "diff"]),
    ("Make a change", &["apply", "reload", "remove-host"]),
    (
        "Keep flows through restarts",
        &[
            "host", "guard", "run", "hitless", "pause", "resume", "forget",
        ],
    ),
    (
        "During an incident",
        &["status", "doctor", "history", "dump", "rollback"],
    ),
    ("Other", &["demo", "decode", "completions", "man"]),
];

pub(super) fn with_grouped_verbs(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n\n".to_owned();
    let width = GROUPS.iter().flat_map(|it| it.1).map(|it| it.len()).max();
    for (task, names) in GROUPS {
        // Equal widths keep the descriptions of all groups in one column.
        let verbs = names
            .iter()
            .filter_map(|it| command.find_subcommand(it))
            .map(|verb| {
                let name = format!("{:1$}", verb.get_name(), width.unwrap_or_default());
                Command::new(name).about(verb.get_about().cloned().unwrap_or_default())
            });
        let mut group = Command::new("").subcommands(verbs);
        group = group
            .disable_help_subcommand(true)
            .help_template("{subcommands}");
        template += &format!(
            "{heading}{task}:{heading:#}\n{}\n",
            group.render_help().ansi()
        );
    }
    template += &format!("{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_verb_is_in_one_group() {
        let command = Cli::command();
        let mut verbs = Vec::from_iter(command.get_subcommands().map(Command::get_name));
        let mut grouped = GROUPS.map(|it| it.1).concat();
        verbs.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, verbs);
    }
}
