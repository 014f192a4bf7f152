#include "cluster/map_reader.hpp"

#include <algorithm>

namespace keyfan::cluster {
namespace {

using namespace std::chrono_literals;

constexpr io::Duration shortest_gap = 100ms;
constexpr io::Duration longest_gap = 5s;
/// After this many rounds without a map, the known primaries may no longer be the cluster.
constexpr std::uint64_t rounds_before_seeds = 3;
constexpr std::uint64_t rounds_of_silence = 50;

}  // namespace

MapReader::Question::Question(MapReader& owner, Address asked)
    : reader(owner), address(std::move(asked)), round(owner.round_) {
  wire = io::Bytes::copy("*2\r\n$7\r\nCLUSTER\r\n$5\r\nSLOTS\r\n");
  node = &address;
  patient = false;
}

MapReader::MapReader(Sender& sender, Listener& listener, std::vector<Address> seeds)
    : sender_(sender), listener_(listener), seeds_(std::move(seeds)), timers_(sender.clock()) {
  schedule(sender_.clock().now());
}

void MapReader::refresh(const Address* source) {
  if (source != nullptr) preferred_ = *source;
  wanted_ = true;
  schedule(last_round_ + shortest_gap);
}

void MapReader::schedule(io::Instant when) {
  if (next_round_ && *next_round_ <= when) return;
  next_round_ = when;
  timers_.after(when - sender_.clock().now(), [this, when] {
    if (next_round_ != when) return;
    next_round_.reset();
    const bool satisfied = !wanted_ && answered_round_ == round_;
    if (satisfied && when < last_round_ + longest_gap) return schedule(last_round_ + longest_gap);
    run_round();
  });
}

void MapReader::run_round() {
  ++round_;
  wanted_ = false;
  last_round_ = sender_.clock().now();
  schedule(last_round_ + shortest_gap);

  const std::optional<Address> source = next_primary();
  if (source) ask(*source);
  if (source && round_ - answered_round_ <= rounds_before_seeds) return;
  for (const Primary& primary : sender_.topology().primaries()) {
    for (const Address& replica : primary.replicas) ask(replica);
  }
  for (const Address& seed : seeds_) ask(seed);
  if ((round_ - answered_round_) % rounds_of_silence == 0) listener_.on_silence();
}

bool MapReader::is_silent() const { return round_ - answered_round_ >= rounds_of_silence; }

std::optional<Address> MapReader::next_primary() {
  const auto is_fit = [this](const Address& node) { return !is_asked(node) && !listener_.is_suspect(node); };
  if (auto preferred = std::exchange(preferred_, {}); preferred && is_fit(*preferred)) return preferred;
  const std::vector<Primary>& primaries = sender_.topology().primaries();
  for (std::size_t i = 0; i < primaries.size(); ++i) {
    const Address& node = primaries[turn_++ % primaries.size()].address;
    if (is_fit(node)) return node;
  }
  return std::nullopt;
}

bool MapReader::is_asked(const Address& node) const {
  return std::ranges::find(questions_, node, &Question::address) != questions_.end();
}

void MapReader::ask(const Address& node) {
  if (!is_asked(node)) sender_.submit(questions_.emplace_back(*this, node));
}

void MapReader::answered(Question& question, std::string_view reply) {
  std::optional<Topology> topology;
  if (question.round > answered_round_)
    topology = Topology::parse(resp::Value::parse(reply), question.address);
  // A primary of the present map has shown its id, and may have handed all its slots to new nodes.
  const Topology& present = sender_.topology();
  const bool is_known = std::ranges::count(present.primaries(), question.address, &Primary::address) > 0;
  if (topology && !is_known && !present.is_akin(*topology)) topology.reset();
  if (topology) answered_round_ = question.round;
  questions_.remove_if([&](const Question& other) { return &other == &question; });
  if (topology) listener_.on_map(std::move(*topology));
}

}  // namespace keyfan::cluster
