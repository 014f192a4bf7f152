#include "app/admin/key_report.hpp"

#include "app/admin/json.hpp"
#include "insight/advice/whereabouts.hpp"
#include "session/hot_keys.hpp"
#include "session/shared.hpp"

namespace keyfan::server::admin {
namespace {

using io::http::Response;

constexpr std::size_t longest_key = 4096;
constexpr advice::Effort effort{.pieces = 256, .elements = 16};
constexpr std::chrono::milliseconds rest{250};

json::object describe(const advice::Pieces& pieces, const cluster::Topology& map) {
  json::array measured;
  for (const advice::Key& key : pieces.measured) {
    measured.push_back(json::object{{"node", node_of(map, key.name)},
                                    {"slot", number_of(cluster::slot_of(key.name))},
                                    {"type", key.type},
                                    {"length", key.length},
                                    {"memory", key.memory}});
  }
  return {{"role", pieces.role}, {"count", pieces.count}, {"measured", std::move(measured)}};
}

std::string describe(const advice::Found& found, const std::vector<advice::Pieces>& all,
                     const config::Rule* rule, const cluster::Topology& map) {
  const parts::Sighting& seen = *found.seen;
  json::object report{{"slot", number_of(cluster::slot_of(seen.key))},
                      {"node", node_of(map, seen.key)},
                      {"form", found.form}};
  if (rule != nullptr) report["rule"] = hex(rule->name);
  const parts::Sighting& stored = found.holder ? *found.holder : seen;
  if (stored.expires && !stored.expired()) report["ttl_ms"] = (*stored.expires - stored.now).count();
  json::array& pieces = report["pieces"].emplace_array();
  for (const advice::Pieces& some : all) pieces.push_back(describe(some, map));
  return json::serialize(report);
}

}  // namespace

io::Task<Response> KeyReports::answer(std::string_view digits) {
  if (digits.size() > 2 * longest_key) co_return Response{414, "The key is too long.\n"};
  std::string key;
  try {
    boost::algorithm::unhex(digits.begin(), digits.end(), std::back_inserter(key));
  } catch (const boost::algorithm::hex_decode_error&) {
    co_return Response{400, "`hex` must be pairs of hex digits\n"};
  }
  if (key.starts_with(parts::reserved_prefix))
    co_return Response{400,
                       "Names that start with keyfan: are keyfan's own. Give a key as clients name it.\n"};
  if (store_.now() < busy_until_) {
    Response refusal{429, "Another key is being looked up; try again.\n"};
    refusal.headers.emplace_back("Retry-After", "1");
    co_return refusal;
  }

  busy_until_ = io::Instant::max();
  io::Result<std::string> text = co_await io::attempt(report(std::move(key)));
  busy_until_ = store_.now() + rest;
  if (!text) co_await io::fail(text.failure);
  co_return Response{200, std::move(*text), "application/json"};
}

io::Task<std::string> KeyReports::report(std::string key) {
  const std::shared_ptr<const RuleSet> rules = shared_.knowledge().rules;
  if (!rules) co_await io::fail("CLUSTERDOWN keyfan has not reached its cluster yet");
  const LiveRule* rule = rules->find(key);
  const advice::Found found = co_await advice::find_key(store_, rule, key);
  const std::vector<advice::Pieces> all = co_await advice::measure_pieces(store_.sender(), found, effort);
  co_return describe(found, all, RuleFinder{shared_}.find(key), store_.sender().topology());
}

}  // namespace keyfan::server::admin
