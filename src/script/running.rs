//! What any core can learn of the running script, and ask of it, without taking the interpreter.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Instant;

use crate::resp::{ArgStore, Error};
use crate::session::Turn;
use crate::sync::lock;

const FUNCTION: u8 = 1;
const WROTE: u8 = 1 << 1;
const BUSY: u8 = 1 << 2;
const KILLED: u8 = 1 << 3;

/// One word, so that a kill and a script's first write cannot both succeed.
static STATE: AtomicU8 = AtomicU8::new(0);
static OVERRUN: Mutex<Option<Overrun>> = Mutex::new(None);
/// The busy script's place in the order. It cannot end while this is locked.
static HOLDING_UP: Mutex<Option<Turn>> = Mutex::new(None);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Eval,
    Function,
}

impl Kind {
    fn of(state: u8) -> Self {
        if state & FUNCTION == 0 { Self::Eval } else { Self::Function }
    }

    /// What other clients are told while a script of this kind is busy.
    pub fn busy_error(self) -> Error {
        let killer = if self == Self::Eval { "SCRIPT" } else { "FUNCTION" };
        Error::new(format!(
            "BUSY Redis is busy running a script. You can only call {killer} KILL or SHUTDOWN NOSAVE."
        ))
    }
}

/// A script that has run past `busy-reply-threshold`.
#[derive(Clone)]
pub struct Overrun {
    pub name: Vec<u8>,
    pub command: ArgStore,
    pub started: Instant,
}

/// The kind of script that is running past `busy-reply-threshold`, if one is.
#[inline]
pub fn busy() -> Option<Kind> {
    let state = STATE.load(Relaxed);
    (state & BUSY != 0).then(|| Kind::of(state))
}

pub fn overrun() -> Option<Overrun> {
    lock(&OVERRUN).clone()
}

/// Notes that everything after `turn` waits for the busy script. Returns whether that is news.
pub fn hold_up(turn: Turn) -> bool {
    lock(&HOLDING_UP).replace(turn).is_none()
}

/// Calls `act` with that turn, and keeps the script from ending meanwhile.
pub fn while_holding_up<T>(act: impl FnOnce(Turn) -> T) -> Option<T> {
    let turn = lock(&HOLDING_UP);
    turn.map(act)
}

/// Asks the busy script to stop. As in Redis, one that is still within its time is out of reach.
pub fn kill(kind: Kind) -> Result<(), Error> {
    let allowed = |state| state & (BUSY | WROTE) == BUSY && Kind::of(state) == kind;
    match STATE.fetch_update(Relaxed, Relaxed, |state| allowed(state).then_some(state | KILLED)) {
        Ok(_) => Ok(()),
        Err(state) if state & BUSY == 0 => {
            Err(Error::fixed("NOTBUSY No scripts in execution right now."))
        }
        Err(state) if state & WROTE != 0 => Err(Error::fixed(
            "UNKILLABLE Sorry the script already executed write commands against the dataset. \
             You can either wait the script termination or kill the server in a hard way using \
             the SHUTDOWN NOSAVE command.",
        )),
        Err(state) => Err(Kind::of(state).busy_error()),
    }
}

/// The running script's side of the state, which is cleared when this is dropped.
pub struct Running {
    wrote: bool,
    busy: bool,
}

impl Running {
    pub fn begin() -> Self {
        Self { wrote: false, busy: false }
    }

    pub fn is_busy(&self) -> bool {
        self.busy
    }

    pub fn has_written(&self) -> bool {
        self.wrote
    }

    pub fn is_killed(&self) -> bool {
        self.busy && STATE.load(Relaxed) & KILLED != 0
    }

    /// Nobody looks at a script before this, so a quick one never touches the shared state.
    pub fn become_busy(&mut self, kind: Kind, overrun: Overrun) {
        *lock(&OVERRUN) = Some(overrun);
        let function = if kind == Kind::Function { FUNCTION } else { 0 };
        STATE.store(BUSY | function | if self.wrote { WROTE } else { 0 }, Relaxed);
        self.busy = true;
    }

    /// Puts the script beyond killing, unless it has been killed already.
    #[inline]
    pub fn may_write(&mut self) -> bool {
        self.wrote = true;
        !self.busy || STATE.fetch_or(WROTE, Relaxed) & KILLED == 0
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.busy {
            STATE.store(0, Relaxed);
            *lock(&OVERRUN) = None;
            *lock(&HOLDING_UP) = None;
        }
    }
}
