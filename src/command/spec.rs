//! How a command is described. One description drives dispatch, routing, COMMAND and the docs.

use super::{Call, KeySpec, Outcome, ServerCommand};
use crate::resp::Args;

bitflags::bitflags! {
    /// Named and ordered as COMMAND INFO lists them, in lower case.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const ASKING = 1 << 31;
        const FAST = 1 << 11;
        const NO_AUTH = 1 << 12;
        const NO_MANDATORY_KEYS = 1 << 13;
        const NO_ASYNC_LOADING = 1 << 14;
        const NO_MULTI = 1 << 15;
        const MOVABLEKEYS = 1 << 16;
        const ALLOW_BUSY = 1 << 17;
    }

    /// ACL categories, named and ordered as COMMAND INFO lists them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Categories: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const ARRAY = 1 << 21;
        const BITMAP = 1 << 8;
        const HYPERLOGLOG = 1 << 9;
        const GEO = 1 << 10;
        const STREAM = 1 << 11;
        const PUBSUB = 1 << 12;
        const ADMIN = 1 << 13;
        const FAST = 1 << 14;
        const SLOW = 1 << 15;
        const BLOCKING = 1 << 16;
        const DANGEROUS = 1 << 17;
        const CONNECTION = 1 << 18;
        const TRANSACTION = 1 << 19;
        const SCRIPTING = 1 << 20;
    }
}

/// Builds a set of flags from their names in lower case, at compile time for a table entry.
macro_rules! named {
    ($type:ty, $names:expr) => {{
        let known = <$type as bitflags::Flags>::FLAGS;
        let (mut set, mut rest) = (<$type>::empty(), $names.as_bytes());
        while !rest.is_empty() {
            let (mut len, mut index) = (0, 0);
            while len < rest.len() && rest[len] != b' ' {
                len += 1;
            }
            let (name, after) = rest.split_at(len);
            while !known[index].name().as_bytes().eq_ignore_ascii_case(name) {
                index += 1;
                assert!(index < known.len(), "unknown flag");
            }
            set = set.union(*known[index].value());
            rest = after.trim_ascii_start();
        }
        set
    }};
}
pub(super) use named;

/// Commands that share a group in COMMAND DOCS and their ACL categories.
pub struct Family {
    pub group: &'static str,
    pub categories: Categories,
    pub commands: &'static [Spec],
}

impl Family {
    pub const fn new(group: &'static str, categories: &str, commands: &'static [Spec]) -> Self {
        Self { group, categories: named!(Categories, categories), commands }
    }
}

#[derive(Clone, Copy)]
pub enum Handler {
    Whole(fn(&mut Call) -> Outcome),
    /// The command does one thing to each key, given by its argument's index, and says whether
    /// the key counted. Such a command is split among shards instead of borrowing them.
    PerKey(fn(&mut Call, usize) -> bool, Gather),
    /// The command acts on the server, and a higher layer handles it.
    Server(ServerCommand),
    /// The command only has subcommands.
    Container,
}

/// How a per-key command's reply is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gather {
    /// An array of what the handler wrote for each key.
    Array,
    /// How many keys counted.
    Count,
    Ok,
}

/// Which shards a command needs.
#[derive(Clone, Copy)]
pub enum Reach {
    /// Those of its keys. With none, it runs as it is parsed, on its connection's core.
    Keys,
    /// Any one will do, but it needs a place in the order.
    Any,
    All,
    AllIf(fn(Args) -> bool),
}

/// A command's part in a transaction, for the engine to act on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Multi,
    Exec,
    Discard,
    Watch,
    Unwatch,
    Reset,
    Quit,
}

