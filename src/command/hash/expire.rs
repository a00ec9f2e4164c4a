//! Commands on the deadlines of a hash's fields.

use smallvec::SmallVec;

use super::options::{self, AccessOptions, Change, ExpireOptions};
use super::{limits, write};
use crate::command::deadline::{Condition, TimeForm};
use crate::command::{Call, Outcome};
use crate::keyspace::{Edit, Event, Fields};
use crate::value::Collection;
use crate::value::hash::{Field, Hash, OldDeadline};

// The replies for one field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const CONDITION_UNMET: i64 = 0;
const CHANGED: i64 = 1;
const DELETED: i64 = 2;

/// Gives fields one deadline or none, or deletes them if it has come.
struct Retiming<'a> {
    hash: Option<Edit<'a, Hash>>,
    deadline: Option<i64>,
    deletes: bool,
    /// The condition that the fields have met, which the log repeats.
    condition: Option<Condition>,
    /// The fields dealt with so far.
    names: SmallVec<[&'a [u8]; 8]>,
}

impl<'a> Retiming<'a> {
    fn new(mut hash: Option<Edit<'a, Hash>>, deadline: Option<i64>, now: i64) -> Self {
        if let (Some(hash), Some(_)) = (&mut hash, deadline) {
            hash.allow_deadlines();
        }
        let deletes = deadline.is_some_and(|deadline| deadline <= now);
        Self { hash, deadline, deletes, condition: None, names: SmallVec::new() }
    }

    fn field(&self, name: &[u8]) -> Option<Field<'_>> {
        self.hash.as_ref()?.get(name)
    }

    fn apply(&mut self, name: &'a [u8]) -> i64 {
        let Some(hash) = &mut self.hash else { return NO_FIELD };
        self.names.push(name);
        if self.deletes {
            hash.remove(name);
            return DELETED;
        }
        hash.set_deadline(name, self.deadline);
        CHANGED
    }

    /// Makes the changes known. If the command has `stored` these fields, it has counted them, and
    /// logged any deadline with them.
    fn finish(self, stored: bool) {
        let count = self.names.len();
        let Some(mut hash) = self.hash.filter(|_| count > 0) else { return };
        let condition = self.condition.filter(|_| !self.deletes).map(|condition| match condition {
            Condition::Nx => "NX",
            Condition::Xx => "XX",
            Condition::Gt => "GT",
            Condition::Lt => "LT",
        });
        let (event, effect, options) = match self.deadline {
            _ if self.deletes => ("hdel", "HDEL", 0),
            Some(_) => ("hexpire", "HPEXPIREAT", 3),
            None => ("hpersist", "HPERSIST", 2),
        };
        hash.stats().expired_fields += if self.deletes { count as u64 } else { 0 };
        hash.concerning(self.names.iter().copied());
        hash.changed(Event::Hash(event), if stored { 0 } else { count });
        if stored && !self.deletes {
            return;
        }
        hash.log(effect, options + condition.iter().len() + count, |request| {
            if !self.deletes {
                self.deadline.into_iter().for_each(|deadline| request.bulk_int(deadline));
                condition.into_iter().for_each(|condition| request.bulk(condition));
                request.bulk("FIELDS");
                request.bulk_int(count);
            }
            self.names.iter().for_each(|name| request.bulk(name));
        });
    }
}

pub fn expire(call: &mut Call, form: TimeForm) -> Outcome {
    let (origin, now) = (call.keys.now_ms(), call.keys.expiry_ms());
    let hash = call.keys.write(call.key(1)).edit()?;
    let ExpireOptions { deadline, condition, names } =
        ExpireOptions::parse(call.command, call.args, form, origin)?;
    let mut retiming = Retiming { condition, ..Retiming::new(hash, Some(deadline), now) };
    call.reply.array(names.len());
    for name in names.iter() {
        call.reply.int(match retiming.field(name).map(|field| field.deadline) {
            None => NO_FIELD,
            Some(old) if condition.is_some_and(|it| !it.allows(old, deadline)) => CONDITION_UNMET,
            Some(_) => retiming.apply(name),
        });
    }
    retiming.finish(false);
    Ok(())
}

