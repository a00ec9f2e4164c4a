//! A stack of its own for work that may have to pause deep inside a call, as a script does.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::batch::Job;
use crate::keyspace::Shard;

/// As much as a main thread has. Pages are only backed once they are used.
const STACK_SIZE: usize = 8 << 20;

pub type Shards = Vec<(usize, Box<Shard>)>;
/// A new job, or nothing to go on with the paused one.
type Order = Option<(Job, Shards)>;
/// The shards of a finished job, or nothing if it paused.
type Report = Option<Shards>;

thread_local! {
    /// Set only while this thread is running a job on the stack that it belongs to.
    static YIELDER: Cell<Option<NonNull<Yielder<Order, Report>>>> = const { Cell::new(None) };
}

/// It is never dropped, which would take unwinding.
pub struct Pausable(ManuallyDrop<Coroutine<Order, Report, ()>>);

impl Pausable {
    pub fn new(run: impl FnMut(Job, &mut Shards) + 'static) -> Self {
        // A coroutine's closure may capture only so much.
        let mut run = Box::new(run);
        let stack = DefaultStack::new(STACK_SIZE).expect("there is address space for a stack");
        let serve = move |yielder: &Yielder<Order, Report>, mut order: Order| {
            loop {
                let (job, mut shards) = order.expect("only a paused job is resumed");
                YIELDER.set(Some(yielder.into()));
                run(job, &mut shards);
                YIELDER.set(None);
                order = yielder.suspend(Some(shards));
            }
        };
        Self(ManuallyDrop::new(Coroutine::with_stack(stack, serve)))
    }

    /// Runs a job until it pauses, or ends and so gives its shards back.
    pub fn start(&mut self, job: Job, shards: Shards) -> Option<Shards> {
        self.0.resume(Some((job, shards))).as_yield().flatten()
    }

    pub fn resume(&mut self) -> Option<Shards> {
        self.0.resume(None).as_yield().flatten()
    }
}

/// Returns from `start` or `resume`, and comes back at the next `resume`.
pub fn pause() {
    let yielder = YIELDER.take().expect("scripts run on a pausable stack");
    // SAFETY: the pointer is set only between a coroutine's being resumed and its suspending, so
    // this code is on that coroutine's stack, above the frame that was lent the yielder.
    let order = unsafe { yielder.as_ref() }.suspend(None);
    assert!(order.is_none(), "a paused script holds every shard");
    YIELDER.set(Some(yielder));
}
