//! What commands did, as commands that do the same again whenever and wherever they are replayed.
//! A command that changes data is its own effect, unless it logs others in its place.

use std::sync::Once;

use super::{Edit, Keyspace, Round, Slot, Stored};
use crate::config::Config;
use crate::resp::{Args, Reply};

bitflags::bitflags! {
    /// Where effects go. The bits are those of `redis.set_repl`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Sinks: u8 {
        const AOF = 1;
        const REPLICAS = 2;
    }
}

/// Why a key goes. That chooses between DEL and UNLINK, which differ on a Redis replica.
#[derive(Clone, Copy)]
pub enum Removal {
    Asked,
    /// A side effect of another command.
    Implied,
    Expiry,
    Eviction,
}

/// Whether each kind of `Removal` is logged as UNLINK.
#[derive(Default)]
pub(super) struct Unlinks([bool; 4]);

impl Unlinks {
    #[inline]
    pub(super) fn new(config: &Config) -> Self {
        Self([
            false,
            config.lazyfree_lazy_server_del,
            config.lazyfree_lazy_expire,
            config.lazyfree_lazy_eviction,
        ])
    }

    pub(super) fn command(&self, removal: Removal) -> &'static str {
        if self.0[removal as usize] { "UNLINK" } else { "DEL" }
    }
}

/// Runs a command on every server but Valkey, which would drop a whole transaction over it.
const UNLESS_VALKEY: &str =
    "if not redis.VALKEY_VERSION then redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2)) end";
/// Lua unpacks fewer than 8000 values.
const MOST_UNPACKED: usize = 7000;

/// Whether replicas are sent the commands that Valkey lacks by way of `UNLESS_VALKEY`. Scripts
/// slow a replica down, so that begins only with the first Valkey.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ValkeyGuard {
    #[default]
    Off,
    /// It is off, and such a command has been sent.
    Missed,
    On,
}

#[derive(Default)]
pub struct Effects {
    /// The commands, encoded as requests.
    pub bytes: Reply,
    pub list: Vec<Effect>,
    /// The sinks that get some of them, and those that do not get all.
    pub reached: Sinks,
    pub missed: Sinks,
    /// Where the next one goes.
    sinks: Sinks,
}

#[derive(Clone, Copy)]
pub struct Effect {
    pub cause: Cause,
    pub sinks: Sinks,
    pub db: usize,
    /// Where it ends in `Effects::bytes`.
    pub end: usize,
}

/// What an effect came from, within its batch.
#[derive(Clone, Copy, Default)]
pub struct Cause {
    pub position: u32,
    /// Neighbouring effects of one unit must be replayed all or not at all.
    pub unit: u64,
}

impl Effects {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.list.clear();
        (self.reached, self.missed) = Default::default();
    }
}

impl Round {
    /// Adds an effect, if there is a log to add it to.
    #[inline]
    pub(super) fn record(&mut self, encode: impl FnOnce(&mut Reply)) {
        if self.logging {
            let Effects { bytes, list, reached, missed, sinks } = &mut self.effects;
            encode(bytes);
            list.push(Effect { cause: self.cause, sinks: *sinks, db: self.db, end: bytes.mark() });
            (*reached, *missed) = (*reached | *sinks, *missed | !*sinks);
        }
    }

    /// Adds an effect for one sink alone, in place of the running command, if effects go there.
    #[inline]
    fn record_for(&mut self, sink: Sinks, encode: impl FnOnce(&mut Reply)) {
        let sinks = self.effects.sinks;
        if sinks.contains(sink) {
            (self.effects.sinks, self.logged) = (sink, true);
            self.record(encode);
            self.effects.sinks = sinks;
        }
    }
}

impl Reply {
    /// A command as it was sent.
    #[inline]
    pub fn request(&mut self, args: Args) {
        self.array(args.len());
        self.arguments(args);
    }

    /// Arguments as bulk strings; large ones are not copied.
    #[inline]
    pub fn arguments(&mut self, args: Args) {
        for index in 0..args.len() {
            match args.shared(index) {
                Some(shared) => self.bulk_shared(shared),
                None => self.bulk(args.at(index)),
            }
        }
    }
}

impl Slot<'_> {
    /// Logs `name key ...` in place of the running command. `rest` writes `more` bulk strings.
    #[inline]
    pub fn log(&mut self, name: &str, more: usize, rest: impl FnOnce(&mut Reply)) {
        let key = self.key.bytes;
        self.round.logged = true;
        self.round.record(|request| {
            request.array(2 + more);
            request.bulk(name);
            request.bulk(key);
            rest(request);
        });
    }

    /// Logs the string that the key now holds, with its deadline.
    #[inline]
    pub fn log_string(&mut self, value: impl FnOnce(&mut Reply)) {
        let deadline = self.deadline();
        self.log("SET", if deadline.is_some() { 3 } else { 1 }, |request| {
            value(request);
            if let Some(deadline) = deadline {
                request.bulk("PXAT");
                request.bulk_int(deadline);
            }
        });
    }
}

