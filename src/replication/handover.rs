//! Holding writes until replicas have caught up: before a failover, and before a shutdown.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::{Address, Replica, Replication, State};
use crate::keyspace::Keyspace;
use crate::persist::threads;
use crate::resp::Error;

const POLL: Duration = Duration::from_millis(2);

/// FAILOVER's arguments.
#[derive(Default)]
pub struct FailoverPlan {
    pub target: Option<Address>,
    pub timeout: Option<Duration>,
    /// Whether to go ahead at the timeout, though the target has not caught up.
    pub force: bool,
}

pub struct Failover {
    plan: FailoverPlan,
    /// This server has become a replica, and is asking its target to take over.
    pub is_switching: AtomicBool,
}

/// Writes stay held while this lives.
pub struct Departure(Arc<Replication>);

impl Drop for Departure {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.departures -= 1;
        self.0.hold_as_needed(&state);
    }
}

impl Replica {
    fn address(&self) -> Option<Address> {
        Some(Address { host: self.host().into(), port: self.announced.port.try_into().ok()? })
    }

    fn has_applied(&self, offset: u64) -> bool {
        self.progress().applied >= Some(offset)
    }
}

impl State {
    /// Whether the offset must stand still.
    pub(super) fn is_handing_over(&self) -> bool {
        self.failover.is_some() || self.departures > 0
    }

    fn is_running(&self, failover: &Arc<Failover>) -> bool {
        self.failover.as_ref().is_some_and(|running| Arc::ptr_eq(running, failover))
    }

    /// The replicas whose offsets are known.
    fn followers(&self) -> impl Iterator<Item = &Arc<Replica>> {
        self.live_replicas().filter(|replica| replica.announced.acknowledges())
    }
}

impl Replication {
    fn hold_as_needed(&self, state: &State) {
        self.engine.hold_writes(state.is_handing_over());
    }

    pub fn begin_failover(self: &Arc<Self>, plan: FailoverPlan) -> Result<(), Error> {
        let mut state = self.state();
        let is_target = |replica: &&Arc<Replica>| replica.address() == plan.target;
        let target = state.live_replicas().find(is_target);
        let problem = match plan.target {
            _ if state.failover.is_some() => Some("ERR FAILOVER already in progress."),
            _ if state.upstream.is_some() => {
                Some("ERR FAILOVER is not valid when server is a replica.")
            }
            _ if state.replicas.is_empty() => Some("ERR FAILOVER requires connected replicas."),
            _ if plan.force && (plan.timeout.is_none() || plan.target.is_none()) => Some(
                "ERR FAILOVER with force option requires both a timeout and target HOST and IP.",
            ),
            Some(_) if target.is_none() => {
                Some("ERR FAILOVER target HOST and PORT is not a replica.")
            }
            Some(_) if target.is_some_and(|target| !target.progress().is_online()) => {
                Some("ERR FAILOVER target replica is not online.")
            }
            _ => None,
        };
        problem.map_or(Ok(()), |problem| Err(Error::fixed(problem)))?;
        let failover = Arc::new(Failover { plan, is_switching: false.into() });
        let (this, running) = (Arc::clone(self), Arc::clone(&failover));
        threads::start("failover", move || this.fail_over(running))
            .map_err(|cause| Error::new(format!("ERR Cannot start a thread: {cause}")))?;
        state.failover = Some(failover);
        self.hold_as_needed(&state);
        Ok(())
    }

