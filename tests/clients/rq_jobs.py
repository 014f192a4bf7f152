"""RQ's workers, scheduler and caller, in the database TEST_DATABASE. Argument: PORT."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
import unittest
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry, Worker, get_current_job
from rq.command import send_shutdown_command

PR_SET_PDEATHSIG = 1
SEND = "rq_jobs.send"  # By name, since RQ refuses a function of __main__.


def connect():
    return Redis("127.0.0.1", int(sys.argv[1]), int(os.environ["TEST_DATABASE"]))


def send(n, failures=0):
    redis = get_current_job().connection
    if redis.incr(f"attempts:{n}") <= failures:
        raise RuntimeError("try again")
    redis.rpush("sent", n)
    return n * 2


def work(name, queues, with_scheduler):
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    Worker(queues, name=name, connection=connect()).work(with_scheduler=with_scheduler, logging_level="CRITICAL")


class Jobs(unittest.TestCase):
    def setUp(self):
        self.redis = connect()
        self.workers = {}

    def until(self, what, holds):
        deadline = time.monotonic() + 90
        while not holds():
            self.assertLess(time.monotonic(), deadline, what)
            time.sleep(0.05)

    def start_worker(self, name, queues, with_scheduler=False):
        worker = multiprocessing.get_context("fork").Process(target=work, args=(name, queues, with_scheduler))
        worker.start()
        self.addCleanup(worker.kill)
        self.workers[name] = worker
        self.until(f"{name} takes commands", lambda: self.redis.pubsub_numsub(f"rq:pubsub:{name}")[0][1] == 1)

    def test_each_job_runs_once(self):
        high, low = Queue("high", connection=self.redis), Queue("low", connection=self.redis)
        jobs = [(high, low)[n % 2].enqueue(SEND, n) for n in range(10)]
        jobs += low.enqueue_many([Queue.prepare_data(SEND, (n,)) for n in range(10, 15)])
        self.assertEqual((high.count, low.count), (5, 10))

        # RQ 2 moves a job to a second list if the worker has one queue, and pops it otherwise.
        self.start_worker("both", ["high", "low"], with_scheduler=True)
        self.start_worker("one", ["low"])
        self.assertEqual(sorted(worker.name for worker in Worker.all(connection=self.redis)), ["both", "one"])

        # Each is added under WATCH, while the one before it may be ending.
        for n in range(15, 20):
            jobs.append((high, low)[n % 2].enqueue(SEND, n, depends_on=jobs[-1]))
        jobs.append(high.enqueue_in(timedelta(seconds=1), SEND, 20))
        jobs.append(high.enqueue(SEND, 21, failures=1, retry=Retry(max=1)))
        jobs.append(low.enqueue(SEND, 22, failures=1, retry=Retry(max=1, interval=1)))
        doomed = high.enqueue(SEND, -1, failures=1)
        later = low.enqueue_in(timedelta(hours=1), SEND, -2)

        self.until("all jobs end", lambda: all(job.is_finished for job in jobs) and doomed.is_failed)
        for name, worker in self.workers.items():
            send_shutdown_command(self.redis, name)
            worker.join(60)
            self.assertEqual(worker.exitcode, 0)

        sent = [int(n) for n in self.redis.lrange("sent", 0, -1)]
        self.assertEqual(sorted(sent), list(range(23)))
        self.assertEqual([n for n in sent if 14 <= n < 20], list(range(14, 20)))
        self.assertEqual([job.return_value() for job in jobs], [n * 2 for n in range(23)])
        self.assertEqual(high.failed_job_registry.get_job_ids(), [doomed.id])
        self.assertEqual(low.scheduled_job_registry.get_job_ids(), [later.id])
        self.assertEqual((high.count, low.count, Worker.count(connection=self.redis)), (0, 0, 0))

    def test_emptying_a_queue_deletes_its_jobs(self):
        queue = Queue("unwanted", connection=self.redis)
        keys = [queue.enqueue(SEND, n).key for n in range(10)]
        self.assertEqual(self.redis.exists(*keys), 10)
        self.assertEqual(queue.empty(), 10)  # A script that builds the jobs' names.
        self.assertEqual(self.redis.exists(queue.key, *keys), 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