impl<T: Stored> Edit<'_, T> {
    /// See `Slot::log`.
    #[inline]
    pub fn log(&mut self, name: &str, more: usize, rest: impl FnOnce(&mut Reply)) {
        self.slot.log(name, more, rest);
    }

    /// Logs the key's removal in place of the running command.
    pub fn log_removal(&mut self, removal: Removal) {
        self.log(self.slot.round.unlinks.command(removal), 0, |_| ());
    }

    /// Like `log`, for a command that Valkey lacks. Returns whether a Valkey is passing over it.
    pub fn log_beyond_valkey(
        &mut self,
        name: &str,
        more: usize,
        rest: impl Fn(&mut Reply),
    ) -> bool {
        let (sinks, guard) = (self.slot.round.effects.sinks, &mut self.slot.db.valkey_guard);
        let is_sent = self.slot.round.logging && sinks.contains(Sinks::REPLICAS);
        if is_sent && *guard == ValkeyGuard::Off {
            *guard = ValkeyGuard::Missed;
        }
        if !is_sent || *guard != ValkeyGuard::On || more > MOST_UNPACKED {
            self.log(name, more, rest);
            return false;
        }
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            log::warn!(
                "Valkey replicas get stream entries, but not the state that Valkey cannot hold: \
                 idempotent producers, XNACK, and what DELREF and ACKED add to a trim"
            )
        });
        let Slot { key, round, .. } = &mut self.slot;
        round.record_for(Sinks::AOF, |request| {
            request.array(2 + more);
            [name.as_bytes(), key.bytes].into_iter().for_each(|it| request.bulk(it));
            rest(request);
        });
        round.record_for(Sinks::REPLICAS, |request| {
            request.array(5 + more);
            ["EVAL", UNLESS_VALKEY, "1"].into_iter().for_each(|it| request.bulk(it));
            [key.bytes, name.as_bytes()].into_iter().for_each(|it| request.bulk(it));
            rest(request);
        });
        true
    }

    /// Like `log`, for a subcommand.
    #[inline]
    pub fn log_under(
        &mut self,
        parent: &str,
        name: &str,
        more: usize,
        rest: impl FnOnce(&mut Reply),
    ) {
        let key = self.slot.key.bytes;
        self.slot.round.logged = true;
        self.slot.round.record(|request| {
            request.array(3 + more);
            [parent.as_bytes(), name.as_bytes(), key].into_iter().for_each(|it| request.bulk(it));
            rest(request);
        });
    }
}

impl Keyspace {
    /// Whether effects are wanted. Worth asking only before work that is done just for them.
    #[inline]
    pub fn is_logging(&self) -> bool {
        self.round.logging
    }

    pub fn sinks(&self) -> Sinks {
        self.round.effects.sinks
    }

    /// Chooses where the effects that follow go. A script that does must put the setting back.
    pub fn set_sinks(&mut self, sinks: Sinks) {
        (self.round.effects.sinks, self.round.logging) = (sinks, !sinks.is_empty());
    }

    /// Has replicas run a command that leaves nothing for the AOF to keep.
    #[inline]
    pub fn forward(&mut self, args: Args) {
        self.round.record_for(Sinks::REPLICAS, |it| it.request(args));
    }

    /// Makes the stream fit for Valkey from here on, and returns whether it was until now. Every
    /// shard is held.
    pub fn guard_for_valkey(&mut self) -> bool {
        let dbs = self.shards_mut().flat_map(|shard| &mut shard.dbs);
        let old = dbs.map(|db| std::mem::replace(&mut db.valkey_guard, ValkeyGuard::On));
        old.filter(|&guard| guard == ValkeyGuard::Missed).count() == 0
    }

    /// Logs this command, in the selected database, in place of the one that is running.
    pub fn log(&mut self, command: &[&[u8]]) {
        self.log_with(|request| request.bulks(command));
    }

    /// Like `log`; `encode` writes one array of bulk strings.
    #[inline]
    pub fn log_with(&mut self, encode: impl FnOnce(&mut Reply)) {
        self.round.logged = true;
        self.round.record(encode);
    }

    /// Marks the running command as one to log, though it may have changed no key.
    pub fn note_change(&mut self) {
        self.round.changed = true;
    }

    /// Ends a command, which `encode` repeats if it changed data and logged nothing else.
    #[inline]
    pub fn end_command(&mut self, encode: impl FnOnce(&mut Reply)) {
        self.announce();
        let round = &mut self.round;
        if round.changed && !round.logged {
            round.record(encode);
        }
        round.wrote |= round.changed | round.logged;
        (round.changed, round.logged) = (false, false);
    }

    /// Ends one key's piece of a command. If it changed data, its effect has no bytes: that stands
    /// for the whole command, which the log takes from the batch.
    #[inline]
    pub fn end_piece(&mut self) {
        self.end_command(|_| ());
    }

    /// Whether the running command has changed data.
    #[inline]
    pub fn has_changed(&self) -> bool {
        self.round.changed
    }

    /// Whether the running batch has had any effect.
    pub fn has_effects(&self) -> bool {
        !self.round.effects.list.is_empty()
    }

    /// Whether any command has changed data since the last call.
    #[inline]
    pub fn take_wrote(&mut self) -> bool {
        std::mem::take(&mut self.round.wrote)
    }

    #[inline]
    pub fn set_cause(&mut self, cause: Cause) {
        self.round.cause = cause;
    }

    /// Makes the following effects a unit of their own.
    pub fn begin_unit(&mut self) {
        self.round.cause.unit += 1 << 32;
    }

    /// Exchanges the buffer that effects are added to.
    pub fn swap_effects(&mut self, effects: &mut Effects) {
        std::mem::swap(&mut self.round.effects, effects);
    }
}
