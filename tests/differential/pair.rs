//! Plays rounds on Redis and on the server under test, and shrinks those that differ.

use std::time::{Duration, Instant};
use std::{fmt, io};

use crate::check::{Check, Outcome};
use crate::guard::MILLIS;
use crate::notifications::Listener;
use crate::round::{Round, Step, command_line};
use crate::support::{Client, Reply, Server, encode, words};
use crate::template::Args;
use crate::transaction;

const SHRINK_TIME: Duration = Duration::from_secs(10);
const DATABASES: usize = 16;
const COUNTERS: [&str; 2] = ["keyspace_hits", "keyspace_misses"];

pub struct Difference {
    /// The name of the command or counter that differed.
    pub culprit: String,
    detail: String,
}

impl Difference {
    fn in_reply(args: &Args, expected: &Reply, actual: impl fmt::Display) -> Self {
        let (line, expected, actual) =
            (command_line(args), expected.to_string(), actual.to_string());
        let detail = format!("{line}\n  Redis:  {expected:.600}\n  actual: {actual:.600}");
        Self { culprit: args[0].to_ascii_uppercase().escape_ascii().to_string(), detail }
    }
}

impl From<io::Error> for Difference {
    fn from(error: io::Error) -> Self {
        Self { culprit: "the connection".to_owned(), detail: format!("the connection: {error}") }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "-- differs at {}", self.detail)
    }
}

pub struct Pair {
    redis: Server,
    subject: Server,
    listens: bool,
}

impl Pair {
    pub fn new(redis: Server, subject: Server) -> Self {
        Self { redis, subject, listens: false }
    }

    /// Also compares what subscribers hear.
    pub fn listening(self) -> Self {
        Self { listens: true, ..self }
    }

    pub fn play(&mut self, round: &Round) -> Result<(), Difference> {
        let (redis, subject) = (self.redis.connect(), self.subject.connect());
        let listeners = self.listens.then(|| [&self.redis, &self.subject].map(Listener::new));
        let mut game = Game { redis, subject, listeners, started: Instant::now() };
        let result = game.play(round);
        if result.is_err() && game.subject.try_call(&["PING"]).is_err() {
            self.subject.restart();
        }
        result
    }

    /// Drops ever shorter runs of steps for as long as the same difference remains.
    pub fn shrink(&mut self, mut round: Round, mut found: Difference) -> (Round, Difference) {
        let deadline = Instant::now() + SHRINK_TIME;
        let mut length = round.steps.len();
        while length > 1 {
            length = length.div_ceil(2);
            let mut end = round.steps.len();
            while end > 0 && Instant::now() < deadline {
                let start = end.saturating_sub(length);
                let mut shorter = round.clone();
                shorter.steps.drain(start..end);
                match self.play(&shorter) {
                    Err(same) if same.culprit == found.culprit => (round, found) = (shorter, same),
                    _ => {}
                }
                end = start;
            }
        }
        (round, found)
    }
}

/// One round in progress.
struct Game {
    redis: Client,
    subject: Client,
    listeners: Option<[Listener; 2]>,
    started: Instant,
}

impl Game {
    fn play(&mut self, round: &Round) -> Result<(), Difference> {
        self.compare(&[exact("FLUSHALL"), exact("CONFIG RESETSTAT")])?;
        self.compare(&round.setup)?;
        let joined = |a: &Step, b: &Step| !(a.ends_pipeline || a.is_scan() || b.is_scan());
        for pipeline in round.steps.chunk_by(joined) {
            if pipeline[0].is_scan() {
                // Each page counts as a hit, and servers cut their pages differently.
                self.compare_counters()?;
                self.compare(pipeline)?;
                self.compare(&[exact("CONFIG RESETSTAT")])?;
            } else {
                self.compare(pipeline)?;
            }
            self.compare_notifications()?;
        }
        self.compare_counters()?;
        self.listeners = None;
        self.compare_data()
    }

    /// Returns Redis's replies.
    fn compare(&mut self, steps: &[Step]) -> Result<Vec<Reply>, Difference> {
        let replies = deliver(&mut self.redis, steps)
            .map_err(|error| io::Error::other(format!("Redis itself failed: {error}")))?;
        let actual = deliver(&mut self.subject, steps)?;
        let elapsed = self.started.elapsed();
        let mut first = 0;
        for step in steps {
            let outcome =
                Outcome { expected: &replies[first..], actual: &actual[first..], elapsed };
            for (at, command) in step.commands.iter().enumerate() {
                if !command.check.passes(&command.args, at, &outcome) {
                    let (expected, actual) = (&outcome.expected[at], &outcome.actual[at]);
                    return Err(Difference::in_reply(&command.args, expected, actual));
                }
            }
            first += step.commands.len();
        }
        Ok(replies)
    }

