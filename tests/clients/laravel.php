<?php
// Laravel's Redis queue, cache and locks on phpredis, with every key under `strategy: auto`, or with the queue in the
// database TEST_DATABASE and the cache in the next. The arguments are PORT NODE_PORT.
// phpredis returns false for most errors and Laravel goes on, so only the counts tell.

foreach (['Cache', 'Events', 'Queue', 'Redis'] as $component) {
    require_once "Illuminate/$component/autoload.php";
}

use Illuminate\Cache\RedisStore;
use Illuminate\Cache\Repository;
use Illuminate\Container\Container;
use Illuminate\Queue\RedisQueue;
use Illuminate\Redis\RedisManager;

const WORKERS = 4;
const JOBS = 400;
const ROUNDS = 25;

[, $port, $nodePort] = $argv;
$container = new Container();
$database = (int) getenv('TEST_DATABASE');
$address = ['host' => '127.0.0.1', 'port' => (int) $port];
$redis = new RedisManager($container, 'phpredis', [
    'default' => $address + ($database ? ['database' => $database] : []),
    'cache' => $address + ($database ? ['database' => $database + 1] : []),
]);
$cache = new Repository(new RedisStore($redis, 'cache', 'cache'));
$queue = new RedisQueue($redis, $database ? 'default' : '{default}', 'default', retryAfter: 600);
$queue->setContainer($container);

function expect(string $what, mixed $got, mixed $wanted): void
{
    if ($got !== $wanted) {
        throw new RuntimeException("$what: got " . substr(json_encode($got, JSON_INVALID_UTF8_SUBSTITUTE), 0, 2000));
    }
}

function until(string $what, callable $holds): void
{
    for ($deadline = time() + 60; !$holds(); usleep(5000)) {
        expect("in time, $what", time() < $deadline, true);
    }
}

// A split key is a stream on its node.
function isSplit(string $key): bool
{
    global $nodePort;
    return exec("redis-cli -c -p $nodePort TYPE " . escapeshellarg($key)) === 'stream';
}

// A worker is a process of its own. It prints the number of each job that it completes.
if (($argv[3] ?? '') === 'work') {
    for ($i = 0; $i < ROUNDS; $i++) {
        $cache->lock('lock', 600)->betweenBlockedAttemptsSleepFor(2)
            ->block(60, fn () => $cache->forever('guarded', $cache->get('guarded', 0) + 1));
    }
    until('the queue is empty', function () use ($queue, $cache) {
        while ($job = $queue->pop()) {
            $n = $job->payload()['data'];
            if ($n % 5 === 0 && $job->attempts() === 1) {
                $job->release();
                continue;
            }
            $cache->increment('done');
            $job->delete();
            echo "$n\n";
        }
        return $queue->size() === 0;
    });
    exit;
}

foreach (range(0, 99) as $n) {
    $queue->later(0, 'Send', $n);
}
if (!$database) {
    until('the delayed jobs are split', fn () => isSplit('queues:{default}:delayed'));
}
foreach (range(100, 299) as $n) {
    $queue->push('Send', $n);
}
foreach (range(300, JOBS - 1) as $n) {
    $queue->bulk(['Send'], $n);
}
expect('jobs stored', $queue->size(), JOBS);

if ($database) {
    $cache->forever('old', 'value');
    expect("the cache's keys", $redis->connection('cache')->keys('*'), ['cache:old']);
    $cache->flush();
    expect("the cache's keys after a flush", $redis->connection('cache')->keys('*'), []);
    expect('jobs after a flush of the cache', $queue->size(), JOBS);
}

$workers = array_map(fn () => popen(PHP_BINARY . ' ' . escapeshellarg(__FILE__) . " $port $nodePort work", 'r'), range(1, WORKERS));
$done = [];
foreach ($workers as $worker) {
    $lines = stream_get_contents($worker);
    expect("a worker's exit code, after $lines", pclose($worker), 0);
    array_push($done, ...array_map('intval', preg_split('/\n/', $lines, flags: PREG_SPLIT_NO_EMPTY)));
}
sort($done);
expect('jobs run', $done, range(0, JOBS - 1));
expect('increments', (int) $cache->get('done'), JOBS);
expect('increments under the lock', (int) $cache->get('guarded'), WORKERS * ROUNDS);
expect("the queue's keys", $redis->connection()->keys('queues:*'), []);

expect('the first add', $cache->add('once', 'first', 600), true);
expect('the second add', $cache->add('once', 'second', 600), false);
$values = array_combine(array_map(fn ($n) => "many:$n", range(1, 100)), array_map(fn ($n) => ['n' => $n], range(1, 100)));
expect('putMany', $cache->putMany($values, 600), true);
expect('many', $cache->many(array_keys($values)), $values);

$page = random_bytes(300_000);
expect('a big put', $cache->put('page', $page, 600), true);
if (!$database) {
    expect('the page is split', isSplit('cache:page'), true);
}
expect('the page', $cache->get('page'), $page);
expect('an add over the page', $cache->add('page', 'small', 600), false);
expect('the page after the add', $cache->get('page'), $page);
