//! Client-side caching: CLIENT TRACKING and its companions, and remembering what is read.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use crate::command::{Blocking, Call, Categories, Flags, Outcome};
use crate::pubsub::Tracker;
use crate::resp::Error;
use crate::session::{Session, SessionFlags as Mode};
use crate::text::words::choose;

const OPTIONS: &[(&str, Mode)] = &[
    ("bcast", Mode::BROADCAST),
    ("optin", Mode::OPT_IN),
    ("optout", Mode::OPT_OUT),
    ("noloop", Mode::NO_LOOP),
];
const OPT_EITHER: Mode = Mode::OPT_IN.union(Mode::OPT_OUT);

impl Call<'_> {
    /// Remembers the keys of a command that only reads, or just the one at index `piece`.
    #[cold]
    pub(super) fn remember_reads(&mut self, piece: Option<usize>) {
        let command = self.command;
        // A script's own commands say what it read.
        if !command.flags.contains(Flags::READONLY)
            || command.categories.contains(Categories::SCRIPTING)
        {
            return;
        }
        if let Some(at) = piece {
            return self.keys.remember_read(self.key(at));
        }
        let args = self.args;
        for at in command.keys.iter().filter_map(|spec| spec.positions(args)).flatten() {
            self.keys.remember_read(self.key(at));
        }
    }
}

struct Request<'a> {
    mode: Mode,
    redirect: Option<Arc<Session>>,
    prefixes: Vec<&'a [u8]>,
}

impl<'a> Request<'a> {
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let mut request = Self { mode: Mode::TRACKING, redirect: None, prefixes: Vec::new() };
        let (args, mut indexes) = (call.args, 3..call.args.len());
        while let Some(at) = indexes.next() {
            if args.is(at, "PREFIX") {
                request.prefixes.push(args.at(indexes.next().ok_or(Error::SYNTAX)?));
            } else if args.is(at, "REDIRECT") {
                let at = indexes.next().ok_or(Error::SYNTAX)?;
                if request.redirect.is_some() {
                    return Err(Error::fixed(
                        "ERR A client can only redirect to a single other client",
                    ));
                }
                let unknown = Error::fixed("ERR The client ID you want redirect to does not exist");
                request.redirect =
                    Some(call.host.redirect_target(call.int(at)? as u64).ok_or(unknown)?);
            } else {
                request.mode |= choose(args.at(at), OPTIONS).ok_or(Error::SYNTAX)?;
            }
        }
        Ok(request)
    }

    fn check_mode(&self, current: Mode) -> Outcome {
        let (mode, broadcasts) = (self.mode, self.mode.contains(Mode::BROADCAST));
        Err(Error::fixed(if !broadcasts && !self.prefixes.is_empty() {
            "ERR PREFIX option requires BCAST mode to be enabled"
        } else if current.contains(Mode::TRACKING) && (current ^ mode).contains(Mode::BROADCAST) {
            "ERR You can't switch BCAST mode on/off before disabling tracking for this client, \
             and then re-enabling it with a different mode."
        } else if broadcasts && mode.intersects(OPT_EITHER) {
            "ERR OPTIN and OPTOUT are not compatible with BCAST"
        } else if mode.contains(OPT_EITHER) {
            "ERR You can't specify both OPTIN mode and OPTOUT mode"
        } else if (mode | current).contains(OPT_EITHER) {
            "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, \
             and then re-enabling it with a different mode."
        } else {
            return Ok(());
        }))
    }

    fn check_prefixes(&self, existing: &BTreeSet<Vec<u8>>) -> Outcome {
        let overlap = |one: &[u8], other: &[u8]| one.starts_with(other) || other.starts_with(one);
        let refuse = |prefix: &[u8], kind: &str, other: &[u8]| {
            let (kind, rule) =
                (kind.as_bytes(), b"'. Prefixes for a single client must not overlap.");
            let text =
                [b"ERR Prefix '", prefix, b"' overlaps with ", kind, b" prefix '", other, rule];
            Err(Error::new(text.concat()))
        };
        for &prefix in &self.prefixes {
            // Only the empty prefix overlaps the others, so a clash is with it or a neighbour.
            let below = existing.range::<[u8], _>((Bound::Unbounded, Bound::Excluded(prefix)));
            let above = existing.range::<[u8], _>((Bound::Included(prefix), Bound::Unbounded));
            let mut near =
                existing.first().into_iter().chain(below.rev().take(1)).chain(above.take(1));
            if let Some(other) = near.find(|other| overlap(prefix, other)) {
                return refuse(prefix, "an existing", other);
            }
        }
        // Once sorted, a prefix is followed by one that extends it, if any does.
        let mut sorted: Vec<_> = self.prefixes.iter().copied().zip(0..).collect();
        sorted.sort_unstable();
        let clashes = sorted.array_windows().filter(|[low, high]| high.0.starts_with(low.0));
        match clashes.map(|[low, high]| (low.1.min(high.1), low.1.max(high.1))).min() {
            Some::<(usize, usize)>((first, second)) => {
                refuse(self.prefixes[first], "another provided", self.prefixes[second])
            }
            None => Ok(()),
        }
    }
}

