//! COMMAND DOCS, from which redis-cli makes its help and its hints.

use super::info::write_names;
use super::syntax::{self, Argument, Kind};
use crate::command::Command;
use crate::resp::Reply;

pub fn write_all<'a>(commands: impl ExactSizeIterator<Item = &'a Command>, reply: &mut Reply) {
    reply.map(commands.len());
    for command in commands {
        let (arguments, children) = (syntax::parse(command.syntax), command.children());
        reply.bulk(command.name);
        reply.map(3 + usize::from(!arguments.is_empty()) + usize::from(!children.is_empty()));
        for text in ["summary", command.summary, "since", command.since, "group", command.group] {
            reply.bulk(text);
        }
        Writer { reply, key_specs: command.keys.len(), keys_written: 0 }.arguments(&arguments);
        if !children.is_empty() {
            reply.bulk("subcommands");
            write_all(children.iter(), reply);
        }
    }
}

struct Writer<'a> {
    reply: &'a mut Reply,
    key_specs: usize,
    keys_written: usize,
}

impl Writer<'_> {
    fn arguments(&mut self, arguments: &[Argument]) {
        if !arguments.is_empty() {
            self.reply.bulk("arguments");
            self.reply.array(arguments.len());
            arguments.iter().for_each(|argument| self.argument(argument));
        }
    }

    fn argument(&mut self, argument: &Argument) {
        let (name, kind) = (argument.name.to_lowercase(), self.type_of(argument));
        let mut texts = vec![["name", &name], ["type", kind]];
        texts.extend(argument.children.is_empty().then_some(["display_text", &name]));
        texts.extend(argument.token.map(|token| ["token", token]));
        let flags = [
            argument.optional.then_some("optional"),
            argument.multiple.then_some("multiple"),
            argument.multiple_token.then_some("multiple_token"),
        ];
        let (is_key, has_flags) = (kind == "key", flags.iter().any(Option::is_some));
        let others = [is_key, has_flags, !argument.children.is_empty()].map(usize::from);

        self.reply.map(texts.len() + others.iter().sum::<usize>());
        texts.into_iter().flatten().for_each(|text| self.reply.bulk(text));
        if is_key {
            // Keys come in the order of their specs.
            self.reply.bulk("key_spec_index");
            self.reply.count(self.keys_written.min(self.key_specs - 1));
            self.keys_written += 1;
        }
        if has_flags {
            self.reply.bulk("flags");
            write_names(flags.into_iter().flatten(), self.reply);
        }
        self.arguments(&argument.children);
    }

    /// A value's type follows from its name. Those that could be several are strings.
    fn type_of(&self, argument: &Argument) -> &'static str {
        match (argument.kind, argument.name) {
            (Kind::Token, _) => "pure-token",
            (Kind::Block, _) => "block",
            (Kind::OneOf, _) => "oneof",
            (_, "key" | "key1" | "key2" | "newkey" | "source" | "destination" | "src" | "dst")
                if self.key_specs > 0 =>
            {
                "key"
            }
            (_, "pattern") => "pattern",
            (_, "unix-time-seconds" | "unix-time-milliseconds") => "unix-time",
            (_, "score" | "weight") => "double",
            (_, "count" | "index" | "numkeys" | "numfields" | "offset" | "milliseconds") => {
                "integer"
            }
            _ => "string",
        }
    }
}
