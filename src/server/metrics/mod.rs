//! `metrics-port`: one thread that serves `/metrics` and `/health`, and waits for no one client
//! and no shard.

mod exposition;
mod http;

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use crossbeam::channel::{self, Receiver};
use exposition::{Figures, Latency};
use http::{Exchange, PLAIN_TEXT, Page};
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::Socket;

use super::admin::info;
use super::{Server, listen};
use crate::command::table;
use crate::config::Config;
use crate::script::running;

/// A connection past these closes the oldest.
const MOST_CONNECTIONS: usize = 16;
/// How long the shards have to answer.
const PATIENCE: Duration = Duration::from_secs(1);
/// Collecting holds every shard, so requests that come closer than this share one collection.
const LEAST_INTERVAL: Duration = Duration::from_millis(20);
/// How often the thread looks up while it waits for the shards, and while it waits for sockets.
const SHORT_WAIT: Duration = Duration::from_millis(2);
const LONG_WAIT: Duration = Duration::from_secs(1);
/// They end at half a second, as a call is recorded as a second at most.
const LATENCY_BUCKETS: u32 = 20;
/// The sections of INFO that no series comes from.
const UNUSED: [&str; 2] = ["Latencystats", "Keysizes"];

pub fn start(server: &Arc<Server>) -> anyhow::Result<()> {
    let config = server.engine.config();
    if config.metrics_port == 0 {
        return Ok(());
    }
    let endpoint = Endpoint {
        server: Arc::clone(server),
        listeners: open(&config).context("cannot serve metrics-port")?,
        exchanges: VecDeque::new(),
        latest: Arc::default(),
        collecting: None,
        next_collection: Instant::now(),
    };
    thread::Builder::new().name("metrics".into()).spawn(move || endpoint.run())?;
    Ok(())
}

fn open(config: &Config) -> anyhow::Result<Vec<Socket>> {
    let mut listeners = Vec::new();
    for place in listen::sockets::places(&config.metrics_bind, config.metrics_port)? {
        listeners.extend(place.listen(config.tcp_backlog)?);
    }
    ensure!(!listeners.is_empty(), "metrics-bind names no address of this machine");
    listeners.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
    Ok(listeners)
}

struct Endpoint {
    server: Arc<Server>,
    listeners: Vec<Socket>,
    /// Oldest first.
    exchanges: VecDeque<Exchange>,
    latest: Arc<Figures>,
    /// There is one collection at a time, however long a script holds it up.
    collecting: Option<Receiver<Figures>>,
    next_collection: Instant,
}

impl Endpoint {
    fn run(mut self) {
        loop {
            self.wait();
            self.accept();
            self.exchanges.retain_mut(Exchange::advance);
            self.answer();
        }
    }

    fn has_questions(&self) -> bool {
        self.exchanges.iter().any(|exchange| exchange.question().is_some())
    }

    fn wait(&self) {
        let listeners = self.listeners.iter().map(|it| PollFd::new(it, PollFlags::IN));
        let exchanges =
            self.exchanges.iter().filter_map(|it| Some(PollFd::new(it, it.interest()?)));
        let timeout = if self.has_questions() { SHORT_WAIT } else { LONG_WAIT };
        let timeout = Timespec::try_from(timeout).expect("it is short");
        // Only a signal can interrupt it, and every socket is tried afterwards anyway.
        _ = poll(&mut listeners.chain(exchanges).collect::<Vec<_>>(), Some(&timeout));
    }

    fn accept(&mut self) {
        for listener in &self.listeners {
            match listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) {
                Ok((socket, _)) => self.exchanges.push_back(Exchange::new(socket)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // With no descriptor to spare, trying again at once would spin.
                Err(_) => thread::sleep(LEAST_INTERVAL),
            }
        }
        self.exchanges.drain(..self.exchanges.len().saturating_sub(MOST_CONNECTIONS));
    }

    fn answer(&mut self) {
        let collected = self.collecting.as_ref().and_then(|figures| figures.try_recv().ok());
        let is_fresh = collected.is_some();
        if let Some(figures) = collected {
            (self.latest, self.collecting) = (Arc::new(figures), None);
        }
        let is_busy = running::busy().is_some();
        for exchange in &mut self.exchanges {
            let is_due =
                |(_, since): &(_, Instant)| is_fresh || is_busy || since.elapsed() > PATIENCE;
            match exchange.question().filter(is_due) {
                None => {}
                Some((Page::Metrics, _)) => {
                    let text = exposition::render(
                        Arc::clone(&self.latest),
                        latencies(&self.server),
                        is_fresh,
                    );
                    exchange.answer("200 OK", CONTENT_TYPE, &text);
                }
                Some((Page::Health, _)) => match complaint(&self.server, is_fresh) {
                    None => exchange.answer("200 OK", PLAIN_TEXT, "OK\n"),
                    Some(it) => {
                        exchange.answer("503 Service Unavailable", PLAIN_TEXT, &(it + "\n"))
                    }
                },
            }
        }
        if self.has_questions()
            && self.collecting.is_none()
            && Instant::now() >= self.next_collection
        {
            self.start_collecting();
        }
    }

    fn start_collecting(&mut self) {
        let ((sender, figures), server) = (channel::bounded(1), Arc::clone(&self.server));
        self.server.engine.request(0..server.engine.shards(), move |keys, engine| {
            let (mut figures, is_wanted) = (Figures::default(), |it: &str| !UNUSED.contains(&it));
            info::gather(&server, keys, &engine.config(), is_wanted, &mut figures);
            _ = sender.send(figures);
        });
        (self.collecting, self.next_collection) = (Some(figures), Instant::now() + LEAST_INTERVAL);
    }
}

/// These need no shard. The buckets are those of LATENCY HISTOGRAM: powers of two microseconds.
fn latencies(server: &Server) -> Vec<Latency> {
    let is_on = server.engine.config().latency_tracking;
    let commands = server.engine.statistics.commands().into_iter();
    let latencies = commands.filter(|(_, totals)| is_on && totals.calls > 0).map(|(id, totals)| {
        let bounds = (0..LATENCY_BUCKETS).map(|power| f64::from(1 << power) / 1e6);
        let mut buckets: Vec<_> = bounds.chain([f64::INFINITY]).map(|bound| (bound, 0)).collect();
        for step in totals.histogram().iter_recorded() {
            let power = step.value_iterated_to().next_power_of_two().ilog2();
            buckets[power.min(LATENCY_BUCKETS) as usize].1 += step.count_at_value();
        }
        Latency { command: table::all()[id].name, sum: totals.time.as_secs_f64(), buckets }
    });
    latencies.collect()
}

/// Why a client's PING would get no PONG.
fn complaint(server: &Server, is_responsive: bool) -> Option<String> {
    let ping = table::all().iter().find(|command| command.name == "ping").expect("PING exists");
    let refusal = match running::busy() {
        Some(script) => Some(script.busy_error()),
        None => server.engine.refusal(ping, ping.flags, &server.engine.config()),
    };
    let silence = || (!is_responsive).then(|| "The shards did not answer in time".into());
    refusal.map(|error| String::from_utf8_lossy(error.text()).into()).or_else(silence)
}
