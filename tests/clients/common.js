// What the JavaScript programs share. Their arguments are PORT MODE; clients_test.cpp makes the keys.
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');

const range = (count) => [...Array(count).keys()];
const address = { host: '127.0.0.1', port: Number(process.argv[2]) };
const db = Number(process.env.TEST_DATABASE ?? 0);

module.exports = {
  address,
  // Only database 0 needs a hash tag.
  queueOptions: db ? { connection: { ...address, db } } : { connection: address, prefix: '{bull}' },
  isCluster: process.argv[3] === 'cluster',
  cart: Object.fromEntries(range(300).map((i) => [`item${i}`, `${i}`])),
  range,

  async untilBlocked(info) {
    while (/blocked_clients:0/.test(await info())) await sleep(10);
  },

  assertLogicalKeys(keys) {
    for (const key of ['cart:1', 'active:1', 'banner:1']) assert.ok(keys.includes(key), key);
    assert.deepEqual(keys.filter((key) => key.startsWith('keyfan:')), []);
  },
};
