//! The CLIENT subcommands that look at whole connections.

use std::sync::Arc;

use super::waiter::answer_once_in_force;
use crate::command::client::ClientCommand;
use crate::command::{Call, Outcome, table};
use crate::resp::{Args, Error, Protocol, Reply};
use crate::server::{Server, limits};
use crate::session::{Activity, Gauge, Identity, Origin, Session, SessionFlags, Topic};
use crate::sync::lock;
use crate::text::number::parse_i64;
use crate::text::words::choose;

pub fn run(server: &Server, command: ClientCommand, call: &mut Call) -> Outcome {
    match command {
        ClientCommand::Info => info(call),
        ClientCommand::Kill => kill(server, call),
        ClientCommand::List => list(server, call),
        ClientCommand::Pause => pause(server, call),
        ClientCommand::Unblock => unblock(server, call),
        ClientCommand::Unpause => unpause(server, call),
    }
}

fn info(call: &mut Call) -> Outcome {
    call.reply.verbatim(describe(call.session, call));
    Ok(())
}

fn list(server: &Server, call: &mut Call) -> Outcome {
    let options = call.args.from(2);
    let sessions = if options.is(0, "ID") && options.len() > 1 {
        let ids = options.from(1).iter().map(parse_i64).collect::<Option<Vec<_>>>();
        let ids = ids.ok_or(Error::fixed("ERR Invalid client ID"))?;
        ids.into_iter().filter_map(|id| by_id(server, id)).collect()
    } else if options.is_empty() || (options.is(0, "TYPE") && options.len() == 2) {
        Filter::parse(server, options)?.select(server, call.keys.now_ms())
    } else {
        return Err(Error::SYNTAX);
    };
    let lines = sessions.iter().map(|session| describe(session, call));
    call.reply.verbatim(lines.collect::<String>());
    Ok(())
}

fn kill(server: &Server, call: &mut Call) -> Outcome {
    let options = call.args.from(2);
    let by_address_alone = options.len() == 1;
    let filter = if by_address_alone {
        Filter { peer: options.get(0), includes_caller: true, ..Filter::default() }
    } else {
        Filter::parse(server, options)?
    };
    let mut victims = filter.select(server, call.keys.now_ms());
    victims.retain(|victim| filter.includes_caller || victim.id != call.session.id);
    for victim in &victims {
        if victim.id == call.session.id {
            victim.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
        } else {
            server.kill(victim, call.keys);
        }
    }
    match (by_address_alone, victims.len()) {
        (true, 0) => return Err(Error::fixed("ERR No such client")),
        (true, _) => call.reply.ok(),
        (false, count) => call.reply.count(count),
    }
    Ok(())
}

fn pause(server: &Server, call: &mut Call) -> Outcome {
    if call.args.len() > 4 {
        return Err(call.unknown_form());
    }
    let reads_too = choose(call.args.get(3).unwrap_or(b"ALL"), &[("WRITE", false), ("ALL", true)])
        .ok_or(Error::fixed("ERR CLIENT PAUSE mode must be WRITE or ALL"))?;
    let (span, now_ms) = (call.timeout_ms(2)?.unwrap_or_default(), call.keys.now_ms());
    server.engine.pause_clients(now_ms, now_ms + span.as_millis() as i64, reads_too);
    answer_once_in_force(server, call)
}

fn unpause(server: &Server, call: &mut Call) -> Outcome {
    server.engine.unpause_clients();
    answer_once_in_force(server, call)
}

fn unblock(server: &Server, call: &mut Call) -> Outcome {
    if call.args.len() > 4 {
        return Err(call.unknown_form());
    }
    let reason = call.args.get(3).unwrap_or(b"TIMEOUT");
    let as_error = choose(reason, &[("TIMEOUT", false), ("ERROR", true)])
        .ok_or(Error::fixed("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"))?;
    let unblocked =
        by_id(server, call.int(2)?).filter(|it| it.is_blocked()).is_some_and(|session| {
            if !as_error {
                return call.keys.time_out(&session);
            }
            let mut reply = Reply::default();
            reply.error(&Error::fixed("UNBLOCKED client unblocked via CLIENT UNBLOCK"));
            call.keys.unblock(&session, reply)
        });
    call.reply.flag(unblocked);
    Ok(())
}

