"""A Celery worker and its caller, set up as docs/reference/commands.md shows. Argument: PORT."""

import os
import sys
import unittest

from celery import Celery, chain, chord
from celery.contrib.testing.worker import start_worker

DATABASE = int(os.environ.get("TEST_DATABASE", 0))
URL = f"redis://127.0.0.1:{sys.argv[1]}/{DATABASE}"

app = Celery("shop", broker=URL, backend=URL)
if DATABASE == 0:
    app.conf.broker_transport_options = {"global_keyprefix": "{celery}"}
    app.conf.result_backend_transport_options = {"global_keyprefix": "{celery}"}

sent = []  # The worker is a thread of this process.


@app.task
def divide(a, b):
    return a / b


@app.task(bind=True)
def send(task, n):
    if n % 5 == 0 and task.request.retries == 0:
        raise task.retry(countdown=0.1)
    sent.append(n)
    return n


@app.task
def total(numbers):
    return sum(numbers)


class Tasks(unittest.TestCase):
    def test_worker(self):
        # A worker in a thread pauses for 2 s whenever it has fetched its limit of tasks.
        with start_worker(app, perform_ping_check=False, shutdown_timeout=60, prefetch_multiplier=100):
            results = [divide.delay(i, 2) for i in range(10)]
            self.assertEqual([result.get(timeout=60) for result in results], [i / 2 for i in range(10)])
            self.assertEqual(chain(divide.s(12, 2), divide.s(3))().get(timeout=60), 2)
            with self.assertRaises(ZeroDivisionError):
                divide.delay(1, 0).get(timeout=60)
            self.assertEqual([[*r.values()] for r in app.control.ping(timeout=60, limit=1)], [[{"ok": "pong"}]])

            # A queue is four lists, one for every three priorities.
            kinds = [{}, {"countdown": 0.2}, {"priority": 3}, {"priority": 9}]
            results = [send.apply_async((n,), **kinds[n % 4]) for n in range(20)]
            self.assertEqual([result.get(timeout=60) for result in results], list(range(20)))
            if DATABASE:
                self.assertEqual(chord(divide.s(n, 1) for n in range(5))(total.s()).get(timeout=60), 10)
        self.assertEqual(sorted(sent), list(range(20)))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