pub fn tracking(call: &mut Call) -> Outcome {
    let (request, session) = (Request::parse(call)?, call.session);
    if choose(call.args.at(2), &[("ON", true), ("OFF", false)]).ok_or(Error::SYNTAX)? {
        request.check_mode(session.flags())?;
        request.check_prefixes(&session.interests().prefixes)?;
        let Request { mode, redirect, mut prefixes } = request;
        if mode.contains(Mode::BROADCAST) && prefixes.is_empty() {
            prefixes.push(b"");
        }
        session.set_flags(Mode::TRACKING_STATE - mode - Mode::CACHING, false);
        session.set_flags(mode, true);
        redirect.iter().for_each(|target| target.set_flags(Mode::REDIRECTED_TO, true));
        session.edit_interests(|own| {
            own.redirect = redirect.as_ref().map_or(0, |target| target.id);
            own.prefixes.extend(prefixes.into_iter().map(<[u8]>::to_vec));
        });
        call.keys
            .edit_hub(|hub| hub.trackers.add(Tracker { session: Arc::clone(session), redirect }));
    } else {
        call.keys.edit_hub(|hub| hub.trackers.forget(session));
    }
    track_rest_of_transaction(call, session.flags());
    call.reply.ok();
    Ok(())
}

/// Whether reads are tracked is settled as a command is parsed, but a transaction can change it.
fn track_rest_of_transaction(call: &mut Call, mode: Mode) {
    call.keys.set_reader(mode.tracks_reads().then_some(call.session.id));
}

pub fn caching(call: &mut Call) -> Outcome {
    let mode = call.session.flags();
    if !mode.contains(Mode::TRACKING) {
        return Err(Error::fixed(
            "ERR CLIENT CACHING can be called only when the client is in tracking mode with \
             OPTIN or OPTOUT mode enabled",
        ));
    }
    let choices =
        [("YES", ("YES", Mode::OPT_IN, "OPTIN")), ("NO", ("NO", Mode::OPT_OUT, "OPTOUT"))];
    let (word, needed, name) = choose(call.args.at(2), &choices).ok_or(Error::SYNTAX)?;
    if !mode.contains(needed) {
        return Err(Error::new(format!(
            "ERR CLIENT CACHING {word} is only valid when tracking is enabled in {name} mode."
        )));
    }
    match call.blocking {
        Blocking::InTransaction => track_rest_of_transaction(call, mode | Mode::CACHING),
        _ => call.session.set_flags(Mode::CACHING, true),
    }
    call.reply.ok();
    Ok(())
}

pub fn get_redirect(call: &mut Call) -> Outcome {
    call.reply.int(call.session.redirect());
    Ok(())
}

pub fn info(Call { reply, session, .. }: &mut Call) -> Outcome {
    let mode = session.flags();
    let words = [
        (Mode::TRACKING, "on"),
        (Mode::BROADCAST, "bcast"),
        (Mode::OPT_IN, "optin"),
        (Mode::OPT_IN | Mode::CACHING, "caching-yes"),
        (Mode::OPT_OUT, "optout"),
        (Mode::OPT_OUT | Mode::CACHING, "caching-no"),
        (Mode::NO_LOOP, "noloop"),
        (Mode::BROKEN_REDIRECT, "broken_redirect"),
    ];
    let mut words: Vec<_> = words.iter().filter(|it| mode.contains(it.0)).map(|it| it.1).collect();
    words.extend(words.is_empty().then_some("off"));
    reply.map(3);
    reply.bulk("flags");
    reply.set(words.len());
    words.iter().for_each(|word| reply.bulk(word));
    reply.bulk("redirect");
    reply.int(session.redirect());
    reply.bulk("prefixes");
    reply.bulks(&session.interests().prefixes);
    Ok(())
}