    fn compare_notifications(&mut self) -> Result<(), Difference> {
        let Some([redis, subject]) = &mut self.listeners else { return Ok(()) };
        let (expected, actual) = (redis.drain()?, subject.drain()?);
        if expected == actual {
            return Ok(());
        }
        let same = expected.iter().zip(&actual).take_while(|(one, other)| one == other).count();
        let [expected, actual] = [expected, actual].map(|heard| heard[same..].join(", "));
        let event =
            |rest: &str| rest.split(", ").next()?.split([' ', '|']).nth(1).map(str::to_owned);
        let culprit =
            format!("the event {}", event(&expected).or(event(&actual)).unwrap_or_default());
        Err(Difference {
            detail: format!("{culprit}\n  Redis:  {expected:.600}\n  actual: {actual:.600}"),
            culprit,
        })
    }

    fn compare_counters(&mut self) -> Result<(), Difference> {
        let (expected, actual) = (counters(&mut self.redis)?, counters(&mut self.subject)?);
        if expected == actual && expected.len() == COUNTERS.len() {
            return Ok(());
        }
        let detail = format!("INFO stats\n  Redis:  {expected:?}\n  actual: {actual:?}");
        Err(Difference { culprit: "INFO".to_owned(), detail })
    }

    fn compare_data(&mut self) -> Result<(), Difference> {
        let select = |db| exact(&format!("SELECT {db}"));
        let list_keys = |db| [select(db), Step::single(words("KEYS *"), Check::Unordered(1))];
        let listings = self.compare(&(0..DATABASES).flat_map(list_keys).collect::<Vec<_>>())?;
        let mut steps = Vec::new();
        for (db, listing) in listings.chunks(2).enumerate() {
            steps.push(select(db));
            let keys = listing[1].items();
            if !keys.is_empty() {
                let ask = |key: &Reply| {
                    Step::single(vec!["TYPE".into(), key.bytes().into()], Check::Exact)
                };
                let asks: Vec<_> = [select(db)].into_iter().chain(keys.iter().map(ask)).collect();
                for (key, kind) in keys.iter().zip(&self.compare(&asks)?[1..]) {
                    steps.extend(self.inspection(key.bytes(), kind.text()));
                }
            }
            steps.push(exact("DBSIZE"));
        }
        self.compare(&steps).map(drop)
    }

    /// The steps that read all there is to know about a key in the selected database.
    fn inspection(&mut self, key: &[u8], kind: &str) -> Vec<Step> {
        let on_key = |name, rest| [words(name), vec![key.to_vec()], words(rest)].concat();
        let step = |name, rest, check| Step::single(on_key(name, rest), check);
        let mut steps = Vec::new();
        match kind {
            "string" => steps.push(step("GET", "", Check::Exact)),
            "list" => steps.push(step("LRANGE", "0 -1", Check::Exact)),
            "set" => steps.push(step("SMEMBERS", "", Check::Unordered(1))),
            "zset" => steps.push(step("ZRANGE", "0 -1 WITHSCORES", Check::Exact)),
            "stream" => {
                let full = [words("XINFO STREAM"), vec![key.to_vec()], words("FULL COUNT 0")];
                steps.push(Step::single(full.concat(), Check::Stream));
            }
            "hash" => {
                let fields = self.redis.call_args(&on_key("HKEYS", ""));
                let mut deadlines = on_key("HPEXPIRETIME", "FIELDS");
                deadlines.push(fields.items().len().to_string().into());
                deadlines.extend(fields.items().iter().map(|field| field.bytes().to_vec()));
                steps.push(step("HGETALL", "", Check::Unordered(2)));
                steps.push(Step::single(deadlines, Check::Clock(MILLIS)));
            }
            other => panic!("no inspection is written for a {other}"),
        }
        steps.push(step("PEXPIRETIME", "", Check::Clock(MILLIS)));
        steps.push(step("OBJECT ENCODING", "", Check::Exact));
        steps
    }
}

fn exact(line: &str) -> Step {
    Step::single(words(line), Check::Exact)
}

/// Gets one reply per command. This alone knows how commands travel: as one pipeline or transaction.
fn deliver(client: &mut Client, steps: &[Step]) -> io::Result<Vec<Reply>> {
    if let [scan] = steps
        && scan.is_scan()
    {
        return Ok(vec![client.try_scan(&scan.commands[0].args)?]);
    }
    if let Some(opening) = steps.last().and_then(|step| step.transaction) {
        let requests: Vec<_> = steps.iter().flat_map(Step::requests).collect();
        return transaction::deliver(client, opening, &requests);
    }
    let requests: Vec<_> =
        steps.iter().flat_map(Step::requests).map(|args| encode(&args)).collect();
    client.try_write(&[requests.concat(), encode(&["ECHO", "the end"])].concat())?;
    let replies = requests.iter().map(|_| client.try_read()).collect::<io::Result<_>>()?;
    let in_step = client.try_read()? == "\"the end\"";
    if in_step { Ok(replies) } else { Err(io::Error::other("more replies than commands")) }
}

fn counters(client: &mut Client) -> io::Result<Vec<String>> {
    let report = client.try_call(&["INFO", "stats"])?;
    let wanted = |line: &&str| COUNTERS.iter().any(|name| line.starts_with(name));
    Ok(report.text().lines().filter(wanted).map(str::to_owned).collect())
}
