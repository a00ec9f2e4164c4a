//! The table of all commands, and finding one by name.

use std::ops::Deref;
use std::sync::LazyLock;

use super::{Categories, FAMILIES, Family, Find, Flags, Handler, Reach, Spec};
use crate::resp::{Args, Error};

/// Slots in the index of names: a power of two, several times the number of commands.
const SLOTS: usize = 2048;
/// How much of a client's text an error repeats, as in Redis.
const QUOTE_LIMIT: usize = 128;

static TABLE: LazyLock<Table> = LazyLock::new(Table::build);

/// A `Spec` with everything that follows from it worked out.
pub struct Command {
    /// The command's index in `all`.
    pub id: usize,
    pub group: &'static str,
    /// The index of the command's key, if it always has just that one and needs no other shard.
    pub sole_key: Option<usize>,
    spec: Spec,
}

impl Deref for Command {
    type Target = Spec;

    #[inline]
    fn deref(&self) -> &Spec {
        &self.spec
    }
}

impl Command {
    fn new(id: usize, family: &Family, mut spec: Spec) -> Self {
        if spec.keys.iter().any(|keys| !matches!(keys.find, Find::Range { .. })) {
            spec.flags |= Flags::MOVABLEKEYS;
        }
        if spec.subcommands.is_empty() {
            spec.categories |= family.categories;
        }
        for (flag, categories) in [
            (Flags::WRITE, Categories::WRITE),
            (Flags::ADMIN, Categories::ADMIN | Categories::DANGEROUS),
            (Flags::PUBSUB, Categories::PUBSUB),
            (Flags::BLOCKING, Categories::BLOCKING),
            (Flags::FAST, Categories::FAST),
        ] {
            if spec.flags.contains(flag) {
                spec.categories |= categories;
            }
        }
        if spec.flags.contains(Flags::READONLY) && !spec.categories.contains(Categories::SCRIPTING)
        {
            spec.categories |= Categories::READ;
        }
        spec.categories.set(Categories::SLOW, !spec.categories.contains(Categories::FAST));
        let sole_key = match (spec.keys, spec.reach) {
            ([keys], Reach::Keys) => match keys.find {
                Find::Range { first, last, .. } if first as isize == last => Some(first),
                _ => None,
            },
            _ => None,
        };
        Self { id, group: family.group, sole_key, spec }
    }

    /// The name without its parent's.
    pub fn own_name(&self) -> &'static str {
        self.name.rsplit('|').next().unwrap_or(self.name)
    }

    /// Whether it may add to what replicas are sent, as some that are not writes do.
    pub fn may_replicate(&self) -> bool {
        self.flags.contains(Flags::WRITE)
            || matches!(
                self.name,
                "eval" | "evalsha" | "fcall" | "publish" | "spublish" | "pfcount"
            )
    }

    pub fn is_subcommand(&self) -> bool {
        self.name.contains('|')
    }

    pub fn children(&self) -> &'static [Command] {
        &all()[self.id + 1..][..self.subcommands.len()]
    }

    pub fn child(&self, name: &[u8]) -> Option<&'static Command> {
        self.children().iter().find(|child| child.own_name().as_bytes().eq_ignore_ascii_case(name))
    }

    pub fn wrong_arity(&self) -> Error {
        Error::new(format!("ERR wrong number of arguments for '{}' command", self.name))
    }
}

struct Table {
    /// Each command is followed by its subcommands.
    commands: Vec<Command>,
    /// Open addressing, from a name's signature to its command.
    index: Box<[(u64, u32); SLOTS]>,
}

/// A name's length and first seven bytes, with letters in lower case. No name's is zero.
#[inline]
fn signature(name: &[u8]) -> u64 {
    let fold = |packed, &byte: &u8| packed << 8 | u64::from(byte.to_ascii_lowercase());
    name.iter().take(7).fold(0, fold) << 8 | name.len().min(255) as u64
}

#[inline]
fn probe(signature: u64) -> impl Iterator<Item = usize> {
    let start = signature.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOTS.ilog2());
    (start as usize..).map(|slot| slot % SLOTS)
}

impl Table {
    fn build() -> Self {
        let mut table = Self { commands: Vec::new(), index: Box::new([(0, 0); SLOTS]) };
        for family in FAMILIES {
            for spec in family.commands {
                assert!(
                    table.find(spec.name.as_bytes()).is_none(),
                    "{} is listed twice",
                    spec.name
                );
                let signature = signature(spec.name.as_bytes());
                let free = probe(signature).find(|&slot| table.index[slot].0 == 0);
                table.index[free.expect("probing never ends")] =
                    (signature, table.commands.len() as u32);
                for spec in [spec].into_iter().chain(spec.subcommands) {
                    table.commands.push(Command::new(table.commands.len(), family, *spec));
                }
            }
        }
        assert!(table.commands.len() <= crate::stats::MOST_COMMANDS);
        table
    }

    #[inline(always)]
    fn find(&self, name: &[u8]) -> Option<&Command> {
        let wanted = signature(name);
        for slot in probe(wanted) {
            let (signature, id) = self.index[slot];
            if signature == 0 {
                break;
            }
            let command = &self.commands[id as usize];
            if signature == wanted
                && (name.len() <= 7 || command.name.as_bytes().eq_ignore_ascii_case(name))
            {
                return Some(command);
            }
        }
        None
    }
}

/// Every command and subcommand.
pub fn all() -> &'static [Command] {
    &TABLE.commands
}

#[inline(always)]
pub fn find(name: &[u8]) -> Option<&'static Command> {
    TABLE.find(name)
}

/// The command or subcommand that `args` calls, whatever its arity.
#[inline(always)]
pub fn identify(args: Args) -> Result<&'static Command, Error> {
    let command = match find(args.at(0)) {
        Some(command) => command,
        None => super::names::find_renamed(args.at(0)).ok_or_else(|| unknown_command(args))?,
    };
    if command.subcommands.is_empty() || args.len() == 1 {
        return Ok(command);
    }
    command.child(args.at(1)).ok_or_else(|| {
        let after = format!("'. Try {} HELP.", command.name.to_uppercase());
        Error::quoting("ERR unknown subcommand '", clipped(args.at(1), QUOTE_LIMIT), &after)
    })
}

/// The command that `args` calls, if it takes that many arguments.
#[inline(always)]
pub fn resolve(args: Args) -> Result<&'static Command, Error> {
    let command = identify(args)?;
    debug_assert!(command.arity == -2 || !matches!(command.handler, Handler::Container));
    if command.accepts(args.len()) { Ok(command) } else { Err(command.wrong_arity()) }
}

fn clipped(text: &[u8], limit: usize) -> &[u8] {
    let text = &text[..text.len().min(limit)];
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

#[cold]
pub(super) fn unknown_command(args: Args) -> Error {
    let mut shown = Vec::new();
    for arg in args.from(1).iter() {
        if shown.len() >= QUOTE_LIMIT {
            break;
        }
        shown.extend([b"'", clipped(arg, QUOTE_LIMIT - shown.len()), b"' "].concat());
    }
    let lead: &[u8] = if shown.is_empty() { b"'" } else { b"', with args beginning with: " };
    Error::new([b"ERR unknown command '", clipped(args.at(0), QUOTE_LIMIT), lead, &shown].concat())
}
