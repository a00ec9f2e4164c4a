//! COMMAND DOCS, from which redis-cli makes its help and its hints.

use super::info::write_names;
use super::syntax::{self, Argument, Kind};
use crate::command::Command;
use crate::resp::Reply;

/// A value's type follows from its name. Those that could be several are strings.
const TYPES: [(&str, &str); 5] = [
    (
        "key",
        "key key1 key2 newkey source destination src dst destkey sourcekey storekey storedistkey",
    ),
    ("pattern", "pattern by-pattern get-pattern"),
    ("unix-time", "unix-time-seconds unix-time-milliseconds"),
    ("double", "score weight longitude latitude radius width height float"),
    (
        "integer",
        "bit bits client-id count cursor db decrement destination-db entries-added entries-read \
         frequency idmp-duration idmp-maxsize index index1 index2 integer len limit milliseconds \
         min-match-len ms num-matches numfields numids numkeys numlocal numreplicas offset port \
         protover rank seconds ttl version",
    ),
];

/// Commands that newer ones cover, by the release of Redis that said so.
const DEPRECATED: [(&str, &str); 7] = [
    ("2.0.0", "substr"),
    ("2.6.12", "psetex setex setnx"),
    ("4.0.0", "hmset"),
    ("5.0.0", "cluster|slaves slaveof"),
    (
        "6.2.0",
        "brpoplpush georadius georadius_ro georadiusbymember georadiusbymember_ro getset \
         rpoplpush zrangebylex zrangebyscore zrevrange zrevrangebylex zrevrangebyscore",
    ),
    ("7.0.0", "cluster|slots"),
    ("7.2.0", "quit"),
];

/// Commands that are not meant for applications.
const INTERNAL: [&str; 5] = ["debug", "pfdebug", "pfselftest", "replconf", "restore-asking"];

fn look_up(table: &[(&'static str, &str)], name: &str) -> Option<&'static str> {
    let row = table.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
    row.map(|&(meaning, _)| meaning)
}

pub fn write_all<'a>(commands: impl ExactSizeIterator<Item = &'a Command>, reply: &mut Reply) {
    reply.map(commands.len());
    for command in commands {
        let (arguments, children) = (syntax::parse(command.syntax), command.children());
        reply.bulk(command.name);
        let deprecated = look_up(&DEPRECATED, command.name);
        let flag = deprecated.map(|_| "deprecated");
        let flag = flag.or(INTERNAL.contains(&command.name).then_some("syscmd"));
        let extras =
            [flag.is_some(), deprecated.is_some(), !arguments.is_empty(), !children.is_empty()];
        reply.map(3 + extras.map(usize::from).iter().sum::<usize>());
        for text in ["summary", command.summary, "since", command.since, "group", command.group] {
            reply.bulk(text);
        }
        if flag.is_some() {
            reply.bulk("doc_flags");
            write_names(flag.into_iter(), reply);
        }
        if let Some(release) = deprecated {
            ["deprecated_since", release].into_iter().for_each(|text| reply.bulk(text));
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
        // SORT's patterns share a key spec.
        let is_key = kind == "key" || argument.name == "by-pattern";
        let has_flags = flags.iter().any(Option::is_some);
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

    fn type_of(&self, argument: &Argument) -> &'static str {
        match argument.kind {
            Kind::Token => "pure-token",
            Kind::Block => "block",
            Kind::OneOf => "oneof",
            _ => look_up(&TYPES, argument.name)
                .filter(|&kind| kind != "key" || self.key_specs > 0)
                .unwrap_or("string"),
        }
    }
}
