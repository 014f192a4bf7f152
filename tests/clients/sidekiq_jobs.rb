# A Sidekiq server on three queues, and its caller, in the database TEST_DATABASE. The argument is PORT.

require 'sidekiq/cli'
require 'sidekiq/api'
require 'stringio'

QUEUES = %w[critical default low].freeze
JOBS = 120
SENT = Thread::Queue.new
ERRORS = Thread::Queue.new
LOG = StringIO.new

Sidekiq.redis = { url: "redis://127.0.0.1:#{ARGV[0]}/#{ENV.fetch('TEST_DATABASE')}" }
Redis.silence_deprecations = true

# Sidekiq logs most errors of Redis and goes on.
Sidekiq.logger = Sidekiq::Logger.new(LOG, level: :error)
Sidekiq.error_handlers.replace([->(error, _) { ERRORS << error.message }])

# Only for speed: poll often, and add no random seconds before the first poll or a retry.
Sidekiq.options[:poll_interval_average] = 0.2
[Sidekiq::Scheduled::Poller, Sidekiq::JobRetry].each { |part| part.define_method(:rand) { |*| 0 } }

class Send
  include Sidekiq::Worker
  sidekiq_retry_in { 1 }

  def perform(number)
    raise 'try again' if number % 10 == 0 && Sidekiq.redis { |redis| redis.incr("attempts:#{number}") } == 1

    SENT << number
  end
end

class Doomed
  include Sidekiq::Worker
  sidekiq_options retry: 0

  def perform = raise('give up')
end

def expect(what, got, wanted)
  raise "#{what}: got #{got.inspect}" unless got == wanted
end

def wait_until(what)
  deadline = Time.now + 60
  until yield
    raise "timed out waiting until #{what}\n#{drain(ERRORS).tally}\n#{LOG.string}" if Time.now > deadline

    sleep 0.02
  end
end

def drain(queue) = Array.new(queue.size) { queue.pop }
def sender(number) = Send.set(queue: QUEUES[number % 3])
def queue_sizes = QUEUES.map { |name| Sidekiq::Queue.new(name).size }

30.times { |n| sender(n).perform_async(n) }
Sidekiq::Client.push_bulk('class' => Send, 'queue' => 'low', 'args' => (30...60).map { |n| [n] })
expect('jobs stored', queue_sizes, [10, 10, 40])
later = Send.perform_in(3600, -1)

server = Sidekiq::CLI.instance
server.parse(['--require', __FILE__, *QUEUES.flat_map { |name| ['--queue', name] }])

Thread.abort_on_exception = true
Thread.new do
  wait_until('the heartbeat names the queues') { Sidekiq::ProcessSet.new(false).map { |one| one['queues'] } == [QUEUES] }
  wait_until('the stored jobs have run') { SENT.size >= 54 }
  (60...90).each { |n| sender(n).perform_async(n) }
  (90...JOBS).each { |n| sender(n).perform_in(0.5, n) }
  Doomed.perform_async
  wait_until('all jobs have run') { SENT.size >= JOBS && Sidekiq::DeadSet.new.size == 1 }
  Process.kill('TERM', Process.pid)
end

begin
  server.run(boot_app: false)
rescue SystemExit => e
  expect("the server's exit code", e.status, 0)
end

expect('jobs run', drain(SENT).sort, (0...JOBS).to_a)
expect('errors', drain(ERRORS).tally, { 'try again' => JOBS / 10, 'give up' => 1 })
expect('the log', LOG.string, '')
expect('jobs left', queue_sizes, [0, 0, 0])
expect('retries left', Sidekiq::RetrySet.new.size, 0)
expect('scheduled jobs left', Sidekiq::ScheduledSet.new.map(&:jid), [later])
expect('dead jobs', Sidekiq::DeadSet.new.map(&:klass), ['Doomed'])

Sidekiq::Launcher.flush_stats
wait_until('the statistics count every attempt') do
  stats = Sidekiq::Stats.new
  [stats.processed, stats.failed] == [JOBS + JOBS / 10 + 1, JOBS / 10 + 1]
end
