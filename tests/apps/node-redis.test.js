const assert = require("node:assert/strict");
const { EventEmitter, once } = require("node:events");
const { test } = require("node:test");
const { createClient, defineScript, WatchError } = require("redis");

async function connect(t, options) {
  const client = createClient({ url: `redis://127.0.0.1:${process.env.PORT}`, ...options });
  t.after(() => client.destroy());
  return client.connect();
}

test("the handshake chooses RESP3", async (t) => {
  const client = await connect(t);
  assert.equal((await client.clientInfo()).resp, 3);
  await client.zAdd("scores", { score: 1.5, value: "a" });
  assert.deepEqual(await client.zRangeWithScores("scores", 0, -1), [{ score: 1.5, value: "a" }]);
});

test("commands sent together keep their order", async (t) => {
  const client = await connect(t);
  const keys = Array.from({ length: 500 }, (_, number) => `key:${number}`);
  const writes = keys.map((key) => client.set(key, key));
  assert.deepEqual((await Promise.all([...writes, client.mGet(keys)])).at(-1), keys);
});

test("a transaction runs unless a watched key changed", async (t) => {
  const [client, rival] = [await connect(t), await connect(t)];
  await client.watch("guard");
  await rival.set("guard", "1");
  await assert.rejects(client.multi().incr("left").exec(), WatchError);
  assert.deepEqual(await client.multi().incr("left").incrBy("right", 2).exec(), [1, 2]);
});

test("a script is sent when the server lacks it", async (t) => {
  const bump = defineScript({
    NUMBER_OF_KEYS: 1,
    SCRIPT: "return redis.call('incr', KEYS[1])",
    parseCommand: (parser, key) => parser.pushKey(key),
  });
  const client = await connect(t, { scripts: { bump } });
  assert.deepEqual([await client.bump("count"), await client.bump("count")], [1, 2]);
});

for (const [subscribe, publish] of [
  ["subscribe", "publish"],
  ["pSubscribe", "publish"],
  ["sSubscribe", "sPublish"],
]) {
  test(`${subscribe} hears ${publish}`, async (t) => {
    const [publisher, subscriber, inbox] = [await connect(t), await connect(t), new EventEmitter()];
    await subscriber[subscribe](subscribe, (message) => inbox.emit("message", message));
    const heard = once(inbox, "message");
    assert.equal(await publisher[publish](subscribe, "hello"), 1);
    assert.deepEqual(await heard, ["hello"]);
  });
}
