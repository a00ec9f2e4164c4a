//! Reads a table entry's syntax into the tree of arguments that COMMAND DOCS gives.
//!
//! `[a]` is optional, `<a | b>` is a choice, and `a [a ...]` repeats. A word with no lower-case
//! letter is a token, which the client types as it stands.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Argument {
    pub kind: Kind,
    pub name: &'static str,
    /// Comes before the argument, or is all of it.
    pub token: Option<&'static str>,
    pub optional: bool,
    pub multiple: bool,
    /// Whether the token comes again with each repeat.
    pub multiple_token: bool,
    pub children: Vec<Argument>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Value,
    Token,
    Block,
    OneOf,
}

const PUNCTUATION: [&str; 6] = ["[", "]", "<", ">", "|", "..."];

pub fn parse(syntax: &'static str) -> Vec<Argument> {
    let mut parser = Parser { rest: syntax };
    let sequence = parser.sequence();
    assert_eq!(sequence.end, "", "unbalanced syntax: {syntax}");
    sequence.items
}

struct Parser {
    rest: &'static str,
}

struct Sequence {
    items: Vec<Argument>,
    /// Whether it ends with `...`.
    repeats: bool,
    /// The punctuation that ended it.
    end: &'static str,
}

impl Parser {
    /// The next word or punctuation, which is empty at the end.
    fn next(&mut self) -> &'static str {
        let text = self.rest.trim_start();
        let word_length = || {
            let stops = PUNCTUATION.iter().chain(&[" "]).filter_map(|stop| text.find(stop));
            stops.min().unwrap_or(text.len())
        };
        let mark = PUNCTUATION.iter().find(|mark| text.starts_with(*mark));
        let (next, rest) = text.split_at(mark.map_or_else(word_length, |mark| mark.len()));
        self.rest = rest;
        next
    }

    fn sequence(&mut self) -> Sequence {
        let (mut items, mut repeats) = (Vec::new(), false);
        loop {
            match self.next() {
                end @ ("" | "]" | ">" | "|") => return Sequence { items, repeats, end },
                "..." => repeats = true,
                "[" => self.group("]", &mut items),
                "<" => self.group(">", &mut items),
                word => items.push(Argument::word(word)),
            }
        }
    }

    /// Adds a bracketed group to `items`, or folds it into the items that it repeats.
    fn group(&mut self, close: &str, items: &mut Vec<Argument>) {
        let mut choices = Vec::new();
        let mut last = self.sequence();
        while last.end == "|" {
            choices.push(Argument::joining(last.items));
            last = self.sequence();
        }
        assert_eq!(last.end, close, "unbalanced syntax before: {}", self.rest);
        let repeats_items = last.repeats && choices.is_empty() && items.ends_with(&last.items);
        if repeats_items {
            items.truncate(items.len() - last.items.len());
        }
        choices.push(Argument::joining(last.items));
        let mut group = Argument::grouping(Kind::OneOf, choices);
        group.optional |= close == "]" && !repeats_items;
        group.multiple |= last.repeats;
        group.multiple_token |= last.repeats && group.token.is_some() && group.kind != Kind::Token;
        items.push(group);
    }
}

impl Argument {
    fn word(name: &'static str) -> Self {
        if name.contains(char::is_lowercase) {
            return Self { name, ..Self::default() };
        }
        Self { kind: Kind::Token, name, token: Some(name), ..Self::default() }
    }

    /// One argument for several. It takes the name of the first.
    fn grouping(kind: Kind, children: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(children) {
            Ok([only]) => only,
            Err(children) => Self { kind, name: children[0].name, children, ..Self::default() },
        }
    }

    /// One argument for a run of them, with a leading token as its own.
    fn joining(items: Vec<Self>) -> Self {
        if let [first, rest @ ..] = &items[..]
            && *first == Self::word(first.name)
            && first.kind == Kind::Token
            && !rest.is_empty()
        {
            let body = Self::grouping(Kind::Block, rest.to_vec());
            if body.token.is_none() && !body.optional {
                return Self { token: first.token, ..body };
            }
        }
        Self::grouping(Kind::Block, items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::table;

    /// Marks a token's argument with `=`, an optional one with `?`, and repeats with `+` or `++`.
    fn outline(arguments: &[Argument], separator: &str) -> String {
        let show = |argument: &Argument| {
            let body = match argument.kind {
                Kind::Value | Kind::Token => argument.name.to_owned(),
                Kind::Block => format!("({})", outline(&argument.children, " ")),
                Kind::OneOf => format!("({})", outline(&argument.children, "|")),
            };
            let token = argument.token.filter(|_| argument.kind != Kind::Token);
            let marks = [
                (argument.multiple, "+"),
                (argument.multiple_token, "+"),
                (argument.optional, "?"),
            ];
            let marks: String = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
            format!("{}{body}{marks}", token.map_or(String::new(), |token| format!("{token}=")))
        };
        arguments.iter().map(show).collect::<Vec<_>>().join(separator)
    }

    #[test]
    fn brackets_become_a_tree() {
        for (syntax, expected) in [
            ("", ""),
            ("key [NX | EX seconds] <LEFT|RIGHT>", "key (NX|EX=seconds)? (LEFT|RIGHT)"),
            ("key score member [score member ...]", "key (score member)+"),
            ("[section ...] [LIMIT offset count]", "section+? LIMIT=(offset count)?"),
            ("[WEIGHTS weight [weight ...]]", "WEIGHTS=weight+?"),
            ("[GET pattern [GET pattern ...]]", "GET=pattern++?"),
            (
                "[count [WITHVALUES]] [AGGREGATE <SUM | MIN>]",
                "(count WITHVALUES?)? AGGREGATE=(SUM|MIN)?",
            ),
        ] {
            assert_eq!(outline(&parse(syntax), " "), expected);
        }
    }

    fn least_words(argument: &Argument) -> usize {
        let children = argument.children.iter().map(least_words);
        let body = match argument.kind {
            Kind::Token => 0,
            Kind::Value => 1,
            Kind::Block => children.sum(),
            Kind::OneOf => children.min().unwrap(),
        };
        if argument.optional { 0 } else { body + usize::from(argument.token.is_some()) }
    }

    #[test]
    fn every_commands_syntax_fits_its_arity() {
        for command in table::all().iter().filter(|command| command.subcommands.is_empty()) {
            let arguments: usize = parse(command.syntax).iter().map(least_words).sum();
            let words = command.name.split('|').count() + arguments;
            assert!(command.accepts(words), "{} {}", command.name, command.syntax);
            assert!(
                !command.since.is_empty() && command.summary.ends_with('.'),
                "{}",
                command.name
            );
        }
    }
}
