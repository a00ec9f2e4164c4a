// Adds jobs to a BullMQ queue while a worker completes them. Prints the seconds that took.
const { Queue, Worker } = require("bullmq");

const [port, jobs] = [process.env.PORT, process.env.JOBS].map(Number);
const connection = { host: "127.0.0.1", port };
const AT_ONCE = 50;

async function main() {
  const queue = new Queue("bench", { connection, defaultJobOptions: { removeOnComplete: true } });
  const worker = new Worker("bench", async () => {}, { connection, concurrency: AT_ONCE });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  let [added, completed] = [0, 0];
  const finished = new Promise((resolve, reject) => {
    worker.on("completed", () => ++completed === jobs && resolve()).on("error", reject);
    setTimeout(() => reject(new Error(`only ${completed} jobs were done`)), 60_000).unref();
  });
  const produce = async () => {
    while (added < jobs) await queue.add("job", { number: added++ });
  };
  const start = performance.now();
  await Promise.all([finished, ...Array.from({ length: AT_ONCE }, produce)]);
  console.log((performance.now() - start) / 1000);
  await Promise.all([worker.close(), queue.close()]);
}

main();
