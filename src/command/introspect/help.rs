//! The HELP subcommand of every container.

use crate::command::{Call, Outcome, Spec, table};
use crate::resp::Reply;

/// The table entry for a container's HELP, given as `parent|help`.
pub const fn help(name: &'static str, since: &'static str) -> Spec {
    Spec::new(name, 2, "loading stale", run).docs(since, "", "Lists the subcommands.")
}

fn run(call: &mut Call) -> Outcome {
    let parent = table::identify(call.args.slice(0..1)).expect("its subcommand was found");
    let entries =
        parent.children().iter().map(|child| [child.own_name(), child.syntax, child.summary]);
    write_help(parent.name, entries, call.reply);
    Ok(())
}

/// Each entry is a subcommand's name, syntax and summary.
pub fn write_help<'a>(
    parent: &str,
    entries: impl ExactSizeIterator<Item = [&'a str; 3]>,
    reply: &mut Reply,
) {
    reply.array(1 + 2 * entries.len());
    let parent = parent.to_uppercase();
    reply.simple(format!("{parent} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    for [name, syntax, summary] in entries {
        reply.simple(format!("{} {syntax}", name.to_uppercase()).trim_end());
        reply.simple(format!("    {summary}"));
    }
}
