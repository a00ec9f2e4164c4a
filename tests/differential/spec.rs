//! Describes how to make one kind of step: a main command, which is sometimes mangled, and any
//! others that prepare for it or look at what it did.

use fastrand::Rng;

use crate::check::Check;
use crate::guard::Guard;
use crate::pools;
use crate::template::{Args, expand};

#[derive(Clone)]
pub struct Command {
    pub args: Args,
    pub check: Check,
}

#[derive(Clone, Copy)]
pub struct Spec {
    template: &'static str,
    check: Check,
    guard: Guard,
    before: &'static [(&'static str, Check)],
    after: &'static [(&'static str, Check)],
    mangled: bool,
    pub weight: usize,
}

pub const fn spec(template: &'static str) -> Spec {
    let (check, guard) = (Check::Exact, Guard::None);
    Spec { template, check, guard, before: &[], after: &[], mangled: true, weight: 4 }
}

impl Spec {
    pub const fn check(self, check: Check) -> Self {
        Self { check, ..self }
    }

    pub const fn guard(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }

    pub const fn before(self, before: &'static [(&'static str, Check)]) -> Self {
        Self { before, ..self }
    }

    pub const fn after(self, after: &'static [(&'static str, Check)]) -> Self {
        Self { after, ..self }
    }

    pub const fn never_mangled(self) -> Self {
        Self { mangled: false, ..self }
    }

    pub const fn often(self) -> Self {
        Self { weight: 16, ..self }
    }

    pub const fn seldom(self) -> Self {
        Self { weight: 1, ..self }
    }

    /// The commands of the round's `serial`th step.
    pub fn generate(&self, serial: usize, rng: &mut Rng) -> Vec<Command> {
        let main = loop {
            let mut args = expand(self.template, &[], rng);
            while self.mangled && rng.u8(..6) == 0 {
                self.mangle(&mut args, rng);
            }
            if self.guard.admit(&mut args, serial, rng) {
                break args;
            }
        };
        let mut others = |templates: &[(&str, Check)]| -> Vec<_> {
            let command = |&(text, check)| Command { args: expand(text, &main, rng), check };
            templates.iter().map(command).collect()
        };
        let (before, after) = (others(self.before), others(self.after));
        [before, vec![Command { args: main, check: self.check }], after].concat()
    }

    /// Leaves the command's name alone but for its case, so the check and the guard still fit.
    fn mangle(&self, args: &mut Args, rng: &mut Rng) {
        let at = rng.usize(1..=args.len());
        let exists = at < args.len();
        match rng.u8(..8) {
            0 => args.truncate(at),
            1 if exists => drop(args.remove(at)),
            2 if exists => args[at] = pools::draw("junk", 0, rng),
            3 if exists => args[at..].rotate_left(1),
            4 => args.insert(at, pools::draw("junk", 0, rng)),
            5 => mix_case(args, rng),
            // The tail of another draw brings repeated and conflicting options.
            _ => {
                let other = expand(self.template, &[], rng);
                let tail = &other[other.len().saturating_sub(rng.usize(1..=3))..];
                let at = if rng.bool() { args.len() } else { at };
                args.splice(at..at, tail.iter().cloned());
            }
        }
    }
}

fn mix_case(args: &mut Args, rng: &mut Rng) {
    for byte in args.iter_mut().flatten().filter(|_| rng.bool()) {
        byte.make_ascii_lowercase();
    }
}
