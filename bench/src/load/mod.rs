//! The load generator: each connection sends a batch, waits for all its replies, and repeats.

pub mod numbers;
mod replies;
mod ring;
pub mod template;
pub mod tls;

use std::net::{IpAddr, SocketAddr, TcpStream};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use indicatif::{HumanCount, ProgressBar};

use numbers::Numbers;
use replies::ReplyCounter;
use ring::Ring;
use template::{Cursor, Template};
use tls::Tunnel;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
pub const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const MAX_CONNECTIONS: usize = 10_000;
const MAX_BUFFERED_BYTES: usize = 4 << 30;

#[derive(clap::Args)]
pub struct Options {
    /// Commands to send in rotation, such as 'SET k:{rand} {value}'
    ///
    /// {rand} and {zipf} are random 12-digit numbers below --keys, {seq} counts up through the same
    /// range, {lap} counts its wraps, and {same} repeats the connection's last key number. {member}
    /// is random below --members, and {same-member} repeats it. {value} is --value-size bytes.
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
    /// The server's address
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// The server's port
    #[arg(short, long)]
    port: u16,
    /// Use TLS, and trust the certificate in this PEM file
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Connections to open
    #[arg(short, long, default_value = "50")]
    connections: NonZeroUsize,
    /// Commands in each connection's batch
    #[arg(short = 'P', long, default_value = "1")]
    pipeline: NonZeroUsize,
    /// How many different numbers {rand}, {zipf} and {seq} take
    #[arg(short, long, default_value = "1000000")]
    keys: NonZeroU64,
    /// How many different numbers {member} takes
    #[arg(short, long, default_value = "100")]
    members: NonZeroU64,
    /// Bytes in {value}
    #[arg(short = 'd', long, default_value = "32")]
    value_size: usize,
    /// Stop after this many commands
    #[arg(short = 'n', long, conflicts_with = "seconds")]
    requests: Option<NonZeroU64>,
    /// Stop after this long
    #[arg(short, long, default_value = "5", value_parser = crate::parse_seconds)]
    seconds: Duration,
}

pub fn main(options: &Options) -> Result<()> {
    let commands: Vec<&str> = options.commands.iter().map(String::as_str).collect();
    let load = Load {
        commands: &commands,
        connections: options.connections.get(),
        pipeline: options.pipeline.get(),
        keys: options.keys.get(),
        members: options.members.get(),
        value_size: options.value_size,
    };
    let limit = options.requests.map_or(Limit::Time(options.seconds), |n| Limit::Requests(n.get()));
    let address = SocketAddr::new(options.host, options.port);
    let tls = options.cacert.as_deref().map(tls::trusting).transpose()?;
    let mut generator = load.connect(address, tls.as_ref())?;
    let outcome = generator.run(limit, &crate::progress::line(address.to_string()))?;
    println!(
        "{} replies in {:.2?}: {} per second, {} nil",
        HumanCount(outcome.replies),
        outcome.elapsed,
        HumanCount(outcome.per_second() as u64),
        HumanCount(outcome.nils),
    );
    let [p50, p99, p999, max] = [0.5, 0.99, 0.999, 1.0].map(|quantile| outcome.latency(quantile));
    println!("batch latency: p50 {p50:.1?}, p99 {p99:.1?}, p99.9 {p999:.1?}, max {max:.1?}");
    Ok(())
}

/// What to send, and over how many connections.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub commands: &'a [&'a str],
    pub connections: usize,
    pub pipeline: usize,
    pub keys: u64,
    pub members: u64,
    pub value_size: usize,
}

#[derive(Clone, Copy)]
pub enum Limit {
    Requests(u64),
    Time(Duration),
}

pub struct Outcome {
    pub replies: u64,
    pub nils: u64,
    pub elapsed: Duration,
    batch_nanos: Histogram<u64>,
}

impl Outcome {
    pub fn per_second(&self) -> f64 {
        self.replies as f64 / self.elapsed.as_secs_f64()
    }

    /// The time from sending a batch to receiving its last reply.
    pub fn latency(&self, quantile: f64) -> Duration {
        Duration::from_nanos(self.batch_nanos.value_at_quantile(quantile))
    }
}

