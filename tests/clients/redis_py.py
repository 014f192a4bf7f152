"""redis-py with default options, with RESP3, with its cache. Arguments: PORT MODE; clients_test.cpp makes the keys."""

import asyncio
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import redis
import redis.asyncio

PORT, IS_CLUSTER = int(sys.argv[1]), sys.argv[2] == "cluster"
CART = {b"item%d" % i: b"%d" % i for i in range(300)}


class Case(unittest.TestCase):
    options = {}

    def connect(self, **more):
        kind = redis.RedisCluster if IS_CLUSTER else redis.Redis
        client = kind(host="127.0.0.1", port=PORT, **self.options, **more)
        self.addCleanup(client.close)
        return client


class DefaultOptions(Case):
    def setUp(self):
        self.client = self.connect()

    def test_plain_keys(self):
        keys = {f"plain:{i}": b"\0\r\n%d" % i for i in range(20)}
        mset = self.client.mset_nonatomic if IS_CLUSTER else self.client.mset
        mget = self.client.mget_nonatomic if IS_CLUSTER else self.client.mget
        mset(keys)
        self.assertEqual(mget([*keys, "absent"]), [*keys.values(), None])
        with self.assertRaisesRegex(redis.ResponseError, "WRONGTYPE"):
            self.client.lpush("plain:0", "x")
        self.assertEqual(self.client.delete(*keys), 20)
        self.assertEqual(self.client.info()["loading"], 0)

    def test_keys_under_rules(self):
        client = self.client
        self.assertEqual(client.hgetall("cart:1"), CART)
        self.assertEqual(client.hmget("cart:1", "item7", "absent"), [b"7", None])
        self.assertEqual(client.type("cart:1"), b"hash")
        self.assertEqual(client.setbit("active:1", 5, 1), 0)
        self.assertEqual(client.bitcount("active:1"), 2)
        self.assertEqual(client.setbit("active:1", 5, 0), 1)
        self.assertEqual(client.getset("banner:1", "sale"), b"hello")
        self.assertEqual(client.get("banner:1"), b"sale")
        self.assertTrue(client.set("banner:1", "hello"))

    def test_pipeline(self):
        pipeline = self.client.pipeline(transaction=False)
        expected = []
        for i in range(100):
            pipeline.set(f"piped:{i}", i).hget("cart:1", f"item{i}").get(f"piped:{i}")
            pipeline.getbit("active:1", 1_000_000).get("banner:1")
            expected += [True, b"%d" % i, b"%d" % i, 1, b"hello"]
        self.assertEqual(pipeline.execute(), expected)

    @unittest.skipIf(IS_CLUSTER and redis.VERSION < (6, 2), "this version's cluster client has no transactions")
    def test_transactions(self):
        def multi():
            return self.client.pipeline(transaction=True)

        self.client.set("{t}a", 1)
        self.assertEqual(multi().incr("{t}a").get("{t}a").execute(), [2, b"2"])
        self.assertEqual(multi().hset("cart:1", "new", 1).hlen("cart:1").hdel("cart:1", "new").execute(), [1, 301, 1])
        self.assertEqual(multi().setbit("active:1", 9, 1).setbit("active:1", 9, 0).execute(), [0, 1])
        self.assertEqual(multi().append("banner:1", "").get("banner:1").execute(), [5, b"hello"])
        with multi() as watcher, self.assertRaises(redis.WatchError):
            watcher.watch("{t}a")
            self.connect().incr("{t}a")
            watcher.multi()
            watcher.set("{t}a", 0).execute()
        self.assertEqual(self.client.get("{t}a"), b"3")

    def test_scripts(self):
        digest = self.client.script_load("return redis.call('SET', KEYS[1], ARGV[1], 'GET')")
        for i in range(10):
            self.client.set(f"scripted:{i}", i)
            self.assertEqual(self.client.evalsha(digest, 1, f"scripted:{i}", "new"), b"%d" % i)
        self.assertEqual(self.client.eval("return redis.call('GET', KEYS[1])", 1, "banner:1"), b"hello")
        with self.client.lock("lock", timeout=600):
            self.assertFalse(self.connect().lock("lock").acquire(blocking=False))
        self.assertEqual(self.client.exists("lock"), 0)

    def test_pubsub(self):
        subscriber = self.client.pubsub()
        self.addCleanup(subscriber.close)
        subscriber.subscribe("news")
        subscriber.psubscribe("ne*")
        messages = subscriber.listen()
        self.assertEqual([next(messages)["type"] for _ in range(2)], ["subscribe", "psubscribe"])
        self.client.publish("news", "hi")
        received = sorted((m["type"], m["data"]) for m in (next(messages), next(messages)))
        self.assertEqual(received, [("message", b"hi"), ("pmessage", b"hi")])

    def test_blocking(self):
        self.assertIsNone(self.client.blpop("jobs", 0.05))
        with ThreadPoolExecutor() as pool:
            popped = pool.submit(self.connect().blpop, "jobs", 120)
            while not popped.done() and self.client.info("clients")["blocked_clients"] == 0:
                time.sleep(0.01)
            self.client.rpush("jobs", "first")
            self.assertEqual(tuple(popped.result()), (b"jobs", b"first"))

    def test_scan_iterators(self):
        keys = {b"scanned:%d" % i for i in range(50)}
        for key in keys:
            self.client.set(key, 1)
        self.assertEqual(set(self.client.scan_iter("scanned:*")), keys)
        everything = set(self.client.scan_iter())
        self.assertLessEqual({b"cart:1", b"active:1", b"banner:1"}, everything)
        self.assertEqual([key for key in everything if key.startswith(b"keyfan:")], [])
        self.assertEqual(dict(self.client.hscan_iter("cart:1")), CART)

    def test_asyncio(self):
        async def read_cart():
            kind = redis.asyncio.RedisCluster if IS_CLUSTER else redis.asyncio.Redis
            async with kind(host="127.0.0.1", port=PORT, **self.options) as client:
                return await asyncio.gather(*(client.hget("cart:1", field) for field in list(CART)[:20]))

        self.assertEqual(asyncio.run(read_cart()), list(CART.values())[:20])


