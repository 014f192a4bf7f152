// node-redis with default options, and with its cache.
const assert = require('node:assert/strict');
const { EventEmitter, once } = require('node:events');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { isDeepStrictEqual } = require('node:util');
const { createClient, createCluster, WatchError } = require('redis');
const { address, isCluster, cart, range, untilBlocked, assertLogicalKeys } = require('./common.js');

async function connect(t, options = {}) {
  const url = `redis://${address.host}:${address.port}`;
  const client = isCluster ? createCluster({ rootNodes: [{ url }], ...options }) : createClient({ url, ...options });
  await client.on('error', assert.ifError).connect();
  t.after(() => client.close());
  return client;
}

// A cluster client leaves commands without a key to its nodes' clients.
const nodeOf = (client) => (isCluster ? client.nodeClient(client.masters[0]) : client);

test('plain keys', async (t) => {
  const client = await connect(t);
  assert.equal(await client.set('plain', 'é\r\n'), 'OK');
  assert.equal(await client.get('plain'), 'é\r\n');
  await assert.rejects(client.lPush('plain', 'x'), /WRONGTYPE/);
  await client.zAdd('scores', { value: 'ann', score: 1.5 });
  assert.deepEqual(await client.zRangeWithScores('scores', 0, -1), [{ value: 'ann', score: 1.5 }]);
  assert.equal(await client.mSet({ a: '1', b: '2' }), 'OK');
  assert.deepEqual(await client.mGet(['a', 'absent', 'b', 'banner:1']), ['1', null, '2', 'hello']);
});

test('keys under rules', async (t) => {
  const client = await connect(t);
  assert.deepEqual({ ...(await client.hGetAll('cart:1')) }, cart);
  assert.deepEqual(await client.hmGet('cart:1', ['item7', 'absent']), ['7', null]);
  assert.equal(await client.setBit('active:1', 5, 1), 0);
  assert.equal(await client.bitCount('active:1'), 2);
  assert.equal(await client.setBit('active:1', 5, 0), 1);
  assert.equal(await client.getSet('banner:1', 'sale'), 'hello');
  assert.equal(await client.get('banner:1'), 'sale');
  assert.equal(await client.set('banner:1', 'hello'), 'OK');
});

test('commands of one tick, which form a pipeline', async (t) => {
  const client = await connect(t);
  const replies = range(100).flatMap((i) => [
    client.set(`piped:${i}`, i),
    client.hGet('cart:1', `item${i}`),
    client.get(`piped:${i}`),
    client.getBit('active:1', 1_000_000),
    client.get('banner:1'),
  ]);
  assert.deepEqual(await Promise.all(replies), range(100).flatMap((i) => ['OK', `${i}`, `${i}`, 1, 'hello']));
});

test('transactions', async (t) => {
  const client = await connect(t);
  assert.deepEqual(await client.multi().set('{t}a', 1).incr('{t}a').exec(), ['OK', 2]);
  assert.deepEqual(await client.multi().hSet('cart:1', 'new', 1).hDel('cart:1', 'new').exec(), [1, 1]);
  assert.deepEqual(await client.multi().setBit('active:1', 9, 1).setBit('active:1', 9, 0).exec(), [0, 1]);
  assert.deepEqual(await client.multi().set('banner:1', 'hello').get('banner:1').exec(), ['OK', 'hello']);
  const watcher = await nodeOf(client);
  await watcher.watch('{t}a');
  await (await connect(t)).incr('{t}a');
  await assert.rejects(watcher.multi().set('{t}a', 0).exec(), WatchError);
});

test('scripts', async (t) => {
  const client = await connect(t);
  const digest = await client.scriptLoad("return redis.call('INCRBY', KEYS[1], ARGV[1])");
  const add = (i) => client.evalSha(digest, { keys: [`scripted:${i}`], arguments: [`${i}`] });
  assert.deepEqual(await Promise.all(range(10).map(add)), range(10));
  assert.equal(await client.eval("return redis.call('GET', KEYS[1])", { keys: ['banner:1'] }), 'hello');
});

test('pub/sub', async (t) => {
  const [subscriber, publisher] = [await connect(t), await connect(t)];
  const events = new EventEmitter();
  const kinds = { subscribe: 'news', pSubscribe: 'ne*', sSubscribe: 'shard' };
  for (const [kind, name] of Object.entries(kinds)) {
    await subscriber[kind](name, (...received) => events.emit(kind, ...received));
  }
  const received = Promise.all(Object.keys(kinds).map((kind) => once(events, kind)));
  await publisher.publish('news', 'hi');
  await publisher.sPublish('shard', 'ho');
  assert.deepEqual(await received, [['hi', 'news'], ['hi', 'news'], ['ho', 'shard']]);
});

test('blocking', async (t) => {
  const client = await connect(t);
  assert.equal(await client.blPop('jobs', 0.05), null);
  const popped = (await connect(t)).blPop('jobs', 0);
  await untilBlocked(async () => (await nodeOf(client)).info('clients'));
  await client.rPush('jobs', 'first');
  assert.deepEqual(await popped, { key: 'jobs', element: 'first' });
});

test('scan iterators', async (t) => {
  const node = await nodeOf(await connect(t));
  const [keys, fields] = [[], {}];
  for await (const page of node.scanIterator()) keys.push(...page);
  assertLogicalKeys(keys);
  for await (const page of node.hScanIterator('cart:1')) for (const { field, value } of page) fields[field] = value;
  assert.deepEqual(fields, cart);
});

const caching = { RESP: 3, clientSideCache: {} };

// Until a read gives that from the client's cache. keyfan may invalidate more than it must, so one try is too few.
async function untilCached(client, read, expected) {
  const hits = () => client.clientSideCache.stats().hitCount;
  for (const deadline = Date.now() + 60_000; ; await sleep(10)) {
    const before = hits();
    const reply = await read();
    if (hits() > before && isDeepStrictEqual(reply, expected)) return;
    assert.ok(Date.now() < deadline, `the last read had ${hits() - before} hits and gave ${JSON.stringify(reply)}`);
  }
}

test('a cached plain key', async (t) => {
  const [reader, writer] = [await connect(t, caching), await connect(t)];
  for (const value of ['old', 'new', 'newer']) {
    await writer.set('cached', value);
    await untilCached(reader, () => reader.get('cached'), value);
  }
});

test('a cached split key', async (t) => {
  const [reader, writer] = [await connect(t, caching), await connect(t)];
  for (const item7 of ['old', 'new', cart.item7]) {
    await writer.hSet('cart:1', 'item7', item7);
    await untilCached(reader, () => reader.hGet('cart:1', 'item7'), item7);
    await untilCached(reader, async () => ({ ...(await reader.hGetAll('cart:1')) }), { ...cart, item7 });
  }
});
