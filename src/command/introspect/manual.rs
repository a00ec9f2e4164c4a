//! Keeps `docs/commands.md` in step with the table.

use std::fmt::Write;
use std::{env, fs};

use crate::command::{Handler, table};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const REWRITE: &str = "SKERRY_WRITE_DOCS=1 cargo test --lib manual";

fn page() -> String {
    let mut page = format!(
        "# Commands\n\nThese are all the commands that Skerry has. The page is made from the \
         command table by\n`{REWRITE}`.\n"
    );
    let mut groups = Vec::new();
    for command in table::all() {
        if !groups.contains(&command.group) {
            groups.push(command.group);
        }
    }
    for group in groups {
        let title = group[..1].to_uppercase() + &group[1..].replace('-', " ");
        writeln!(page, "\n## {title}\n\n| Command | What it does |\n| --- | --- |").unwrap();
        let mut commands: Vec<_> = table::all().iter().filter(|c| c.group == group).collect();
        // CLUSTER's subcommands are all alike.
        commands.retain(|command| match command.handler {
            Handler::Container => group == "cluster",
            _ => !command.name.starts_with("cluster|"),
        });
        commands.sort_by_key(|command| command.name);
        for command in commands {
            let name = command.name.to_uppercase().replace('|', " ");
            let usage = format!("{name} {}", command.syntax).replace('|', "\\|");
            writeln!(page, "| `{}` | {} |", usage.trim_end(), command.summary).unwrap();
        }
    }
    page
}

#[test]
fn the_page_of_commands_is_current() {
    if env::var_os("SKERRY_WRITE_DOCS").is_some() {
        fs::write(PATH, page()).unwrap();
    }
    assert!(fs::read_to_string(PATH).unwrap() == page(), "{PATH} is stale: run {REWRITE}");
}