@unittest.skipIf(redis.VERSION < (5,), "this version has no RESP3")
class Resp3(DefaultOptions):
    options = {"protocol": 3}


@unittest.skipIf(redis.VERSION < (5, 1), "this version has no cache")
class ClientSideCache(Case):
    options = {"protocol": 3}

    def setUp(self):
        from redis.cache import CacheConfig

        # redis-py refuses to cache from servers before 7.4, though it needs nothing that 7.0 lacks.
        self.enterContext(mock.patch.object(redis.connection.CacheProxyConnection, "MIN_ALLOWED_VERSION", "7.0.0"))
        self.reader, self.writer = self.connect(cache_config=CacheConfig()), self.connect()

    def until_cached(self, read, expected):
        """Until a read gives that and sends nothing. keyfan may invalidate more than it must, so one try is too few."""
        deadline, send = time.monotonic() + 60, redis.Connection.send_command
        while True:
            with mock.patch.object(redis.Connection, "send_command", autospec=True, side_effect=send) as sent:
                reply = read()
            if reply == expected and not sent.called:
                return
            self.assertLess(time.monotonic(), deadline, f"the last read sent {sent.call_args} and gave {reply}")
            time.sleep(0.01)

    def test_plain_key(self):
        for value in (b"old", b"new", b"newer"):
            self.writer.set("cached", value)
            self.until_cached(lambda: self.reader.get("cached"), value)

    def test_split_key(self):
        self.addCleanup(self.writer.hset, "cart:1", "item7", 7)
        for value in (b"7", b"new", b"newer"):
            self.writer.hset("cart:1", "item7", value)
            self.until_cached(lambda: self.reader.hget("cart:1", "item7"), value)
            self.until_cached(lambda: self.reader.hgetall("cart:1"), CART | {b"item7": value})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
