// bullmq_jobs.js PORT DATABASE PREFIX COUNT: adds COUNT jobs to a new queue, while a worker completes them.
const { randomBytes } = require('node:crypto');
const { Queue, Worker } = require('bullmq');

const AT_ONCE = 10;
const [port, db, prefix, count] = process.argv.slice(2);
const options = { connection: { host: '127.0.0.1', port: Number(port), db: Number(db) }, prefix };

function fail(error) {
  console.error(error);
  process.exit(1);
}

async function main() {
  const name = randomBytes(4).toString('hex');
  const queue = new Queue(name, options).on('error', fail);
  const worker = new Worker(name, async (job) => job.data.n, { ...options, concurrency: AT_ONCE }).on('error', fail);
  const patience = setTimeout(fail, 60_000, 'no job was completed for 60 s');

  let unfinished = Number(count);
  const finished = new Promise((resolve) => {
    worker.on('completed', () => (--unfinished === 0 ? resolve() : patience.refresh()));
  });
  let added = 0;
  const add = async () => {
    while (added < Number(count)) await queue.add('job', { n: added++ });
  };
  await Promise.all([finished, ...Array.from({ length: AT_ONCE }, add)]);

  const completed = await queue.getCompletedCount();
  if (completed !== Number(count)) fail(`${completed} of ${count} jobs are stored as completed`);
  clearTimeout(patience);
  await Promise.all([worker.close(), queue.close()]);
}

main().catch(fail);