fn by_id(server: &Server, id: i64) -> Option<Arc<Session>> {
    lock(&server.clients).get(id.try_into().ok()?).cloned()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Normal,
    Primary,
    Replica,
    Subscriber,
}

impl Kind {
    fn of(session: &Session) -> Self {
        match session.flags() {
            flags if flags.contains(SessionFlags::PRIMARY) => Self::Primary,
            flags if flags.contains(SessionFlags::REPLICA) => Self::Replica,
            flags if flags.contains(SessionFlags::SUBSCRIBED) => Self::Subscriber,
            _ => Self::Normal,
        }
    }
}

const KINDS: &[(&str, Kind)] = &[
    ("normal", Kind::Normal),
    ("master", Kind::Primary),
    ("replica", Kind::Replica),
    ("slave", Kind::Replica),
    ("pubsub", Kind::Subscriber),
];

#[derive(Default)]
struct Filter<'a> {
    id: Option<i64>,
    kind: Option<Kind>,
    peer: Option<&'a [u8]>,
    local: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    least_age: i64,
    includes_caller: bool,
}

impl<'a> Filter<'a> {
    fn parse(server: &Server, options: Args<'a>) -> Result<Self, Error> {
        let mut filter = Self::default();
        for (name, value) in options.pairs() {
            filter.set(server, name, value)?;
        }
        if options.len().is_multiple_of(2) { Ok(filter) } else { Err(Error::SYNTAX) }
    }

