//! Expands a template into a command. Brackets may nest, and SORT's `->` closes none.
//!
//! | Form       | Expands to                                     |
//! | ---------- | ---------------------------------------------- |
//! | `GET`, `0` | itself                                         |
//! | `'text`    | `text`                                         |
//! | `key`      | a draw from the pool of that name in `pools`   |
//! | `$1`       | that argument of the step's main command       |
//! | `<a\|b>`   | one of the choices                             |
//! | `[a\|b]`   | one of the choices, or nothing                 |
//! | `{a}`      | `a`, one to four times                         |
//! | `{a}5..9`  | `a`, five to nine times                        |
//! | `#{a}`     | the number of repeats, then the repeats        |
//! | `={a}`     | `a`, as many times as the repeat before it     |

use fastrand::Rng;

use crate::pools;

pub type Args = Vec<Vec<u8>>;

pub fn expand(template: &str, main: &[Vec<u8>], rng: &mut Rng) -> Args {
    let mut expansion = Expansion { rng, main, args: Vec::new(), repeats: 0, position: 0 };
    expansion.sequence(template);
    expansion.args
}

struct Expansion<'a> {
    rng: &'a mut Rng,
    main: &'a [Vec<u8>],
    args: Args,
    repeats: usize,
    /// Which of the repeats is being expanded.
    position: usize,
}

impl Expansion<'_> {
    fn sequence(&mut self, text: &str) {
        for term in split_outside_brackets(text, ' ').filter(|term| !term.is_empty()) {
            self.term(term);
        }
    }

    fn term(&mut self, term: &str) {
        match term.as_bytes()[0] {
            b'[' if self.rng.bool() => {}
            b'[' | b'<' => {
                let choices: Vec<_> =
                    split_outside_brackets(&term[1..term.len() - 1], '|').collect();
                let choice = self.rng.choice(choices).unwrap();
                self.sequence(choice);
            }
            b'{' | b'#' | b'=' => self.repeat(term),
            b'$' => {
                let index: usize = term[1..].parse().unwrap();
                self.args.push(self.main.get(index).cloned().unwrap_or_default());
            }
            b'\'' => self.args.push(term[1..].into()),
            b'a'..=b'z' => self.args.push(pools::draw(term, self.position, self.rng)),
            _ => self.args.push(term.into()),
        }
    }

    fn repeat(&mut self, term: &str) {
        let (prefix, rest) = term.split_once('{').unwrap();
        let (body, range) = rest.rsplit_once('}').unwrap();
        let (least, most) = range.split_once("..").unwrap_or(("1", "4"));
        if prefix != "=" {
            self.repeats = self.rng.usize(least.parse::<usize>().unwrap()..=most.parse().unwrap());
        }
        if prefix == "#" {
            self.args.push(self.repeats.to_string().into());
        }
        for position in 0..self.repeats {
            self.position = position;
            self.sequence(body);
        }
    }
}

fn split_outside_brackets(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut previous) = (0, ' ');
    text.split(move |c| {
        let arrow = (std::mem::replace(&mut previous, c), c) == ('-', '>');
        depth += i32::from("<[{".contains(c)) - i32::from(">]}".contains(c) && !arrow);
        depth == 0 && c == separator
    })
}
