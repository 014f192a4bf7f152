// A BullMQ queue, set up as docs/reference/commands.md shows.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Queue, QueueEvents, Worker } = require('bullmq');
const { queueOptions: options, range } = require('./common.js');

test('jobs run at once, after a delay and on a retry, and report how they ended', async (t) => {
  const queue = new Queue('mail', options);
  const events = new QueueEvents('mail', options);
  const double = async (job) => {
    if (job.name === 'flaky' && job.attemptsMade === 0) throw new Error('try again');
    return job.data.n * 2;
  };
  const worker = new Worker('mail', double, options);
  for (const part of [worker, events, queue]) {
    part.on('error', assert.ifError);
    t.after(() => part.close());
  }
  await events.waitUntilReady();

  const jobs = await queue.addBulk(range(10).map((n) => ({ name: 'bulk', data: { n } })));
  jobs.push(await queue.add('later', { n: 10 }, { delay: 100 }));
  jobs.push(await queue.add('flaky', { n: 11 }, { attempts: 2 }));
  const results = await Promise.all(jobs.map((job) => job.waitUntilFinished(events)));
  assert.deepEqual(results, range(12).map((n) => n * 2));

  await assert.rejects((await queue.add('flaky', { n: 0 })).waitUntilFinished(events), /try again/);
  assert.deepEqual(await queue.getJobCounts('completed', 'failed'), { completed: 12, failed: 1 });
  assert.equal((await queue.getWorkers()).length, 1); // From CLIENT LIST.
});
