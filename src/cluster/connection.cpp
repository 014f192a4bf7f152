#include "cluster/connection.hpp"

#include <algorithm>
#include <limits>

#include "cluster/topology.hpp"
#include "config/tls.hpp"
#include "io/prefetch.hpp"
#include "resp/request_parser.hpp"
#include "resp/writer.hpp"

namespace keyfan::cluster {
namespace {

constexpr std::string_view asking = "*1\r\n$6\r\nASKING\r\n";
constexpr std::string_view ask_id = "*2\r\n$7\r\nCLUSTER\r\n$4\r\nMYID\r\n";
/// Stands for the id of a server that is in no cluster.
constexpr std::string_view no_id = "none";

/// How many replies ahead a request is fetched into the processor's cache, which it has left while it waited.
constexpr std::size_t look_ahead = 4;
constexpr std::size_t big_reply = std::size_t{64} << 10;
/// The most memory that an announced length reserves at once.
constexpr std::size_t largest_reservation = std::size_t{513} << 20;

/// Owners keep their notes just behind a request.
[[gnu::always_inline]] inline void prefetch(const Request* request) {
  if (request != nullptr) io::prefetch<2 * sizeof(Request) + 32>(request);
}

/// One command that logs in, chooses the protocol, and shows that the node answers.
std::string greeting(resp::Protocol protocol, const config::ClusterSettings& settings) {
  std::vector<std::string_view> words;
  if (protocol == resp::Protocol::resp3) words = {"HELLO", "3"};
  const std::string password = settings.present_password();
  if (!settings.username.empty() || !password.empty()) {
    words.emplace_back("AUTH");
    words.push_back(settings.username.empty() ? "default" : std::string_view{settings.username});
    words.emplace_back(password);
  }
  if (words.empty()) words = {"PING"};
  resp::Writer writer;
  writer.array(words.size());
  for (const std::string_view word : words) writer.bulk(word);
  return writer.take();
}

/// Whether an error to AUTH or PING turns the connection away. Others, such as LOADING or BUSY, tell the
/// state of a node that will answer each command for itself.
bool turns_away(std::string_view error) {
  return error.starts_with("-ERR") || error.starts_with("-DENIED") || error.starts_with("-NOAUTH") ||
         error.starts_with("-WRONGPASS");
}

/// The reply to a request whose preamble has failed. If an EXEC ran all the same, it must not be sent again.
io::Bytes verdict(io::Bytes error, std::string_view last) {
  if (!last.starts_with('*') || resp::is_null(last)) return error;
  return io::Bytes::copy(resp::error(io::unknown_outcome(resp::payload(error.view()))));
}

}  // namespace

Connection::Connection(io::Loop& loop, Listener& listener, const config::Address& address,
                       resp::Protocol protocol, const config::ClusterSettings& settings, const Topology* map)
    : loop_(loop),
      listener_(listener),
      traffic_(Traffic::with(address)),
      channel_(loop, *this, address.host, address.port,
               config::context_of(settings.tls, io::TlsContext::Side::client).get()),
      protocol_(protocol),
      address_(address),
      map_(map) {
  write(greeting(protocol, settings));
  owe(Role::handshake);
  if (map_ == nullptr) return;
  write(ask_id);
  owe(Role::identity);
}

Connection::~Connection() {
  if (destroyed_ != nullptr) *destroyed_ = true;
}

void Connection::send_asking(Request& request) {
  io::Bytes rest = request.wire;
  bool in_transaction = false;  // ASKING covers one command, or a whole MULTI.
  for (std::uint32_t i = 0; i <= request.preamble; ++i) {
    if (!in_transaction) {
      write(asking);
      owe(Role::permission);
    }
    if (i == request.preamble) break;
    resp::RequestParser::Parsed command;
    resp::RequestParser{}.parse(rest.view(), command,
                                {.word_size = std::numeric_limits<std::int32_t>::max()});
    const std::string_view name = command.words.at(0);
    in_transaction = resp::is(name, "multi") || (in_transaction && !resp::is(name, "exec"));
    write(rest.slice(0, command.size));
    owe(Role::preamble);
    rest.remove_prefix(command.size);
  }
  write(rest);
  owe(Role::answer, &request);
}

std::vector<Request*> Connection::abandon(io::Instant limit) {
  std::vector<Request*> requests;
  for (Owed& owed : std::span{owed_}.subspan(head_)) {
    if (owed.request != nullptr && owed.request->progress.submitted < limit)
      requests.push_back(std::exchange(owed.request, nullptr));
  }
  abandoned_ += requests.size();
  return requests;
}

std::vector<Request*> Connection::withdraw(const std::function<bool(const Request&)>& is_chosen) {
  std::vector<Request*> requests;
  for (Owed& owed : std::span{owed_}.subspan(head_)) {
    if (owed.request == nullptr || !is_chosen(*owed.request)) continue;
    requests.push_back(std::exchange(owed.request, nullptr));
    owed.role = Role::withdrawn;
  }
  return requests;
}

bool Connection::is_deserted() const {
  return std::ranges::find(owed_.begin() + static_cast<std::ptrdiff_t>(head_), owed_.end(), Role::answer,
                           &Owed::role) == owed_.end();
}

void Connection::ask_name() {
  write(std::string_view{"*2\r\n$6\r\nCLIENT\r\n$4\r\nINFO\r\n"});
  owe(Role::name);
}

void Connection::named(std::string_view reply) {
  for (std::string_view fields = resp::payload(reply); !fields.empty() && !resp::is_error(reply);) {
    std::string_view value = resp::next_word(fields);
    const std::string_view field = resp::next_word(value, '=');
    // After a restart, the id alone could be anyone's. A verbatim string starts with its format.
    if (field == "id" || field == "txt:id") name_.insert(name_.end(), {"ID", std::string{value}});
    if (field == "addr") name_.insert(name_.end(), {"ADDR", std::string{value}});
  }
}

Connection::Eviction Connection::evict(const Connection& other) {
  if (other.name_.empty()) return Eviction::refused;
  if (other.name_ == evicted_ || eviction_ == Eviction::pending) return eviction_;
  evicted_ = other.name_;
  std::vector<std::string_view> words{"CLIENT", "KILL"};
  words.insert(words.end(), evicted_.begin(), evicted_.end());
  write(resp::request(words));
  owe(Role::eviction);
  return eviction_ = Eviction::pending;
}

void Connection::allow_replica() {
  write(std::string_view{"*1\r\n$8\r\nREADONLY\r\n"});
  owe(Role::permission);
}

void Connection::list_unanswered(std::vector<const Request*>& requests) const {
  for (const Owed& owed : std::span{owed_}.subspan(head_)) {
    if (owed.request != nullptr) requests.push_back(owed.request);
  }
}

io::Duration Connection::age(io::Duration elapsed) {
  silence_ = std::exchange(progressed_, false) || !owes_reply() ? io::Duration{} : silence_ + elapsed;
  return silence_;
}

void Connection::on_sent() {
  if (owes_reply() && written_ < owed_[head_].end) progressed_ = true;
  const std::uint64_t before = std::exchange(written_, queued_ - channel_.unsent());
  traffic_.bytes_sent.add(static_cast<std::int64_t>(written_ - before));
}

void Connection::on_broken(const std::string& cause) { listener_.on_lost(*this, cause); }

void Connection::on_input() {
  progressed_ = true;
  if (owes_reply()) quickest_ = std::min(quickest_, loop_.recent() - owed_[head_].since);
  for (std::size_t i = head_; i < std::min(owed_.size(), head_ + look_ahead + 1); ++i)
    prefetch(owed_[i].request);
  io::Input& input = channel_.input();
  traffic_.bytes_received.add(static_cast<std::int64_t>(input.size() - std::exchange(unframed_, 0)));
  while (input.size() > 0) {
    const auto [status, size] = framer_.scan(input.view());
    if (status == resp::Framer::Status::broken) return on_broken("its reply is not RESP");
    if (status == resp::Framer::Status::incomplete) {
      unframed_ = input.size();
      if (size <= big_reply) return;
      const Request* request = owes_reply() ? owed_[head_].request : nullptr;
      const bool may_divert = request != nullptr && request->may_divert && input.view().starts_with('$');
      return channel_.expect(std::min(size, input.size() + largest_reservation), may_divert);
    }
    if (size > big_reply) [[unlikely]] {
      std::unique_ptr<io::Diversion> diversion = channel_.take_diversion();
      if (diversion && owed_[head_].request != nullptr)
        owed_[head_].request->diversion = std::move(diversion);
    }
    bool destroyed = false;
    destroyed_ = &destroyed;
    received(input.take(size));
    if (destroyed) return;
    destroyed_ = nullptr;
  }
}

void Connection::received(io::Bytes frame) {
  if (!owes_reply() || frame.view().starts_with('>')) return listener_.on_unasked(*this, std::move(frame));
  const Owed owed = owed_[head_++];
  if (head_ + look_ahead < owed_.size()) prefetch(owed_[head_ + look_ahead].request);
  if (2 * head_ >= owed_.size() && (head_ == owed_.size() || head_ >= 1024)) {
    owed_.erase(owed_.begin(), owed_.begin() + static_cast<std::ptrdiff_t>(head_));
    head_ = 0;
  }
  switch (owed.role) {
    case Role::answer:
      if (!preamble_error_.empty()) frame = verdict(std::exchange(preamble_error_, {}), frame.view());
      if (owed.request == nullptr) --abandoned_;
      return listener_.on_reply(*this, owed.request, std::move(frame));
    case Role::preamble:
      if (preamble_error_.empty() && resp::is_error(frame.view())) preamble_error_ = std::move(frame);
      return;
    case Role::handshake:
      return greeted(frame.view());
    case Role::identity:
      return identified(frame.view());
    case Role::name:
      return named(frame.view());
    case Role::eviction:
      eviction_ = resp::is_error(frame.view()) ? Eviction::refused : Eviction::done;
      return;
    case Role::withdrawn:
      preamble_error_ = {};
      return;
    case Role::permission:
      return;
  }
}

void Connection::greeted(std::string_view reply) {
  if (resp::is_error(reply) && (protocol_ == resp::Protocol::resp3 || turns_away(reply))) {
    // The error for an unknown command goes on to repeat its arguments, the password among them.
    const std::string_view error = resp::payload(reply);
    return on_broken(std::string{error.substr(0, error.find(", with args"))});
  }
  if (map_ != nullptr) return;
  ready_ = true;
  listener_.on_ready(*this);
}

void Connection::identified(std::string_view reply) {
  const std::string_view text = resp::payload(reply);
  if (!resp::is_error(reply)) {
    id_ = text;
  } else if (text.starts_with("LOADING ")) {
    return on_broken(std::string{text});  // It could turn out to be anyone.
  } else if (text.ends_with("cluster support disabled")) {
    id_ = no_id;
  }
  if (const std::string cause = objection(); !cause.empty()) return on_broken(cause);
  ready_ = true;
  listener_.on_ready(*this);
}

std::string Connection::objection() const {
  if (id_.empty() || map_->admits(address_, id_)) return {};
  return "a server that is not of this cluster has its address now, with node id " + id_;
}

}  // namespace keyfan::cluster