    fn fail_over(self: &Arc<Self>, failover: Arc<Failover>) {
        let FailoverPlan { target, timeout, force } = &failover.plan;
        // The lock is free once writes are held.
        drop(self.state());
        let began = Instant::now();
        self.once_settled(|_, _| ());
        let successor = loop {
            let (state, offset) = (self.state(), self.engine.log.stream_offset());
            let ready = state.followers().filter(|replica| replica.has_applied(offset));
            let is_wanted = |it: &Address| target.as_ref().is_none_or(|target| it == target);
            let found = ready.filter_map(|replica| replica.address()).find(is_wanted);
            let is_late = timeout.is_some_and(|timeout| began.elapsed() >= timeout);
            if found.is_some() || is_late || !state.is_running(&failover) {
                break found.or(target.clone().filter(|_| *force));
            }
            drop(state);
            thread::sleep(POLL);
        };
        let Some(successor) = successor else {
            return self.undo_failover(failover, "no replica caught up in time");
        };
        let this = Arc::clone(self);
        self.engine.run_everywhere(move |keys, _| {
            if this.state().is_running(&failover) {
                failover.is_switching.store(true, Relaxed);
                if let Err(cause) = this.follow(successor, Some(Arc::clone(&failover)), keys) {
                    this.abort_failover(&cause.to_string(), keys);
                }
            }
        });
    }

    /// Lets writes go on, to be run or refused.
    pub(super) fn end_failover(&self, failover: &Arc<Failover>) {
        let mut state = self.state();
        if state.is_running(failover) {
            state.failover = None;
            self.hold_as_needed(&state);
        }
    }

    /// Stays a primary, or becomes one again. Returns whether there was a failover to abort.
    /// Every shard is held.
    pub fn abort_failover(&self, reason: &str, keys: &mut Keyspace) -> bool {
        let Some(failover) = self.state().failover.clone() else { return false };
        log::warn!("Giving up the failover: {reason}");
        self.promote(keys);
        self.end_failover(&failover);
        true
    }

    /// As `abort_failover`, from a thread, unless this one is over already.
    pub(super) fn undo_failover(self: &Arc<Self>, failover: Arc<Failover>, reason: &str) {
        let (this, reason) = (Arc::clone(self), reason.to_owned());
        self.engine.run_everywhere(move |keys, _| {
            if this.state().is_running(&failover) {
                this.abort_failover(&reason, keys);
            }
        });
    }

    /// Holds writes until every replica has them all, or for `patience`, and then calls `leave`,
    /// with nothing if the shutdown has been called off. With no replica, it calls it at once.
    pub fn depart(
        self: &Arc<Self>,
        patience: Duration,
        leave: impl FnOnce(Option<Departure>) + Send + 'static,
    ) {
        let mut state = self.state();
        state.departures += 1;
        let (departure, aborted) = (Departure(Arc::clone(self)), state.aborted_departures);
        let must_wait = !patience.is_zero() && state.followers().next().is_some();
        if must_wait {
            state.waiting_departures += 1;
            self.hold_as_needed(&state);
        }
        drop(state);
        if !must_wait {
            return leave(Some(departure));
        }
        log::info!("Waiting for replicas to catch up before exiting");
        let wait = move || {
            let goes_on = departure.0.await_replicas(patience, aborted);
            leave(goes_on.then_some(departure));
        };
        threads::start("shutdown", wait).expect("a thread can be started");
    }

    /// Returns false if the shutdown is called off.
    fn await_replicas(&self, patience: Duration, aborted: u64) -> bool {
        let began = Instant::now();
        // They are not asked, since the request would move the offset that a restart goes on from.
        let offset = self.once_settled(|_, engine| engine.log.stream_offset());
        loop {
            let mut state = self.state();
            if state.aborted_departures != aborted {
                return false;
            }
            let lagging: Vec<_> = state.followers().filter(|it| !it.has_applied(offset)).collect();
            if lagging.is_empty() || began.elapsed() >= patience {
                lagging.iter().for_each(|it| log::warn!("Replica {} has not caught up", it.name()));
                state.waiting_departures -= 1;
                return true;
            }
            drop(state);
            thread::sleep(POLL);
        }
    }

    /// Calls off the shutdowns that are waiting, and says whether there were any.
    pub fn abort_departures(&self) -> bool {
        let mut state = self.state();
        state.aborted_departures += 1;
        std::mem::take(&mut state.waiting_departures) > 0
    }
}
