//! Lua: what a recorded conversation cannot show.

use std::thread;

use fastrand::Rng;

use crate::support::{Client, Launch, Reply, Server, at_each_shard_count, wait_until};

fn eval(client: &mut Client, script: &str) -> Reply {
    client.call_args(&["EVAL", script, "0"])
}

#[track_caller]
fn assert_fails(reply: Reply, words: &str) {
    assert!(reply.is_error() && reply.to_string().contains(words), "{reply} lacks {words:?}");
}

#[test]
fn transfers_between_undeclared_keys_conserve_their_total() {
    const TRANSFER: &str =
        "redis.call('DECRBY', ARGV[1], 3) return redis.call('INCRBY', ARGV[2], 3)";
    const TOTAL: &str =
        "local sum = 0 for i = 0, 7 do sum = sum + (redis.call('GET', i) or 0) end return sum";
    at_each_shard_count(|server| {
        thread::scope(|scope| {
            for seed in 0..4 {
                let (mut client, mut rng) = (server.connect(), Rng::with_seed(seed));
                scope.spawn(move || {
                    for _ in 0..20 {
                        let transfer =
                            |_| format!("EVAL \"{TRANSFER}\" 0 {} {}", rng.u8(..8), rng.u8(..8));
                        client.run((0..20).map(transfer));
                        assert_eq!(eval(&mut client, TOTAL), ":0");
                        let balances = client.call("MGET 0 1 2 3 4 5 6 7");
                        let held = balances.items().iter().filter(|balance| !balance.is_null());
                        assert_eq!(
                            held.map(|held| held.text().parse::<i64>().unwrap()).sum::<i64>(),
                            0
                        );
                    }
                });
            }
        });
    });
}

#[test]
fn a_scripts_database_does_not_reach_the_commands_pipelined_after_it() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let elsewhere = "EVAL \"redis.call('SELECT', 2) return redis.call('INCR', 'n')\" 0";
        client.run([elsewhere, "INCRBY n 10"].repeat(500));
        assert_eq!(client.pipeline(["GET n", "SELECT 2", "GET n"]), ["\"5000\"", "+OK", "\"500\""]);
    });
}

#[test]
fn large_values_pass_through_lua_whole() {
    let (server, value) = (Server::start(1), "v".repeat(100_000));
    let script = "redis.call('MSET', 'a', ARGV[1], 'b', '', 'c', ARGV[1]) \
                  return redis.call('MGET', 'a', 'b', 'c', 'c', 'd')";
    let reply = server.connect().call_args(&["EVAL", script, "0", &value]);
    let [large, empty] = [value, String::new()].map(|text| Reply::Bulk(text.into()));
    assert!(reply.items() == [large.clone(), empty, large.clone(), large, Reply::Nil]);
}

#[test]
fn the_cache_drops_the_least_used_of_evals_scripts_and_keeps_loaded_ones() {
    let server = Server::start(1);
    let mut client = server.connect();
    let digest = |client: &mut Client, number| {
        let script = "#!lua\nreturn redis.sha1hex('return ' .. ARGV[1])";
        client.call_args(&["EVAL", script, "0", number]).text().to_owned()
    };
    let digests = ["0", "1", "2", "3"].map(|number| digest(&mut client, number));
    client.run(["SCRIPT FLUSH", "SCRIPT LOAD \"return 0\""]);
    client.run((1..=500).chain([1, 501]).map(|number| format!("EVAL \"return {number}\" 0")));
    assert_eq!(client.call(&format!("SCRIPT EXISTS {}", digests.join(" "))), "[:1 :1 :0 :1]");
    assert_eq!(client.info_number("number_of_cached_scripts"), 501);
    assert_eq!(client.info_number("evicted_scripts"), 1);
}

#[test]
fn deep_recursion_is_an_error_and_not_a_crash() {
    let server = Server::start(1);
    let mut client = server.connect();
    for (script, error) in [
        ("local function f() return string.gsub('a', 'a', f) end f()", "stack overflow"),
        ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
        ("return loadstring(('('):rep(1e5)) or error('too deep')", "too deep"),
        ("return ('a'):rep(3e5):find(('a?'):rep(3e5))", "pattern too complex"),
        ("return unpack({}, 0, 2^31 - 1)", "too many results"),
        ("return cmsgpack.unpack(('\\145'):rep(1e5))", "stack overflow"),
        ("local j = cjson.new() j.decode_max_depth(1e9) j.decode(('['):rep(1e5))", "(1001)"),
        (
            "local t = {} t[1] = t local function f(n) if n == 0 then cjson.encode(t) end \
             string.gsub('a', 'a', function() f(n - 1) end) end f(190)",
            "excessive nesting",
        ),
    ] {
        assert_fails(eval(&mut client, script), error);
    }
    // The client recurses too, as it reads the reply.
    let cycle = move || eval(&mut client, "local t = {} t[1], t[2] = t, t return t").to_string();
    let reader = thread::Builder::new().stack_size(32 << 20).spawn(cycle).unwrap();
    assert!(reader.join().unwrap().contains("reached lua stack limit"));
}

