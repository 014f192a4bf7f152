"""A Celery worker and its caller, set up as docs/reference/commands.md shows. Argument: PORT."""

import sys
import unittest

from celery import Celery, chain
from celery.contrib.testing.worker import start_worker

URL = f"redis://127.0.0.1:{sys.argv[1]}"

app = Celery("shop", broker=URL, backend=URL)
app.conf.broker_transport_options = {"global_keyprefix": "{celery}"}
app.conf.result_backend_transport_options = {"global_keyprefix": "{celery}"}


@app.task
def divide(a, b):
    return a / b


class Tasks(unittest.TestCase):
    def test_worker(self):
        with start_worker(app, perform_ping_check=False, shutdown_timeout=60):
            results = [divide.delay(i, 2) for i in range(10)]
            self.assertEqual([result.get(timeout=60) for result in results], [i / 2 for i in range(10)])
            self.assertEqual(chain(divide.s(12, 2), divide.s(3))().get(timeout=60), 2)
            with self.assertRaises(ZeroDivisionError):
                divide.delay(1, 0).get(timeout=60)
            self.assertEqual([[*r.values()] for r in app.control.ping(timeout=60, limit=1)], [[{"ok": "pong"}]])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