    fn set(&mut self, server: &Server, name: &[u8], value: &'a [u8]) -> Outcome {
        match name.to_ascii_uppercase().as_slice() {
            b"ID" => {
                let id = parse_i64(value).filter(|&id| id > 0);
                self.id = Some(id.ok_or(Error::fixed("ERR client-id should be greater than 0"))?);
            }
            b"TYPE" => {
                let unknown = || Error::quoting("ERR Unknown client type '", value, "'");
                self.kind = Some(choose(value, KINDS).ok_or_else(unknown)?);
            }
            b"MAXAGE" => match parse_i64(value) {
                Some(age @ 1..) => self.least_age = age,
                Some(_) => return Err(Error::fixed("ERR maxage should be greater than 0")),
                None => return Err(Error::fixed("ERR maxage is not an integer or out of range")),
            },
            b"ADDR" => self.peer = Some(value),
            b"LADDR" => self.local = Some(value),
            b"USER" if server.has_user(value) => self.user = Some(value),
            b"USER" => return Err(Error::quoting("ERR No such user '", value, "'")),
            b"SKIPME" => {
                let choices = [("YES", false), ("NO", true)];
                self.includes_caller = choose(value, &choices).ok_or(Error::SYNTAX)?;
            }
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    fn select(&self, server: &Server, now_ms: i64) -> Vec<Arc<Session>> {
        let passes = |session: &Arc<Session>| {
            let origin = &session.origin;
            self.id.is_none_or(|id| id as u64 == session.id)
                && self.kind.is_none_or(|kind| kind == Kind::of(session))
                && self.peer.is_none_or(|peer| peer == origin.peer.as_bytes())
                && self.local.is_none_or(|local| local == origin.local.as_bytes())
                && self.user.is_none_or(|user| user == session.login.user_name())
                && seconds_since(origin.connected_ms, now_ms) >= self.least_age
        };
        let mut sessions: Vec<_> = lock(&server.clients).sessions().cloned().collect();
        sessions.retain(passes);
        sessions
    }
}

fn seconds_since(then_ms: i64, now_ms: i64) -> i64 {
    (now_ms - then_ms).max(0) / 1000
}

/// A line of CLIENT LIST.
fn describe(session: &Session, Call { keys, session: caller, .. }: &Call) -> String {
    let Activity { last_command, ordered_command, .. } = &session.activity;
    let command = if session.id == caller.id { last_command } else { ordered_command };
    let watches = keys.watched_by(session.id).count();
    fields(session, command, keys.now_ms(), watches, keys.is_watch_dirty(session.id)) + "\n"
}

/// The same, for a caller that holds no shard and so cannot see watches. It has no line ending.
pub fn describe_briefly(session: &Session, now_ms: i64) -> String {
    fields(session, &session.activity.last_command, now_ms, 0, false)
}

fn fields(
    session: &Session,
    command: &Gauge,
    now_ms: i64,
    watches: usize,
    is_watch_dirty: bool,
) -> String {
    let Session { id, origin, activity, .. } = session;
    let Origin { peer, local, fd, .. } = origin;
    let Identity { name, lib_name, lib_version } = session.identity().clone();
    let user = session.login.user_name();
    let [name, user, lib_name, lib_version] =
        [&name, &user, &lib_name, &lib_version].map(|text| String::from_utf8_lossy(text));
    let [age, idle] = [origin.connected_ms, activity.last_active_ms.get() as i64]
        .map(|then_ms| seconds_since(then_ms, now_ms));
    let (flags, db) = (flag_letters(session, is_watch_dirty), session.db());
    let [sub, psub, ssub] = Topic::ALL.map(|topic| session.interests().count(topic));
    let in_multi = session.flags().contains(SessionFlags::MULTI);
    let multi = if in_multi { activity.queued_commands.get() as i64 } else { -1 };
    let [input, queued, output] =
        [&activity.input_len, &activity.queued_len, &activity.output_len].map(Gauge::get);
    let (memory, events) = (limits::memory_of(session), if output > 0 { "rw" } else { "r" });
    let command = command.get().checked_sub(1);
    let command = command.map_or("NULL", |id| table::all()[id as usize].name);
    let (redirect, core) = (session.redirect(), session.address().core);
    let resp = if session.protocol() == Protocol::Resp3 { 3 } else { 2 };
    let [bytes_in, bytes_out, commands] =
        [&activity.bytes_in, &activity.bytes_out, &activity.commands].map(Gauge::get);
    format!(
        "id={id} addr={peer} laddr={local} fd={fd} name={name} age={age} idle={idle} \
         flags={flags} db={db} sub={sub} psub={psub} ssub={ssub} multi={multi} watch={watches} \
         qbuf={input} multi-mem={queued} omem={output} tot-mem={memory} events={events} \
         cmd={command} user={user} redir={redirect} resp={resp} lib-name={lib_name} \
         lib-ver={lib_version} io-thread={core} tot-net-in={bytes_in} tot-net-out={bytes_out} \
         tot-cmds={commands}"
    )
}

fn flag_letters(session: &Session, is_watch_dirty: bool) -> String {
    let has = |flag| session.flags().contains(flag);
    let letters = [
        ('O', has(SessionFlags::MONITOR)),
        ('S', has(SessionFlags::REPLICA)),
        ('M', has(SessionFlags::PRIMARY)),
        ('P', has(SessionFlags::SUBSCRIBED)),
        ('x', has(SessionFlags::MULTI)),
        ('b', has(SessionFlags::PAUSED) || session.wait().is_some()),
        ('t', has(SessionFlags::TRACKING)),
        ('R', has(SessionFlags::BROKEN_REDIRECT)),
        ('B', has(SessionFlags::BROADCAST)),
        ('d', is_watch_dirty),
        ('c', has(SessionFlags::CLOSE_AFTER_REPLY)),
        ('A', has(SessionFlags::KILLED)),
        ('U', session.origin.unix_socket),
        ('e', has(SessionFlags::NO_EVICT)),
        ('T', has(SessionFlags::NO_TOUCH)),
    ];
    let set: String = letters.into_iter().filter_map(|(letter, on)| on.then_some(letter)).collect();
    if set.is_empty() { "N".into() } else { set }
}