#[test]
fn functions_survive_a_dump_and_count_as_changes() {
    let (first, second) = (Server::start(1), Server::start(4));
    let (mut source, mut target) = (first.connect(), second.connect());
    let library = |name, function| {
        format!(
            "#!lua name={name}\nredis.register_function('{function}', function() return '{name}' end)"
        )
    };
    source.call_args(&["FUNCTION", "LOAD", &library("one", "f")]);
    source.call_args(&["FUNCTION", "LOAD", &library("two", "g")]);
    assert_eq!(source.info_number("rdb_changes_since_last_save"), 2);
    let dump = source.call("FUNCTION DUMP");
    target.call_args(&["FUNCTION", "LOAD", &library("old", "g")]);
    let mut restore =
        |policy: &[u8]| target.call_args(&[b"FUNCTION", &b"RESTORE"[..], dump.bytes(), policy]);
    assert_fails(restore(b"REPLACE"), "Function g already exists");
    assert_eq!(restore(b"FLUSH"), "+OK");
    assert_fails(restore(b"APPEND"), "Library one already exists");
    assert_eq!(restore(b"REPLACE"), "+OK");
    assert_eq!(target.pipeline(["FCALL f 0", "FCALL g 0"]), ["\"one\"", "\"two\""]);
    assert_eq!(target.info_number("number_of_libraries"), 2);
}

#[test]
fn the_dump_that_a_functions_flushall_saves_holds_the_libraries() {
    let mut server =
        Launch::skerry(2).persistent().flags(&["--appendonly", "no", "--save", "3600 1"]).start();
    let library = |name| {
        let body = "function() return redis.call('FLUSHALL') end";
        format!("#!lua name={name}\nredis.register_function('{name}', {body})")
    };
    let mut client = server.connect();
    for name in ["wipe", "gone"] {
        client.call_args(&["FUNCTION", "LOAD", &library(name)]);
    }
    client.run(["FUNCTION DELETE gone", "FCALL wipe 0"]);
    server.kill();
    server.restart();
    let replies = server.connect().pipeline(["FCALL wipe 0", "FCALL gone 0"]);
    assert_eq!(replies, ["+OK", "-\"ERR Function not found\""]);
}

#[test]
fn no_runaway_survives_a_kill() {
    let server = Launch::skerry(2).flags(&["--busy-reply-threshold", "1"]).start();
    let (mut runner, mut killer) = (server.connect(), server.connect());
    for runaway in [
        "while true do pcall(function() while true do redis.call('PING') end end) end",
        "local function spin() while true do end end while true do xpcall(spin, spin) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "local function fan(n) for i = 1, n do pcall(coroutine.wrap(fan), n - 1) end end fan(50)",
    ] {
        runner.send(&format!("EVAL \"{runaway}\" 0"));
        wait_until("the script is busy", || killer.call("PING").is_error());
        assert_eq!(killer.call("SCRIPT KILL"), "+OK");
        assert_fails(runner.read(), "Script killed by user");
    }
}

/// Defines `value`, which makes one at random, `same`, and `mangle`, which damages a string.
const FUZZING: &str = r"
    math.randomseed(7)
    local random = math.random
    local function text()
        local bytes = {}
        for i = 1, random(0, 40) do bytes[i] = random(0, 255) end
        return string.char(unpack(bytes))
    end
    local function value(depth)
        local kind = random(depth > 0 and 6 or 4)
        if kind == 1 then return random(2) == 1 end
        if kind == 2 then return text() end
        if kind == 3 then return random(-3, 3) * 2 ^ random(0, 40) + random(-1, 1) end
        if kind == 4 then return random(-1e6, 1e6) / 64 end
        local table = {}
        for i = 1, random(0, depth == 1 and 20 or 3) do
            table[kind == 5 and i or text()] = value(depth - 1)
        end
        return table
    end
    local function same(a, b)
        if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
        for key, item in pairs(a) do if not same(item, b[key]) then return false end end
        for key in pairs(b) do if a[key] == nil then return false end end
        return true
    end
    local function mangle(bytes)
        local at = random(0, #bytes)
        return bytes:sub(1, at) .. text():sub(1, random(0, 2)) .. bytes:sub(at + random(0, 3))
    end
";

#[test]
fn codecs_undo_themselves_and_refuse_damaged_input() {
    let server = Server::start(1);
    for (encode, decode) in [("cjson.encode", "cjson.decode"), ("cmsgpack.pack", "cmsgpack.unpack")]
    {
        let script = format!(
            "{FUZZING} local refused = 0
             for round = 1, 1000 do
                 local original = value(3)
                 local encoded = {encode}(original)
                 assert(same(original, {decode}(encoded)), encoded)
                 for _ = 1, 5 do
                     if not pcall({decode}, mangle(encoded)) then refused = refused + 1 end
                 end
             end
             return refused"
        );
        assert!((1000..5000).contains(&eval(&mut server.connect(), &script).integer()));
    }
}

#[test]
fn structs_undo_themselves_and_refuse_damaged_input() {
    let script = format!(
        "{FUZZING} local refused, options = 0, {{'b', 'H', 'i3', 'I', 'l', 'T', 'f', 'd', 'xh', 'i7'}}
         for round = 1, 2000 do
             local format, values = ({{'<', '>', '!', '>!4'}})[random(4)], {{}}
             for i = 1, random(6) do
                 format, values[i] = format .. options[random(#options)], random(0, 127)
             end
             local packed = struct.pack(format, unpack(values))
             assert(#packed == struct.size(format), format)
             values[#values + 1] = #packed + 1
             assert(same(values, {{struct.unpack(format, packed)}}), format)
             pcall(struct.pack, mangle(format) .. 'c0s', unpack(values))
             if not pcall(struct.unpack, mangle(format) .. 'c0s', mangle(packed), random(-2, 9)) then
                 refused = refused + 1
             end
         end
         return refused"
    );
    assert!(eval(&mut Server::start(1).connect(), &script).integer() > 1000);
}
