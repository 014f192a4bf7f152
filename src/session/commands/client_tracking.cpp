// CLIENT TRACKING and its kin. The errors are Redis's.

#include <algorithm>
#include <array>
#include <atomic>

#include "session/commands/common.hpp"
#include "session/session.hpp"
#include "session/tracking/hub.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using tracking::Options;

constexpr std::size_t most_prefixes = 64;

/// The error, if the words are amiss.
std::string read_options(resp::Words words, Options& options) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size();
    if (resp::is(words[i], "redirect") && has_value) {
      if (options.redirect != 0) return "ERR A client can only redirect to a single other client";
      const auto id = resp::to_integer(words[++i]);
      if (!id) return std::string{resp::not_an_integer};
      options.redirect = *id == 0 ? -1 : *id;
    } else if (resp::is(words[i], "prefix") && has_value) {
      options.prefixes.emplace_back(words[++i]);
    } else if (resp::is(words[i], "bcast")) {
      options.broadcasts = true;
    } else if (resp::is(words[i], "optin")) {
      options.opts_in = true;
    } else if (resp::is(words[i], "optout")) {
      options.opts_out = true;
    } else if (resp::is(words[i], "noloop")) {
      options.skips_own = true;
    } else {
      return std::string{resp::syntax_error};
    }
  }
  return {};
}

std::string overlap_in(const std::vector<std::string>& added, const std::vector<std::string>& present) {
  const auto overlap = [](const std::string& a, const std::string& b) {
    return a.starts_with(b) || b.starts_with(a);
  };
  const std::string rule = "'. Prefixes for a single client must not overlap.";
  for (auto prefix = added.begin(); prefix != added.end(); ++prefix) {
    for (const std::string& other : present) {
      if (overlap(*prefix, other))
        return ("ERR Prefix '" + *prefix + "' overlaps with an existing prefix '").append(other).append(rule);
    }
    for (const std::string& other : std::span{prefix + 1, added.end()}) {
      if (overlap(*prefix, other))
        return ("ERR Prefix '" + *prefix + "' overlaps with another provided prefix '")
            .append(other)
            .append(rule);
    }
  }
  return {};
}

/// `present` is null if tracking is off.
std::string conflict_in(const Options& options, const Options* present) {
  const std::string how =
      " before disabling tracking for this client, and then re-enabling it with a different mode.";
  if (!options.broadcasts && !options.prefixes.empty())
    return "ERR PREFIX option requires BCAST mode to be enabled";
  if (present != nullptr && present->broadcasts != options.broadcasts)
    return "ERR You can't switch BCAST mode on/off" + how;
  if (options.broadcasts && (options.opts_in || options.opts_out))
    return "ERR OPTIN and OPTOUT are not compatible with BCAST";
  if (options.opts_in && options.opts_out) return "ERR You can't specify both OPTIN mode and OPTOUT mode";
  if (present != nullptr &&
      ((options.opts_in && present->opts_out) || (options.opts_out && present->opts_in)))
    return "ERR You can't switch OPTIN/OPTOUT mode" + how;
  const std::vector<std::string> earlier =
      present != nullptr ? present->prefixes : std::vector<std::string>{};
  if (options.prefixes.size() + earlier.size() > most_prefixes)
    return "ERR keyfan refuses more than " + std::to_string(most_prefixes) + " prefixes for one client";
  return overlap_in(options.prefixes, earlier);
}

io::Task<Worker*> worker_of(Worker& home, std::int64_t id) {
  std::atomic<Worker*> found = nullptr;
  const Visitor visit = [&found, id](Session& other, Tally& /*tally*/) {
    if (other.id() == id) found = &other.worker();
  };
  co_await visit_clients(home, visit);
  co_return found.load();
}

