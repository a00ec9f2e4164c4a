//! Runs the real inbox and doorbell source on loom's primitives, through every interleaving of
//! two cores. A lost wake-up or a stranded shard shows as a deadlock.
#![allow(clippy::duplicate_mod)]

#[path = "doorbell.rs"]
mod doorbell;
#[path = "inbox.rs"]
mod inbox;

use std::sync::Arc;

use doorbell::Doorbell;
use inbox::{Gathering, Inboxes, Runner};
use loom::sync::atomic::Ordering::SeqCst;
use loom::sync::{Mutex, MutexGuard, Notify, atomic};

/// A shard is the list of the batches that it has run.
type Shard = Vec<usize>;
type Job = Arc<Batch>;

struct Batch {
    sender: usize,
    lend: Option<Gathering<Shard>>,
    unfinished: atomic::AtomicUsize,
}

struct World {
    /// An inbox's notes are the batches in the order they were pushed.
    inboxes: Inboxes<Shard, Job, Vec<usize>>,
    alarms: [Arc<Notify>; 2],
    finished: atomic::AtomicUsize,
    histories: std::sync::Mutex<[Shard; 2]>,
}

#[derive(Clone, Copy)]
struct Plan {
    lends: bool,
    runs_other_shards: bool,
    /// Whether it keeps a lend's shards past the end of `run`, as a paused script does.
    keeps: bool,
}

struct Core {
    world: Arc<World>,
    index: usize,
    plan: Plan,
}

impl Runner<Shard, Job> for Core {
    fn home(&self) -> usize {
        self.index
    }

    fn accepts(&self, shard: usize, _: &Job) -> bool {
        shard == self.index || self.plan.runs_other_shards
    }

    fn gathering(job: &Job) -> Option<(&Gathering<Shard>, usize)> {
        job.lend.as_ref().map(|lend| (lend, 2))
    }

    fn run(&mut self, job: Job, shards: &mut Vec<(usize, Shard)>) {
        assert_eq!(shards.len(), if job.lend.is_some() { 2 } else { 1 });
        for (index, shard) in shards.iter_mut() {
            shard.push(job.sender);
            self.world.histories.lock().unwrap()[*index].clone_from(shard);
        }
        let last_part = job.unfinished.fetch_sub(shards.len(), SeqCst) == shards.len();
        if self.plan.keeps && job.lend.is_some() {
            shards.drain(..).for_each(|(index, shard)| self.world.inboxes.give_back(index, shard));
        }
        if last_part && self.world.finished.fetch_add(1, SeqCst) == 1 {
            self.world.inboxes.doorbell(1 - self.index).ring();
        }
    }
}

impl Core {
    /// Sends one batch to both shards, then serves until both cores' batches are done.
    fn live(mut self) {
        let world = Arc::clone(&self.world);
        let lend = self.plan.lends.then(Gathering::default);
        let batch = Arc::new(Batch { sender: self.index, lend, unfinished: 2.into() });
        let mut tails = world.inboxes.lock_tails(&[0, 1]);
        for tail in &mut tails {
            tail.notes.push(self.index);
            tail.push(Arc::clone(&batch));
        }
        drop(tails);
        for shard in [1 - self.index, self.index] {
            world.inboxes.drive(shard, &mut self, &mut Vec::new());
        }
        let doorbell = world.inboxes.doorbell(self.index);
        loop {
            if doorbell.answer() {
                world.inboxes.drive(self.index, &mut self, &mut Vec::new());
            }
            if world.finished.load(SeqCst) == 2 {
                return;
            }
            if doorbell.may_sleep() {
                world.alarms[self.index].wait();
            }
        }
    }
}

fn check(plans: [Plan; 2]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let alarms = [(); 2].map(|()| Arc::new(Notify::new()));
        let doorbells = alarms.clone().map(|alarm| Doorbell::new(move || alarm.notify()));
        let inboxes = Inboxes::new(doorbells.into_iter().map(|doorbell| (Shard::new(), doorbell)));
        let world =
            Arc::new(World { inboxes, alarms, finished: 0.into(), histories: <_>::default() });
        let [first, second] =
            [0, 1].map(|index| Core { world: world.clone(), index, plan: plans[index] });
        let other = loom::thread::spawn(move || second.live());
        first.live();
        other.join().unwrap();
        let pushed = world.inboxes.lock_tails(&[0])[0].notes.clone();
        assert_eq!(*world.histories.lock().unwrap(), [pushed.clone(), pushed]);
    });
}

fn check_every_policy(lends: [bool; 2]) {
    for guests in [[false, false], [false, true], [true, false], [true, true]] {
        let plan = |core: usize| Plan {
            lends: lends[core],
            runs_other_shards: guests[core],
            keeps: false,
        };
        check([0, 1].map(plan));
    }
}

#[test]
fn split_batches_run_once_and_in_one_order() {
    check_every_policy([false, false]);
}

#[test]
fn a_lend_keeps_its_place_among_split_batches() {
    check_every_policy([true, false]);
}

#[test]
fn racing_lends_do_not_deadlock() {
    check_every_policy([true, true]);
}

#[test]
fn shards_given_back_later_run_the_jobs_that_waited() {
    check([true, false].map(|lends| Plan { lends, runs_other_shards: true, keeps: true }));
}
