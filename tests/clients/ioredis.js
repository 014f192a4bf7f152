// ioredis with default options.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { test } = require('node:test');
const Redis = require('ioredis');
const { address, isCluster, cart, range, untilBlocked, assertLogicalKeys } = require('./common.js');

function connect(t) {
  const client = isCluster ? new Redis.Cluster([address]) : new Redis(address);
  client.on('error', assert.ifError);
  t.after(() => client.quit());
  return client;
}

async function results(batch) {
  return (await batch.exec()).map(([error, result]) => error ?? result);
}

test('plain keys', async (t) => {
  const client = connect(t);
  const binary = Buffer.from([0, 13, 10, 255]);
  assert.equal(await client.set('plain', binary, 'EX', 600), 'OK');
  assert.deepEqual(await client.getBuffer('plain'), binary);
  await assert.rejects(client.lpush('plain', 'x'), /WRONGTYPE/);
  assert.equal(await client.mset('a', 1, 'b', 2), 'OK');
  assert.deepEqual(await client.mget('a', 'absent', 'b', 'banner:1'), ['1', null, '2', 'hello']);
});

test('keys under rules', async (t) => {
  const client = connect(t);
  assert.deepEqual({ ...(await client.hgetall('cart:1')) }, cart);
  assert.deepEqual(await client.hmget('cart:1', 'item7', 'absent'), ['7', null]);
  assert.equal(await client.setbit('active:1', 5, 1), 0);
  assert.equal(await client.bitcount('active:1'), 2);
  assert.equal(await client.setbit('active:1', 5, 0), 1);
  assert.equal(await client.getset('banner:1', 'sale'), 'hello');
  assert.equal(await client.get('banner:1'), 'sale');
  assert.equal(await client.set('banner:1', 'hello'), 'OK');
});

test('a pipeline', async (t) => {
  const pipeline = connect(t).pipeline();
  for (const i of range(100)) {
    pipeline.set(`piped:${i}`, i).hget('cart:1', `item${i}`).get(`piped:${i}`);
    pipeline.getbit('active:1', 1_000_000).get('banner:1');
  }
  assert.deepEqual(await results(pipeline), range(100).flatMap((i) => ['OK', `${i}`, `${i}`, 1, 'hello']));
});

test('transactions', async (t) => {
  const client = connect(t);
  assert.deepEqual(await results(client.multi().set('{t}a', 1).incr('{t}a')), ['OK', 2]);
  assert.deepEqual(await results(client.multi().hset('cart:1', 'new', 1).hdel('cart:1', 'new')), [1, 1]);
  assert.deepEqual(await results(client.multi().setbit('active:1', 9, 1).setbit('active:1', 9, 0)), [0, 1]);
  assert.deepEqual(await results(client.multi().set('banner:1', 'hello').get('banner:1')), ['OK', 'hello']);
  await client.watch('{t}a');
  await connect(t).incr('{t}a');
  assert.equal(await client.multi().set('{t}a', 0).exec(), null);
});

test('scripts', async (t) => {
  const client = connect(t);
  // ioredis sends the text once for each connection, and then only its digest.
  client.defineCommand('add', { numberOfKeys: 1, lua: "return redis.call('INCRBY', KEYS[1], ARGV[1])" });
  assert.deepEqual(await Promise.all(range(10).map((i) => client.add(`scripted:${i}`, i))), range(10));
  assert.equal(await client.eval("return redis.call('GET', KEYS[1])", 1, 'banner:1'), 'hello');
});

test('pub/sub', async (t) => {
  const subscriber = connect(t);
  await subscriber.subscribe('news');
  await subscriber.psubscribe('ne*');
  const received = Promise.all([once(subscriber, 'message'), once(subscriber, 'pmessage')]);
  await connect(t).publish('news', 'hi');
  assert.deepEqual(await received, [['news', 'hi'], ['ne*', 'news', 'hi']]);
});

test('blocking', async (t) => {
  const client = connect(t);
  assert.equal(await client.blpop('jobs', 0.05), null);
  const popped = connect(t).blpop('jobs', 0);
  await untilBlocked(() => client.info('clients'));
  await client.rpush('jobs', 'first');
  assert.deepEqual(await popped, ['jobs', 'first']);
});

test('scan streams', async (t) => {
  const client = connect(t);
  const fields = (await client.hscanStream('cart:1').toArray()).flat();
  assert.deepEqual(Object.fromEntries(range(fields.length / 2).map((i) => fields.slice(2 * i, 2 * i + 2))), cart);
  const [node] = isCluster ? client.nodes('master') : [client];
  assertLogicalKeys((await node.scanStream().toArray()).flat());
});
