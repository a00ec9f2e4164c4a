//! Publishing and subscribing.

use super::introspect::help;
use crate::command::{Blocking, Call, Family, KeySpec, Outcome, Spec};
use crate::resp::{Error, Reply};
use crate::session::{Session, Topic};
use crate::text::glob;

const PUBLISH: &str = "pubsub loading stale fast";
const SUBSCRIBE: &str = "denyoom pubsub noscript loading stale";
const UNSUBSCRIBE: &str = "pubsub noscript loading stale";
const SHARD_CHANNELS: &[KeySpec] = &[KeySpec::range(1, -1, 1, "not_key")];

pub static FAMILY: Family = Family::new(
    "pubsub",
    "",
    &[
        Spec::new("publish", 3, PUBLISH, |call| publish(call, Topic::Channel)).any_shard().docs(
            "2.0.0",
            "channel message",
            "Sends a message to a channel's subscribers.",
        ),
        Spec::new("spublish", 3, PUBLISH, |call| publish(call, Topic::ShardChannel))
            .any_shard()
            .keys(&[KeySpec::at(1, "not_key")])
            .docs(
                "7.0.0",
                "shardchannel message",
                "Sends a message to a shard channel's subscribers.",
            ),
        change("subscribe", -2, SUBSCRIBE, |call| subscribe(call, Topic::Channel)).docs(
            "2.0.0",
            "channel [channel ...]",
            "Starts receiving the messages sent to channels.",
        ),
        change("psubscribe", -2, SUBSCRIBE, |call| subscribe(call, Topic::Pattern)).docs(
            "2.0.0",
            "pattern [pattern ...]",
            "Starts receiving the messages sent to channels that match patterns.",
        ),
        change("ssubscribe", -2, SUBSCRIBE, subscribe_to_shard_channels).keys(SHARD_CHANNELS).docs(
            "7.0.0",
            "shardchannel [shardchannel ...]",
            "Starts receiving the messages sent to shard channels.",
        ),
        change("unsubscribe", -1, UNSUBSCRIBE, |call| unsubscribe(call, Topic::Channel)).docs(
            "2.0.0",
            "[channel [channel ...]]",
            "Leaves some channels, or all.",
        ),
        change("punsubscribe", -1, UNSUBSCRIBE, |call| unsubscribe(call, Topic::Pattern)).docs(
            "2.0.0",
            "[pattern [pattern ...]]",
            "Leaves some patterns, or all.",
        ),
        change("sunsubscribe", -1, UNSUBSCRIBE, |call| unsubscribe(call, Topic::ShardChannel))
            .keys(SHARD_CHANNELS)
            .docs(
                "7.0.0",
                "[shardchannel [shardchannel ...]]",
                "Leaves some shard channels, or all.",
            ),
        Spec::container("pubsub", PUBSUB).docs("2.8.0", "", "Inspects subscriptions."),
    ],
);

const PUBSUB: &[Spec] = &[
    report("pubsub|channels", -2, |call| list(call, Topic::Channel)).docs(
        "2.8.0",
        "[pattern]",
        "Lists the channels that have subscribers.",
    ),
    report("pubsub|shardchannels", -2, |call| list(call, Topic::ShardChannel)).docs(
        "7.0.0",
        "[pattern]",
        "Lists the shard channels that have subscribers.",
    ),
    report("pubsub|numsub", -2, |call| count(call, Topic::Channel)).docs(
        "2.8.0",
        "[channel [channel ...]]",
        "Counts each channel's subscribers.",
    ),
    report("pubsub|shardnumsub", -2, |call| count(call, Topic::ShardChannel)).docs(
        "7.0.0",
        "[shardchannel [shardchannel ...]]",
        "Counts each shard channel's subscribers.",
    ),
    report("pubsub|numpat", 2, count_patterns).docs(
        "2.8.0",
        "",
        "Counts the patterns that have subscribers.",
    ),
    help("pubsub|help", "6.2.0"),
];

const fn change(
    name: &'static str,
    arity: i32,
    flags: &str,
    run: fn(&mut Call) -> Outcome,
) -> Spec {
    Spec::new(name, arity, flags, run).all_shards().holding()
}

const fn report(name: &'static str, arity: i32, run: fn(&mut Call) -> Outcome) -> Spec {
    Spec::new(name, arity, "pubsub loading stale", run).any_shard()
}

fn publish(call: &mut Call, topic: Topic) -> Outcome {
    call.reply.count(call.keys.publish(topic, call.args.from(1)));
    call.keys.forward(call.args);
    Ok(())
}

fn confirm(reply: &mut Reply, verb: &str, name: Option<&[u8]>, session: &Session, topic: Topic) {
    let own = session.interests();
    reply.push(3);
    reply.bulk(verb);
    reply.bulk_or_null(name);
    reply.count(match topic {
        Topic::ShardChannel => own.count(topic),
        _ => own.count(Topic::Channel) + own.count(Topic::Pattern),
    });
}

fn subscribe(call: &mut Call, topic: Topic) -> Outcome {
    call.recheck_access()?;
    let Call { keys, args, reply, session, command, .. } = call;
    keys.edit_hub(|hub| {
        for name in args.from(1).iter() {
            hub.channels.subscribe(session, topic, name);
            confirm(reply, command.name, Some(name), session, topic);
        }
    });
    Ok(())
}

fn subscribe_to_shard_channels(call: &mut Call) -> Outcome {
    if matches!(call.blocking, Blocking::InTransaction) {
        return Err(Error::fixed("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    subscribe(call, Topic::ShardChannel)
}

fn unsubscribe(call: &mut Call, topic: Topic) -> Outcome {
    let Call { keys, args, reply, session, command, .. } = call;
    let names: Vec<_> = match args.len() {
        1 => session.interests().names[topic as usize].iter().cloned().collect(),
        _ => args.from(1).iter().map(<[u8]>::to_vec).collect(),
    };
    if names.is_empty() {
        confirm(reply, command.name, None, session, topic);
    }
    keys.edit_hub(|hub| {
        for name in &names {
            hub.channels.unsubscribe(session, topic, name);
            confirm(reply, command.name, Some(name), session, topic);
        }
    });
    Ok(())
}

fn list(call: &mut Call, topic: Topic) -> Outcome {
    if call.args.len() > 3 {
        return Err(call.unknown_form());
    }
    let names = call.keys.hub().into_iter().flat_map(|hub| hub.channels.names(topic));
    let matches = |name: &&[u8]| call.args.get(2).is_none_or(|it| glob::matches(it, name));
    call.reply.bulks(names.filter(matches).collect::<Vec<_>>());
    Ok(())
}

fn count(call: &mut Call, topic: Topic) -> Outcome {
    let (names, hub) = (call.args.from(2), call.keys.hub());
    call.reply.array(names.len() * 2);
    for name in names.iter() {
        call.reply.bulk(name);
        call.reply.count(hub.map_or(0, |hub| hub.channels.subscribers(topic, name)));
    }
    Ok(())
}

fn count_patterns(call: &mut Call) -> Outcome {
    call.reply.count(call.keys.hub().map_or(0, |hub| hub.channels.names(Topic::Pattern).len()));
    Ok(())
}
