"""django-redis with default options. Arguments: those of splits.py, and the strategy of the rule on all its keys."""

import os
import random
import sys
import unittest

from django.conf import settings
from django.core.cache import cache
from splits import PORT, ROUNDS, THREADS, race, stored_type

DATABASE = int(os.environ.get("TEST_DATABASE", 0))
IS_PACKED = sys.argv[3] == "packed_strings"
TOTAL = THREADS * ROUNDS

URL = f"redis://127.0.0.1:{PORT}/{DATABASE}"
settings.configure(CACHES={"default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": URL}})


class Cache(unittest.TestCase):
    def assert_stored_as(self, key, kind):
        if DATABASE == 0:  # Rules apply to no other.
            self.assertEqual(stored_type(cache.make_key(key)), kind)

    def test_incr_counts_every_call(self):
        for key, timeout in ("lasting", None), ("expiring", 600):
            cache.set(key, 0, timeout)
            self.assertEqual(sorted(race(lambda _: cache.incr(key))), list(range(1, TOTAL + 1)))
            self.assertEqual(cache.get(key), TOTAL)
        self.assertIsNone(cache.ttl("lasting"))
        self.assertGreater(cache.ttl("expiring"), 0)
        self.assert_stored_as("lasting", "none" if IS_PACKED else "string")
        with self.assertRaises(ValueError):
            cache.incr("absent")

    def test_add_has_one_winner(self):
        self.assertEqual(sum(race(lambda n: cache.add(f"once:{n // THREADS}", n, None))), ROUNDS)

    def test_lock(self):
        def add_one(_):
            with cache.lock("lock", timeout=600, sleep=0.002, blocking_timeout=60):
                cache.set("guarded", cache.get("guarded", 0) + 1, None)

        race(add_one, rounds=10)
        self.assertEqual(cache.get("guarded"), THREADS * 10)
        self.assertFalse(cache.has_key("lock"))

    def test_many(self):
        for timeout in None, 600:
            values = {f"many:{i}": {"n": i} for i in range(100)}
            cache.set_many(values, timeout)
            self.assertEqual(cache.get_many([*values, "absent"]), values)
            self.assertEqual(sorted(cache.keys("many:*")), sorted(values))
            self.assertEqual(cache.delete_many(list(values)[:40]), 40)
            cache.delete_pattern("many:*")
            self.assertEqual(cache.get_many(values), {})

    @unittest.skipUnless(DATABASE, "it would flush the cluster")
    def test_clear(self):
        cache.set_many({f"old:{i}": i for i in range(100)}, None)
        self.assertEqual(len(cache.keys("old:*")), 100)
        cache.clear()
        self.assertEqual(cache.keys("*"), [])

    def test_big_values(self):
        pages = [random.Random(i).randbytes(300_000) for i in range(4)]
        cache.set("page", pages[0], 600)
        self.assert_stored_as("page", "string" if IS_PACKED else "stream")

        def replace(n):
            cache.set("page", pages[n % 4], 600)
            return cache.get("page") in pages

        self.assertEqual(race(replace, rounds=4), [True] * THREADS * 4)
        values = {"page": pages[1], "other page": pages[2], "title": "small"}
        cache.set_many(values, 600)
        self.assertTrue(cache.get_many(values) == values)
        self.assertTrue(cache.touch("page", 6000))
        self.assertGreater(cache.ttl("page"), 600)
        self.assertTrue(cache.delete("page"))
        self.assertIsNone(cache.get("page"))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
