const assert = require("node:assert/strict");
const { once } = require("node:events");
const { test } = require("node:test");
const { Redis } = require("ioredis");

function connect(t) {
  const client = new Redis(Number(process.env.PORT), "127.0.0.1");
  t.after(() => client.disconnect());
  return client;
}

test("the handshake chooses RESP3", async (t) => {
  assert.match(await connect(t).client("INFO"), /resp=3 .*lib-name=ioredis/);
});

test("a pipeline keeps its order, errors and all", async (t) => {
  const pipeline = connect(t).pipeline().set("a", "1").rename("a", "b").lpop("b").incr("b");
  const outcomes = await pipeline.exec();
  const replies = outcomes.map(([error, value]) => value ?? error.message.split(" ")[0]);
  assert.deepEqual(replies, ["OK", "OK", "WRONGTYPE", 2]);
});

test("a transaction runs unless a watched key changed", async (t) => {
  const [client, rival] = [connect(t), connect(t)];
  const attempt = () => client.multi().incr("x").incr("y").exec();
  await client.watch("watched");
  await rival.set("watched", "1");
  assert.equal(await attempt(), null);
  assert.deepEqual(await attempt(), [[null, 1], [null, 1]]);
});

test("a defined command runs by EVAL and then by EVALSHA", async (t) => {
  const client = connect(t);
  const lua = "return redis.call('rpush', KEYS[1] .. ':list', ARGV[1])";
  client.defineCommand("note", { numberOfKeys: 1, lua });
  assert.deepEqual(await Promise.all([client.note("n", "a"), client.note("n", "b")]), [1, 2]);
});

test("a subscriber hears messages again after its connection is killed", async (t) => {
  const [publisher, subscriber] = [connect(t), connect(t)];
  await subscriber.subscribe("news");
  const reconnected = once(subscriber, "ready");
  assert.equal(await publisher.client("KILL", "TYPE", "pubsub"), 1);
  await reconnected;
  await subscriber.ping();
  const heard = once(subscriber, "message");
  assert.equal(await publisher.publish("news", "hello"), 1);
  assert.deepEqual(await heard, ["news", "hello"]);
});