Reply change(Session& session, Call call) {
  Options options;
  std::string error = read_options(call.words.subspan(3), options);
  if (error.empty() && options.redirect != 0) {
    options.redirect_worker = co_await worker_of(session.worker(), options.redirect);
    if (options.redirect_worker == nullptr) error = "ERR The client ID you want redirect to does not exist";
  }
  const bool is_on = resp::is(call.words[2], "on");
  if (error.empty() && !is_on && !resp::is(call.words[2], "off")) error = resp::syntax_error;
  if (error.empty() && is_on)
    error = conflict_in(options, session.tracking ? &session.tracking->options : nullptr);
  if (!error.empty()) co_return resp::error(error);
  if (!is_on) {
    session.tracking = nullptr;
    co_return resp::ok();
  }

  if (!session.tracking) session.tracking = std::make_shared<tracking::Tracking>(session);
  const std::shared_ptr<tracking::Tracking> own = session.tracking;
  if (options.broadcasts && options.prefixes.empty()) options.prefixes.emplace_back();
  options.prefixes.insert(options.prefixes.end(), own->options.prefixes.begin(), own->options.prefixes.end());
  std::ranges::sort(options.prefixes);
  options.prefixes.erase(std::unique(options.prefixes.begin(), options.prefixes.end()),
                         options.prefixes.end());
  own->options = std::move(options);
  own->is_redirect_broken = false;
  if (!own->options.broadcasts) co_return resp::ok();

  const bool is_heard = co_await tracking::Hub::of(session.worker()).broadcasts().hear_clients();
  if (is_heard || own->needs_broadcasts) {
    own->needs_broadcasts = true;
    co_return resp::ok();
  }
  session.tracking = nullptr;
  co_return resp::error(io::not_run("a node cannot be tracked"));
}

Reply track(Session& session, Call call) {
  session.holds_requests = true;
  auto reply = co_await io::attempt(change(session, call));
  session.holds_requests = false;
  co_return reply ? std::move(*reply) : resp::error(reply.failure.message);
}

/// Tracking::is_ready gives it its effect, which starts at once even inside MULTI.
resp::Frame caching(Session& session, const Call& call) {
  if (!session.tracking) {
    return resp::error(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode "
        "enabled");
  }
  const Options& options = session.tracking->options;
  if (resp::is(call.words[2], "yes"))
    return options.opts_in
               ? resp::ok()
               : resp::error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.");
  if (resp::is(call.words[2], "no"))
    return options.opts_out
               ? resp::ok()
               : resp::error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.");
  return resp::error(resp::syntax_error);
}

resp::Frame getredir(Session& session, const Call& /*call*/) {
  return resp::integer(session.tracking ? session.tracking->options.redirect : -1);
}

resp::Frame trackinginfo(Session& session, const Call& call) {
  const tracking::Tracking* own = session.tracking.get();
  const Options options = own != nullptr ? own->options : Options{.redirect = -1};
  const bool has_chosen = own != nullptr && own->has_chosen;
  const std::array<std::pair<bool, std::string_view>, 9> flags{
      {{own != nullptr, "on"},
       {own == nullptr, "off"},
       {options.broadcasts, "bcast"},
       {options.opts_in, "optin"},
       {options.opts_in && has_chosen, "caching-yes"},
       {options.opts_out, "optout"},
       {options.opts_out && has_chosen, "caching-no"},
       {options.skips_own, "noloop"},
       {own != nullptr && own->is_redirect_broken, "broken_redirect"}}};
  resp::Writer reply{call.protocol};
  reply.map(3).bulk("flags").set(std::ranges::count_if(flags, [](const auto& flag) { return flag.first; }));
  for (const auto& [is_set, name] : flags) {
    if (is_set) reply.bulk(name);
  }
  reply.bulk("redirect").integer(options.redirect).bulk("prefixes").array(options.prefixes.size());
  for (const std::string& prefix : options.prefixes) reply.bulk(prefix);
  return reply.take();
}

constexpr std::array table{
    Local{.name = "client|caching", .answer = caching},
    Local{.name = "client|getredir", .answer = getredir},
    Local{.name = "client|tracking", .run = track},
    Local{.name = "client|trackinginfo", .answer = trackinginfo},
};

}  // namespace

std::span<const Local> tracking_commands() { return table; }

}  // namespace keyfan::server
