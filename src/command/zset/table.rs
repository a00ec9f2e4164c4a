//! The sorted-set commands' entries in the command table.

use super::add::{Options, add};
use super::algebra::Operation::{Difference, Intersection, Union};
use super::bounds::By;
use super::{algebra, members, pop, range};
use crate::command::{Family, KeySpec, Spec};
use crate::value::zset::Order::{Ascending, Descending};

const DESTINATION: KeySpec = KeySpec::at(1, "OW update");
const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];
const REMOVE: &[KeySpec] = &[KeySpec::at(1, "RW delete")];
const POP: &[KeySpec] = &[KeySpec::at(1, "RW access delete")];
const POP_ANY: &[KeySpec] = &[KeySpec::range(1, -2, 1, "RW access delete")];
const COMBINE: &[KeySpec] = &[KeySpec::counted(1, 1, "RO access")];
const STORE: &[KeySpec] = &[DESTINATION, KeySpec::counted(2, 1, "RO access")];
const RANDOM: &[&str] = &["nondeterministic_output"];

pub static FAMILY: Family = Family::new("sorted-set", "sortedset", COMMANDS);

const COMMANDS: &[Spec] = &[
    Spec::new("zadd", -4, "write denyoom fast", |call| add(call, Options::empty()))
        .keys(&[KeySpec::at(1, "RW update")])
        .docs(
            "1.2.0",
            "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
            "Adds members to a sorted set, or changes their scores.",
        ),
    Spec::new("zincrby", 4, "write denyoom fast", |call| add(call, Options::INCR))
        .keys(&[KeySpec::at(1, "RW access update")])
        .docs("1.2.0", "key increment member", "Adds to a member's score."),
    Spec::new("zrem", -3, "write fast", members::remove).keys(REMOVE).docs(
        "1.2.0",
        "key member [member ...]",
        "Takes members out of a sorted set.",
    ),
    Spec::new("zcard", 2, "readonly fast", members::len).keys(&[KeySpec::at(1, "RO")]).docs(
        "1.2.0",
        "key",
        "Counts a sorted set's members.",
    ),
    Spec::new("zscore", 3, "readonly fast", members::score).keys(READ).docs(
        "1.2.0",
        "key member",
        "Gives a member's score.",
    ),
    Spec::new("zmscore", -3, "readonly fast", members::scores).keys(READ).docs(
        "6.2.0",
        "key member [member ...]",
        "Gives the scores of several members.",
    ),
    Spec::new("zrank", -3, "readonly fast", |call| members::rank(call, Ascending)).keys(READ).docs(
        "2.0.0",
        "key member [WITHSCORE]",
        "Gives a member's position, counted from the lowest score.",
    ),
    Spec::new("zrevrank", -3, "readonly fast", |call| members::rank(call, Descending))
        .keys(READ)
        .docs(
            "2.0.0",
            "key member [WITHSCORE]",
            "Gives a member's position, counted from the highest score.",
        ),
    Spec::new("zrandmember", -2, "readonly", members::sample).keys(READ).tips(RANDOM).docs(
        "6.2.0",
        "key [count [WITHSCORES]]",
        "Picks random members of a sorted set.",
    ),
    Spec::new("zscan", -3, "readonly", members::scan).keys(READ).tips(RANDOM).docs(
        "2.8.0",
        "key cursor [MATCH pattern] [COUNT count]",
        "Walks through a sorted set a few members at a time.",
    ),
    Spec::new("zrange", -4, "readonly", |call| range::list(call, None)).keys(READ).docs(
        "1.2.0",
        "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
        "Lists the members between two positions, scores or names.",
    ),
    Spec::new("zrevrange", -4, "readonly", |call| range::list(call, Some((By::Rank, Descending))))
        .keys(READ)
        .docs(
            "1.2.0",
            "key start stop [WITHSCORES]",
            "Lists the members between two positions, highest first.",
        ),
    Spec::new("zrangebyscore", -4, "readonly", |call| {
        range::list(call, Some((By::Score, Ascending)))
    })
    .keys(READ)
    .docs(
        "1.0.5",
        "key min max [WITHSCORES] [LIMIT offset count]",
        "Lists the members between two scores.",
    ),
    Spec::new("zrevrangebyscore", -4, "readonly", |call| {
        range::list(call, Some((By::Score, Descending)))
    })
    .keys(READ)
    .docs(
        "2.2.0",
        "key max min [WITHSCORES] [LIMIT offset count]",
        "Lists the members between two scores, highest first.",
    ),
    Spec::new("zrangebylex", -4, "readonly", |call| range::list(call, Some((By::Lex, Ascending))))
        .keys(READ)
        .docs(
            "2.8.9",
            "key min max [LIMIT offset count]",
            "Lists the members between two names, where all scores are equal.",
        ),
    Spec::new("zrevrangebylex", -4, "readonly", |call| {
        range::list(call, Some((By::Lex, Descending)))
    })
    .keys(READ)
    .docs(
        "2.8.9",
        "key max min [LIMIT offset count]",
        "Lists the members between two names, last first, where all scores are equal.",
    ),
    Spec::new("zrangestore", -5, "write denyoom", range::store)
        .keys(&[DESTINATION, KeySpec::at(2, "RO access")])
        .docs(
            "6.2.0",
            "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
            "Saves the members between two positions, scores or names.",
        ),
    Spec::new("zcount", 4, "readonly fast", |call| range::count(call, By::Score)).keys(READ).docs(
        "2.0.0",
        "key min max",
        "Counts the members between two scores.",
    ),
    Spec::new("zlexcount", 4, "readonly fast", |call| range::count(call, By::Lex)).keys(READ).docs(
        "2.8.9",
        "key min max",
        "Counts the members between two names, where all scores are equal.",
    ),
    Spec::new("zremrangebyrank", 4, "write", |call| range::remove(call, By::Rank))
        .keys(REMOVE)
        .docs("2.0.0", "key start stop", "Takes out the members between two positions."),
    Spec::new("zremrangebyscore", 4, "write", |call| range::remove(call, By::Score))
        .keys(REMOVE)
        .docs("1.2.0", "key min max", "Takes out the members between two scores."),
    Spec::new("zremrangebylex", 4, "write", |call| range::remove(call, By::Lex)).keys(REMOVE).docs(
        "2.8.9",
        "key min max",
        "Takes out the members between two names, where all scores are equal.",
    ),
    Spec::new("zpopmin", -2, "write fast", |call| pop::from_key(call, Ascending)).keys(POP).docs(
        "5.0.0",
        "key [count]",
        "Pops the members with the lowest scores.",
    ),
    Spec::new("zpopmax", -2, "write fast", |call| pop::from_key(call, Descending)).keys(POP).docs(
        "5.0.0",
        "key [count]",
        "Pops the members with the highest scores.",
    ),
    Spec::new("bzpopmin", -3, "write blocking fast", |call| pop::or_wait(call, Ascending))
        .keys(POP_ANY)
        .docs(
            "5.0.0",
            "key [key ...] timeout",
            "Pops the lowest member of the first sorted set that has one, waiting if none does.",
        ),
    Spec::new("bzpopmax", -3, "write blocking fast", |call| pop::or_wait(call, Descending))
        .keys(POP_ANY)
        .docs(
            "5.0.0",
            "key [key ...] timeout",
            "Pops the highest member of the first sorted set that has one, waiting if none does.",
        ),
    Spec::new("zmpop", -4, "write", pop::from_any)
        .keys(&[KeySpec::counted(1, 1, "RW access delete")])
        .docs(
            "7.0.0",
            "numkeys key [key ...] <MIN | MAX> [COUNT count]",
            "Pops from either end of the first sorted set that has members.",
        ),
    Spec::new("bzmpop", -5, "write blocking", pop::from_any_or_wait)
        .keys(&[KeySpec::counted(2, 1, "RW access delete")])
        .docs(
            "7.0.0",
            "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]",
            "Pops from either end of the first sorted set that has members, waiting if none does.",
        ),
    Spec::new("zunion", -3, "readonly", |call| algebra::list(call, Union)).keys(COMBINE).docs(
        "6.2.0",
        "numkeys key [key ...] [WEIGHTS weight [weight ...]] \
         [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
        "Lists the members that are in any of the sorted sets.",
    ),
    Spec::new("zunionstore", -4, "write denyoom", |call| algebra::store(call, Union))
        .keys(STORE)
        .docs(
            "2.0.0",
            "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] \
             [AGGREGATE <SUM | MIN | MAX | COUNT>]",
            "Saves the members that are in any of the sorted sets.",
        ),
    Spec::new("zinter", -3, "readonly", |call| algebra::list(call, Intersection))
        .keys(COMBINE)
        .docs(
            "6.2.0",
            "numkeys key [key ...] [WEIGHTS weight [weight ...]] \
             [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
            "Lists the members that are in all of the sorted sets.",
        ),
    Spec::new("zinterstore", -4, "write denyoom", |call| algebra::store(call, Intersection))
        .keys(STORE)
        .docs(
            "2.0.0",
            "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] \
             [AGGREGATE <SUM | MIN | MAX | COUNT>]",
            "Saves the members that are in all of the sorted sets.",
        ),
    Spec::new("zdiff", -3, "readonly", |call| algebra::list(call, Difference)).keys(COMBINE).docs(
        "6.2.0",
        "numkeys key [key ...] [WITHSCORES]",
        "Lists the members that only the first sorted set has.",
    ),
    Spec::new("zdiffstore", -4, "write denyoom", |call| algebra::store(call, Difference))
        .keys(STORE)
        .docs(
            "6.2.0",
            "destination numkeys key [key ...]",
            "Saves the members that only the first sorted set has.",
        ),
    Spec::new("zintercard", -3, "readonly", algebra::count_common).keys(COMBINE).docs(
        "7.0.0",
        "numkeys key [key ...] [LIMIT limit]",
        "Counts the members that are in all of the sorted sets.",
    ),
];
