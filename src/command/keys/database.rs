//! Commands on whole databases.

use std::ops::Range;

use crate::command::{Call, Family, Outcome, Spec};
use crate::resp::Error;

const EVERYWHERE: &[&str] = &["request_policy:all_shards", "response_policy:all_succeeded"];

pub static FAMILY: Family = Family::new(
    "server",
    "keyspace",
    &[
        Spec::new("dbsize", 1, "readonly fast", dbsize)
            .all_shards()
            .tips(&["request_policy:all_shards", "response_policy:agg_sum"])
            .docs("1.0.0", "", "Counts the keys in the selected database."),
        Spec::new("swapdb", 3, "write fast", swapdb).all_shards().categories("dangerous").docs(
            "4.0.0",
            "index1 index2",
            "Exchanges the contents of two databases.",
        ),
        Spec::new("flushdb", -1, "write", |call| flush(call, call.keys.db()..call.keys.db() + 1))
            .all_shards()
            .categories("dangerous")
            .tips(EVERYWHERE)
            .docs("1.0.0", "[ASYNC | SYNC]", "Deletes every key in the selected database."),
        Spec::new("flushall", -1, "write", flushall)
            .all_shards()
            .categories("dangerous")
            .tips(EVERYWHERE)
            .docs("1.0.0", "[ASYNC | SYNC]", "Deletes every key in every database."),
    ],
);

impl Call<'_> {
    /// An argument that names one of the server's databases.
    pub fn db_index(&self, index: usize) -> Result<usize, Error> {
        let db = i32::try_from(self.int(index)?).map_err(|_| {
            Error::fixed("ERR value is out of range, value must between -2147483648 and 2147483647")
        })?;
        let known = usize::try_from(db).ok().filter(|&db| db < self.config.databases);
        known.ok_or(Error::fixed("ERR DB index is out of range"))
    }
}

fn dbsize(call: &mut Call) -> Outcome {
    call.reply.count(call.keys.key_count());
    Ok(())
}

fn swapdb(call: &mut Call) -> Outcome {
    for (index, error) in [(1, "ERR invalid first DB index"), (2, "ERR invalid second DB index")] {
        if !call.int(index).is_ok_and(|db| i32::try_from(db).is_ok()) {
            return Err(Error::fixed(error));
        }
    }
    call.keys.swap(call.db_index(1)?, call.db_index(2)?);
    call.reply.ok();
    Ok(())
}

fn flushall(call: &mut Call) -> Outcome {
    flush(call, 0..call.config.databases)?;
    call.host.flushed_all(call.keys);
    Ok(())
}

fn flush(call: &mut Call, dbs: Range<usize>) -> Outcome {
    // Either way the keys go at once, and their memory is freed in slices.
    let has_mode = call.args.is(1, "ASYNC") || call.args.is(1, "SYNC");
    if call.args.len() != 1 + usize::from(has_mode) {
        return Err(Error::SYNTAX);
    }
    dbs.for_each(|db| call.keys.flush(db));
    // Redis answers a synchronous flush once the memory is free, so after the invalidation.
    let is_lazy =
        if has_mode { call.args.is(1, "ASYNC") } else { call.config.lazyfree_lazy_user_flush };
    call.keys.invalidate_all((!is_lazy && call.blocking.is_possible()).then_some(call.session.id));
    call.reply.ok();
    Ok(())
}