#[derive(Clone, Copy)]
pub struct Spec {
    /// In lower case; a subcommand's is `parent|name`.
    pub name: &'static str,
    /// The number of arguments with the name; negated, the least number.
    pub arity: i32,
    pub handler: Handler,
    pub flags: Flags,
    /// Beyond those of its family, and those that its flags imply.
    pub categories: Categories,
    pub keys: &'static [KeySpec],
    pub reach: Reach,
    /// The connection's next command is not read until this one is done, because it may block or
    /// change how that one is read.
    pub holds: bool,
    /// The option without which a blocking command never blocks.
    pub blocks_with: Option<&'static str>,
    pub control: Option<Control>,
    pub tips: &'static [&'static str],
    pub subcommands: &'static [Spec],
    /// The Redis version that brought the command.
    pub since: &'static str,
    /// The arguments: `key value [NX | XX] [EX seconds] <LEFT | RIGHT> member [member ...]`.
    pub syntax: &'static str,
    pub summary: &'static str,
}

impl Spec {
    const fn with_handler(name: &'static str, arity: i32, flags: &str, handler: Handler) -> Self {
        Self {
            name,
            arity,
            handler,
            flags: named!(Flags, flags),
            categories: Categories::empty(),
            keys: &[],
            reach: Reach::Keys,
            blocks_with: None,
            holds: named!(Flags, flags).contains(Flags::BLOCKING)
                || matches!(handler, Handler::Server(_)),
            control: None,
            tips: &[],
            subcommands: &[],
            since: "",
            syntax: "",
            summary: "",
        }
    }

    pub const fn new(
        name: &'static str,
        arity: i32,
        flags: &str,
        run: fn(&mut Call) -> Outcome,
    ) -> Self {
        Self::with_handler(name, arity, flags, Handler::Whole(run))
    }

    pub const fn per_key(
        name: &'static str,
        arity: i32,
        flags: &str,
        each: fn(&mut Call, usize) -> bool,
        gather: Gather,
    ) -> Self {
        Self::with_handler(name, arity, flags, Handler::PerKey(each, gather))
    }

    pub const fn server(
        name: &'static str,
        arity: i32,
        flags: &str,
        command: ServerCommand,
    ) -> Self {
        Self::with_handler(name, arity, flags, Handler::Server(command))
    }

    pub const fn container(name: &'static str, subcommands: &'static [Spec]) -> Self {
        Self::with_handler(name, -2, "", Handler::Container).subcommands(subcommands)
    }

    pub const fn subcommands(self, subcommands: &'static [Spec]) -> Self {
        Self { subcommands, ..self }
    }

    pub const fn categories(self, names: &str) -> Self {
        Self { categories: named!(Categories, names), ..self }
    }

    pub const fn keys(self, keys: &'static [KeySpec]) -> Self {
        Self { keys, ..self }
    }

    /// The command sees, and stops, the whole server at its place in the order.
    pub const fn all_shards(self) -> Self {
        Self { reach: Reach::All, ..self }
    }

    pub const fn any_shard(self) -> Self {
        Self { reach: Reach::Any, ..self }
    }

    pub const fn all_shards_if(self, test: fn(Args) -> bool) -> Self {
        Self { reach: Reach::AllIf(test), ..self }
    }

    pub const fn blocks_only_with(self, option: &'static str) -> Self {
        Self { blocks_with: Some(option), ..self }
    }

    /// Whether these arguments rule out blocking, though the command is one that can.
    pub fn cannot_block(&self, args: Args) -> bool {
        self.blocks_with.is_some_and(|option| !(1..args.len()).any(|at| args.is(at, option)))
    }

    /// For a server command that later commands need not wait for.
    pub const fn pipelined(self) -> Self {
        Self { holds: false, ..self }
    }

    /// For a command that changes how later ones are read, or whose reply may come later though
    /// it is not flagged as blocking.
    pub const fn holding(self) -> Self {
        Self { holds: true, ..self }
    }

    pub const fn control(self, control: Control) -> Self {
        Self { control: Some(control), ..self }
    }

    pub const fn tips(self, tips: &'static [&'static str]) -> Self {
        Self { tips, ..self }
    }

    pub const fn docs(
        self,
        since: &'static str,
        syntax: &'static str,
        summary: &'static str,
    ) -> Self {
        Self { since, syntax, summary, ..self }
    }

    #[inline]
    pub fn accepts(&self, arguments: usize) -> bool {
        let least = self.arity.unsigned_abs() as usize;
        arguments == least || (self.arity < 0 && arguments > least)
    }
}