pub fn persist(call: &mut Call) -> Outcome {
    let now = call.keys.expiry_ms();
    let hash = call.keys.write(call.key(1)).edit()?;
    let names = options::only_fields(call.args)?;
    let mut retiming = Retiming::new(hash, None, now);
    call.reply.array(names.len());
    for name in names.iter() {
        call.reply.int(match retiming.field(name).filter(|field| !field.is_due(now)) {
            None => NO_FIELD,
            Some(Field { deadline: None, .. }) => NO_DEADLINE,
            Some(_) => retiming.apply(name),
        });
    }
    retiming.finish(false);
    Ok(())
}

pub fn report(call: &mut Call, form: TimeForm) -> Outcome {
    let now = call.keys.now_ms();
    let hash = call.keys.read::<Hash>(call.key(1))?;
    let names = options::only_fields(call.args)?;
    let (origin, unit) = (form.origin_ms(now), form.unit_ms());
    call.reply.array(names.len());
    for name in names.iter() {
        call.reply.int(match hash.and_then(|hash| hash.get(name)).map(|field| field.deadline) {
            Some(Some(deadline)) if deadline > now => (deadline - origin + unit - 1) / unit,
            Some(None) => NO_DEADLINE,
            _ => NO_FIELD,
        });
    }
    Ok(())
}

pub fn get(call: &mut Call) -> Outcome {
    let (origin, now) = (call.keys.now_ms(), call.keys.expiry_ms());
    let mut hash = call.keys.write(call.key(1)).edit::<Hash>()?;
    let AccessOptions { change, fields, .. } =
        AccessOptions::parse(call.command, call.args, origin)?;
    if let Some(hash) = &mut hash {
        hash.expire_fields(now, Fields::Named(fields));
        if change == Some(Change::Persist) {
            hash.allow_deadlines();
        }
    }
    let deadline = if let Some(Change::To(deadline)) = change { Some(deadline) } else { None };
    let mut retiming = Retiming::new(hash, deadline, now);
    call.reply.array(fields.len());
    for name in fields.iter() {
        let field = retiming.field(name);
        call.reply.bulk_or_null(field.map(|field| field.value));
        if change.is_some() && field.is_some_and(|it| it.deadline.or(deadline).is_some()) {
            retiming.apply(name);
        }
    }
    retiming.finish(false);
    Ok(())
}

pub fn set(call: &mut Call) -> Outcome {
    let (origin, now) = (call.keys.now_ms(), call.keys.expiry_ms());
    let AccessOptions { change, must_exist, fields } =
        AccessOptions::parse(call.command, call.args, origin)?;
    let mut hash = call.keys.write(call.key(1)).edit_or_create::<Hash>()?;
    let allowed = must_exist.is_none_or(|must_exist| {
        (0..fields.len()).step_by(2).all(|at| {
            hash.expire_fields(now, Fields::Named(fields.slice(at..at + 1)));
            hash.get(fields.at(at)).is_some() == must_exist
        })
    });
    if allowed {
        let old = if change.is_some() { OldDeadline::Keep } else { OldDeadline::Clear };
        let mut limits = limits(call.config);
        let is_past = matches!(change, Some(Change::To(deadline)) if deadline <= now);
        let fullest = |hash: &Hash| hash.len() + usize::from(hash.get(fields.at(0)).is_none());
        if is_past && fullest(&hash).max(fields.len() / 2) <= limits.entries {
            // Redis drops each such field before it adds the next, so they never fill the hash.
            limits.entries += fields.len() / 2;
        }
        write::set_pairs(&mut hash, fields, old, limits);
        if !is_past {
            write::log_timed(&mut hash, must_exist, change, fields.len() / 2, |request| {
                request.arguments(fields)
            });
        }
        if let Some(Change::To(deadline)) = change {
            let mut retiming = Retiming::new(Some(hash), Some(deadline), now);
            fields.pairs().for_each(|(name, _)| _ = retiming.apply(name));
            retiming.finish(true);
        }
    }
    call.reply.flag(allowed);
    Ok(())
}