impl Load<'_> {
    pub fn connect(
        &self,
        address: SocketAddr,
        tls: Option<&Arc<rustls::ClientConfig>>,
    ) -> Result<Generator> {
        ensure!(self.connections <= MAX_CONNECTIONS, "the limit is {MAX_CONNECTIONS} connections");
        let budget = MAX_BUFFERED_BYTES / self.connections;
        let template = Template::new(self.commands, self.pipeline, self.value_size, budget)?;
        let numbers = Numbers::new(self.keys, self.members, fastrand::Rng::new())?;
        let open = |_| {
            let mut socket = connect(address)?;
            let tunnel = tls.map(|config| Tunnel::open(config, &mut socket, template.bytes()));
            Ok((socket, Client { tunnel: tunnel.transpose()?.map(Box::new), ..Client::default() }))
        };
        let (sockets, clients) = (0..self.connections).map(open).collect::<Result<_>>()?;
        let ring = Ring::new(sockets, template.bytes())?;
        let pipeline = self.pipeline as u64;
        Ok(Generator { ring, template, numbers, clients, pipeline, unsent: 0, owed: 0 })
    }
}

fn connect(address: SocketAddr) -> Result<TcpStream> {
    let socket =
        TcpStream::connect(address).with_context(|| format!("cannot connect to {address}"))?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

#[derive(Default)]
struct Client {
    cursor: Cursor,
    counter: ReplyCounter,
    tunnel: Option<Box<Tunnel>>,
    owed: u64,
    /// Counted from the start of the run.
    sent_at: Duration,
}

/// A load's open connections. Each run carries on where the last one stopped.
pub struct Generator {
    ring: Ring,
    template: Template,
    numbers: Numbers,
    clients: Vec<Client>,
    pipeline: u64,
    unsent: u64,
    owed: u64,
}

impl Generator {
    /// Runs until the limit, then waits for the replies still owed. Fails on any error reply.
    pub fn run(&mut self, limit: Limit, line: &ProgressBar) -> Result<Outcome> {
        let time_limit;
        (self.unsent, time_limit) = match limit {
            Limit::Requests(count) => (count, Duration::MAX),
            Limit::Time(duration) => (u64::MAX, duration),
        };
        let mut batch_nanos = Histogram::new(3)?;
        let mut ready = Vec::new();
        let (mut replies, mut now, mut next_report) = (0, Duration::ZERO, PROGRESS_INTERVAL);
        let start = Instant::now();
        for index in 0..self.clients.len() {
            self.send_batch(index, now)?;
        }
        while self.owed > 0 {
            self.ring.wait(&mut ready)?;
            now = start.elapsed();
            if now >= time_limit {
                self.unsent = 0;
            }
            for index in ready.drain(..) {
                replies += self.count_replies(index)?;
                if self.clients[index].owed > 0 {
                    self.ring.receive(index);
                } else {
                    batch_nanos.record((now - self.clients[index].sent_at).as_nanos() as u64)?;
                    self.send_batch(index, now)?;
                }
            }
            if now >= next_report {
                line.set_position(replies);
                next_report = now + PROGRESS_INTERVAL;
            }
        }
        let nils = self.clients.iter_mut().map(|client| client.counter.take_nils()).sum();
        Ok(Outcome { replies, nils, elapsed: now, batch_nanos })
    }

    /// From now on, counts out-of-memory errors instead of failing on them.
    pub fn tolerate_refusals(&mut self) {
        self.clients.iter_mut().for_each(|client| client.counter.refusals = Some(0));
    }

    pub fn refusals(&self) -> u64 {
        self.clients.iter().filter_map(|client| client.counter.refusals).sum()
    }

    fn count_replies(&mut self, index: usize) -> Result<u64> {
        let client = &mut self.clients[index];
        let received = self.ring.received(index);
        let count = match &mut client.tunnel {
            Some(tunnel) => tunnel.unseal(received, |text| client.counter.feed(text))?,
            None => client.counter.feed(received)?,
        };
        ensure!(count <= client.owed, "the server sent more replies than it got commands");
        client.owed -= count;
        self.owed -= count;
        Ok(count)
    }

    fn send_batch(&mut self, index: usize, now: Duration) -> Result<()> {
        let count = self.pipeline.min(self.unsent);
        if count == 0 {
            return Ok(());
        }
        let client = &mut self.clients[index];
        let mut patch = |buffer: &mut [u8]| {
            self.template.patch(buffer, count as usize, &mut client.cursor, &mut self.numbers)
        };
        self.ring.send(index, |buffer| match &mut client.tunnel {
            Some(tunnel) => tunnel.seal(patch, buffer),
            None => Ok(patch(buffer)),
        })?;
        self.ring.receive(index);
        client.owed = count;
        client.sent_at = now;
        self.unsent -= count;
        self.owed += count;
        Ok(())
    }
}
