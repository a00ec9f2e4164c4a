const assert = require("node:assert/strict");
const { test } = require("node:test");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");

const connection = { host: "127.0.0.1", port: Number(process.env.PORT) };

async function open(t, thing) {
  t.after(() => thing.close());
  await thing.waitUntilReady();
  return thing;
}

/** A queue, and functions that start a worker on it and wait for one of its jobs. */
async function setUp(t, name) {
  const queue = await open(t, new Queue(name, { connection }));
  const events = await open(t, new QueueEvents(name, { connection, lastEventId: "0" }));
  return {
    queue,
    work: (run, options) => open(t, new Worker(name, run, { connection, ...options })),
    result: (job) => job.waitUntilFinished(events, 30_000),
  };
}

test("two workers run each job once", async (t) => {
  const { queue, work, result } = await setUp(t, "many");
  const seen = [];
  const run = async (job) => void seen.push(job.data);
  await Promise.all([work(run, { concurrency: 8 }), work(run, { concurrency: 8 })]);
  const numbers = [...Array(200).keys()].map((number) => number + 1);
  const jobs = await queue.addBulk(numbers.map((data) => ({ name: "count", data })));
  for (const job of jobs) await result(job);
  assert.deepEqual(seen.sort((a, b) => a - b), numbers);
  assert.equal(await queue.getCompletedCount(), 200);
  assert.equal((await queue.getWorkers()).length, 2);
});

test("delayed jobs run when they are due", async (t) => {
  const { queue, work, result } = await setUp(t, "delays");
  await work(async () => Date.now());
  const jobs = await queue.addBulk([600, 200].map((delay) => ({ name: "wait", opts: { delay } })));
  const [late, early] = await Promise.all(jobs.map(result));
  assert.ok(early >= jobs[1].timestamp + 200 && late >= jobs[0].timestamp + 600 && early <= late);
});

test("a job is retried until its attempts run out", async (t) => {
  const { queue, work, result } = await setUp(t, "retries");
  await work(async (job) => {
    if (job.attemptsMade < 2) throw new Error("not yet");
    return job.attemptsMade;
  });
  const backoff = { type: "exponential", delay: 50 };
  assert.equal(await result(await queue.add("enough", {}, { attempts: 3, backoff })), 2);
  await assert.rejects(result(await queue.add("too few", {}, { attempts: 2 })), /not yet/);
  assert.equal(await queue.getFailedCount(), 1);
});

test("priorities set the order", async (t) => {
  const { queue, work, result } = await setUp(t, "priorities");
  const jobs = await queue.addBulk(
    [2_000_000, 1, 7].map((priority) => ({ name: "rank", opts: { priority } })),
  );
  let turn = 0;
  await work(async () => ++turn);
  assert.deepEqual(await Promise.all(jobs.map(result)), [3, 1, 2]);
});

test("a flow's parent gets its children's results from another queue", async (t) => {
  const [parents, children] = [await setUp(t, "parents"), await setUp(t, "children")];
  const sum = async (job) =>
    Object.values(await job.getChildrenValues()).reduce((a, b) => a + b, job.data.value);
  await Promise.all([parents.work(sum), children.work(sum)]);
  const part = { name: "part", queueName: "children" };
  const child = (value, children) => ({ ...part, data: { value }, children });
  const flows = await open(t, new FlowProducer({ connection }));
  const { job } = await flows.add({
    name: "whole",
    queueName: "parents",
    data: { value: 1 },
    children: [child(10), child(100, [child(1000), child(10000)])],
  });
  assert.equal(await parents.result(job), 11111);
});

test("a scheduler repeats its job, and obliterate removes everything", async (t) => {
  const { queue, work } = await setUp(t, "repeats");
  await queue.upsertJobScheduler("tick", { every: 100, limit: 3 });
  let runs = 0;
  const worker = await work(async () => ++runs);
  while ((await queue.getCompletedCount()) < 3) await new Promise((go) => setTimeout(go, 20));
  await worker.close();
  await queue.obliterate();
  assert.deepEqual([runs, await queue.getCompletedCount()], [3, 0]);
});
