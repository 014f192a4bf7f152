// BullMQ with every key under `strategy: auto`, and `split_at: 20`, or in a numbered database. The argument is PORT.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { FlowProducer, Queue, Worker } = require('bullmq');
const { queueOptions, range } = require('./common.js');

const options = { ...queueOptions, concurrency: 4 };
const ascending = (numbers) => [...numbers].sort((a, b) => a - b);

// A worker catches what its listeners throw, so its errors are kept for `until`.
function scene(t) {
  const errors = [];
  return {
    open(part) {
      t.after(() => part.close());
      return part.on('error', (error) => errors.push(error));
    },
    async until(what, holds) {
      for (const deadline = Date.now() + 60_000; !errors.length && !(await holds()); await sleep(20)) {
        assert.ok(Date.now() < deadline, what);
      }
      assert.ifError(errors[0]);
    },
  };
}

// This comes first, so that its MULTI holds a script's first EVAL and then its EVALSHAs.
// The children are more than `split_at`, yet their set must stay whole: a child's last script writes before it builds
// that name.
test('a parent runs once, after all its children', async (t) => {
  const { open, until } = scene(t);
  const numbers = range(100);
  const children = numbers.map((n) => ({ name: 'part', queueName: 'parts', data: { n } }));
  await open(new FlowProducer(options)).add({ name: 'sum', queueName: 'sums', children });

  const seen = [];
  const sum = async (job) => void seen.push(ascending(Object.values(await job.getChildrenValues())));
  open(new Worker('parts', async (job) => job.data.n, options));
  open(new Worker('sums', sum, options));

  const sums = open(new Queue('sums', options));
  await until('the parent completes', async () => (await sums.getCompletedCount()) === 1);
  assert.deepEqual(seen, [numbers]);
});

test('three workers run each job of a long queue once', async (t) => {
  const { open, until } = scene(t);
  const queue = open(new Queue('mail', options));
  const kinds = [{}, { delay: 50 }, { priority: 3 }, { attempts: 2 }];
  const add = (numbers) => queue.addBulk(numbers.map((n) => ({ name: 'send', data: { n }, opts: kinds[n % 4] })));
  await add(range(400).slice(0, 200));

  const sent = [];
  const send = async (job) => {
    if (job.opts.attempts === 2 && job.attemptsMade === 0) throw new Error('try again');
    sent.push(job.data.n);
  };
  range(3).forEach(() => open(new Worker('mail', send, options)));
  await add(range(400).slice(200));

  await until('all jobs complete', async () => (await queue.getCompletedCount()) === 400);
  assert.deepEqual(ascending(sent), range(400));
  const counts = await queue.getJobCounts('waiting', 'active', 'delayed', 'prioritized', 'failed');
  assert.deepEqual(Object.values(counts).filter(Boolean), []);
  assert.equal((await queue.clean(0, 0, 'completed')).length, 400);
});
