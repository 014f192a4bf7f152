"""redis-py's locks, transactions and scripts with every key under `strategy: auto`. Arguments: see splits.py."""

import sys
import unittest

import redis
from splits import PORT, ROUNDS, THREADS, race, stored_type, until_split

TOTAL = THREADS * ROUNDS
NAMES = [b"m%d" % i for i in range(100)]


class DefaultOptions(unittest.TestCase):
    options = {}

    def setUp(self):
        self.client = redis.Redis(host="127.0.0.1", port=PORT, **self.options)
        self.addCleanup(self.client.close)
        self.key = self.id()

    def split_hash(self, key, value=0):
        self.client.hset(key, mapping=dict.fromkeys(NAMES, value))
        until_split(key)

    def test_lock(self):
        def add_one(_):
            with self.client.lock(self.key, timeout=600, sleep=0.002, blocking_timeout=60) as lock:
                self.client.set(f"{self.key}:count", int(self.client.get(f"{self.key}:count") or 0) + 1)
                self.assertTrue(lock.extend(1) and lock.reacquire() and lock.owned())

        race(add_one, rounds=10)
        self.assertEqual(int(self.client.get(f"{self.key}:count")), THREADS * 10)
        self.assertEqual(self.client.exists(self.key), 0)

    def test_pipeline_on_keys_that_grow_past_their_split(self):
        keys = log, seen, ranks = [f"{self.key}:{name}" for name in ("log", "seen", "ranks")]

        def record(n):
            pipeline = self.client.pipeline()
            return pipeline.incr(self.key).hset(log, n, n).sadd(seen, n).zadd(ranks, {n: n}).expire(log, 600).execute()

        self.assertEqual(sorted(race(record)), [[n + 1, 1, 1, 1, True] for n in range(TOTAL)])
        for key in keys:
            until_split(key)
        expected = [b"%d" % n for n in range(TOTAL)]
        self.assertEqual(self.client.hgetall(log), dict(zip(expected, expected)))
        self.assertEqual(self.client.smembers(seen), set(expected))
        self.assertEqual(self.client.zrange(ranks, 0, -1), expected)
        self.assertGreater(self.client.ttl(log), 0)

    def test_pipeline_is_isolated_across_split_keys(self):
        debits, credits = f"{self.key}:debits", f"{self.key}:credits"
        self.split_hash(debits)
        self.split_hash(credits)

        def transfer(n):
            name = NAMES[n % 4]
            return sum(self.client.pipeline().hincrby(debits, name, -1).hincrby(credits, name, 1).execute())

        self.assertEqual(race(transfer), [0] * TOTAL)
        self.assertEqual(self.client.hmget(credits, NAMES[:4]), [b"%d" % (TOTAL // 4)] * 4)
        self.assertEqual([stored_type(debits), stored_type(credits)], ["stream"] * 2)

    def test_watch_of_a_split_key(self):
        def add_one(pipeline):
            count = int(pipeline.hget(self.key, "m0")) + 1
            pipeline.multi()
            pipeline.hset(self.key, "m0", count)
            return count

        self.split_hash(self.key)
        counts = race(lambda _: self.client.transaction(add_one, self.key, value_from_callable=True), rounds=10)
        self.assertEqual(sorted(counts), list(range(1, THREADS * 10 + 1)))
        self.assertEqual(self.client.hgetall(self.key), dict.fromkeys(NAMES, b"0") | {b"m0": b"%d" % len(counts)})

    def test_script_on_one_field_keeps_the_hash_split(self):
        add_one = self.client.register_script(
            "return redis.call('HSET', KEYS[1], ARGV[1], redis.call('HGET', KEYS[1], ARGV[1]) + 1)"
        )
        self.split_hash(self.key)
        self.assertEqual(race(lambda n: add_one([self.key], [NAMES[n % 100]])), [0] * TOTAL)
        self.assertEqual(self.client.hgetall(self.key), dict.fromkeys(NAMES, b"%d" % (TOTAL // 100)))
        self.assertEqual(stored_type(self.key), "stream")

    def test_script_on_a_range_of_a_split_key(self):
        take_first = self.client.register_script("""
            local first = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', '+inf', 'LIMIT', 0, 1)[1]
            redis.call('ZREM', KEYS[1], first)
            return tonumber(first)""")
        self.client.zadd(self.key, {n: n for n in range(TOTAL)})
        until_split(self.key)
        self.assertEqual(sorted(race(lambda _: take_first([self.key]))), list(range(TOTAL)))
        self.assertEqual(self.client.exists(self.key), 0)

    def test_script_in_a_pipeline(self):
        add = self.client.register_script("return redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2])")
        self.split_hash(self.key)
        self.client.script_flush()
        pipeline = self.client.pipeline()
        for name in NAMES[:3]:
            add([self.key], [name, 5], client=pipeline)
        self.assertEqual(pipeline.hlen(self.key).execute(), [5, 5, 5, 100])


@unittest.skipIf(redis.VERSION < (5,), "this version has no RESP3")
class Resp3(DefaultOptions):
    options = {"protocol": 3}


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
