// A split source stays the truth while it is copied into a draft for the destination. It is then held, and
// its descriptor names a ticket; the step that installs the draft uses that up. Whoever ends the hold, the
// owner or anyone after its deadline, ends the source if the ticket was used and releases it if not.

#include "multikey/rename/landing.hpp"
#include "multikey/rename/names.hpp"
#include "multikey/rename/transfer.hpp"
#include "parts/failures.hpp"
#include "parts/index.hpp"
#include "parts/ticket.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan::rename {
namespace {

using parts::Kind;

/// Why the destination cannot have this value; empty if it can.
std::string unfit(const Transfer& transfer) {
  const Site& destination = transfer.destination;
  const Kind kind = transfer.at_source->descriptor->layout.kind;
  if (destination.is_hosted() && (kind != Kind::string || transfer.at_source->expires))
    return refusal(destination, only_text);
  if (split_form(kind).has_plain_form()) return {};
  if (&traits_of(destination.rule) != &split_form(kind))
    return refusal(destination,
                   "a Bloom filter has no plain form, so its name must be under a sharded_bloom rule");
  return destination.rule->active ? "" : io::not_run("the rule of its destination is not active");
}

/// A source stays held until the destination's replicas have the value. Where they cannot get it now, the
/// source is made whole instead, since a parcel waits for them under another name.
io::Task<> avoid_holding_for_long(const Transfer& transfer) {
  Engine& engine = transfer.engine();
  if (parts::share_a_node(engine.sender().topology(), transfer.source.slot(), transfer.destination.slot()))
    co_return {};
  const parts::ReplicaBarrier barrier{engine.sender()};
  const bool replicated = co_await barrier.pass(transfer.destination.slot());
  if (replicated) co_return {};
  const SplitForm& form = split_form(transfer.at_source->descriptor->layout.kind);
  if (!form.has_plain_form()) co_await io::fail(parts::unreplicated());
  co_await form.move_out(engine, transfer.source.key, *transfer.source.rule);
  co_await io::start_over();
  co_return {};
}

class SplitTransfer {
 public:
  explicit SplitTransfer(const Transfer& transfer)
      : transfer_(transfer),
        sender_(transfer.engine().sender()),
        source_(transfer.engine().store(), transfer.at_source),
        barrier_(sender_) {}

  io::Task<bool> run() {
    const auto prepared = co_await io::attempt(prepare());
    if (!prepared) {
      co_await end(false);
      co_await io::fail(harmless(prepared.failure));
    }
    auto landing = co_await io::attempt(land(transfer_.destination, nullptr, delivery()));
    co_await end(!landing || landing->is_done());
    if (!landing) co_await io::fail(landing.failure);
    co_return co_await result_of(*landing);
  }

 private:
  /// Before the landing, a step of unknown outcome has changed nothing that a client can see.
  static io::Failure harmless(const io::Failure& failure) {
    if (failure.is_wrong_type()) return io::Failure{std::string{io::outdated}};
    return failure.may_have_run() ? io::Failure{io::not_run("a node is away")} : failure;
  }

  io::Task<> prepare() {
    co_await split_form(source_.layout().kind).copy(transfer_, source_, copy_);
    expires_ = source_.seen()->expires;
    if (expires_ && transfer_.destination.is_hosted())
      co_await io::fail(refusal(transfer_.destination, only_text));
    if (transfer_.keeps_source) {
      // The copy is of one moment only if the hold has lasted.
      if (source_.is_held()) co_await source_.bind("", source_.seen()->descriptor->deadline);
      co_await source_.release();
    } else {
      entry_ =
          journal::entry_for(transfer_.source, *source_.seen(), transfer_.destination, transfer_.replaces);
      co_await journal::open(sender_, *entry_);
      co_await source_.bind(entry_->ticket(), entry_->deadline);
    }
    co_await copy_.draft->keep_alive();
    io::Task<> securing = copy_.is_plain ? seal() : copy_.draft->secure();
    co_await std::move(securing);
    const bool replicated = co_await barrier_.pass_in_order(transfer_.source.slot());
    if (!replicated) co_await io::fail(parts::unreplicated());
    const bool indexed = co_await parts::index::contains(sender_, copy_.draft->layout.id);
    if (!indexed) co_await io::fail(io::not_run("a flush took some of the value while it was written"));
    if (!copy_.is_plain)
      co_await rules::check_may_split(sender_, transfer_.destination.key, copy_.draft->layout.rule);
    co_return {};
  }

  /// A plain draft waits for no replica. A failover that takes some of it from now on takes the ticket beside
  /// it too, which was opened later; any earlier one shows here.
  io::Task<> seal() {
    const parts::ReplicaBarrier& barrier = copy_.draft->barrier;
    if (!barrier.has_replicas()) co_return {};
    if (!entry_) {
      seal_ = journal::entry_for(transfer_.source, *source_.seen(), transfer_.destination, true).ticket();
      co_await cluster::call(sender_, parts::ticket::open(seal_));
    }
    const bool is_whole = co_await barrier.is_unbroken(copy_.draft->layout.start);
    if (!is_whole) co_await io::fail(parts::unreplicated());
    co_return {};
  }

  [[nodiscard]] Delivery delivery() const {
    return {.draft = &*copy_.draft,
            .is_plain = copy_.is_plain,
            .expiry = parts::Expiry::set(expires_),
            .replaces = transfer_.replaces,
            .entry = entry_ ? &*entry_ : nullptr,
            .seal = seal_};
  }

  /// Never fails: what it leaves undone, others finish after the deadlines.
  io::Task<> end(bool may_have_landed) {
    const auto released = co_await io::attempt(source_.release());
    if (released && entry_) co_await io::attempt(journal::close(sender_, *entry_));
    if (copy_.draft && !may_have_landed) co_await io::attempt(copy_.draft->discard());
    co_return {};
  }

  const Transfer& transfer_;
  cluster::Sender& sender_;
  Hold source_;
  parts::ReplicaBarrier barrier_;
  Copy copy_;
  std::optional<parts::NodeTime> expires_;
  std::optional<journal::Entry> entry_;
  std::string seal_;
};

}  // namespace

io::Task<bool> transfer_split(const Transfer& transfer) {
  if (const std::string error = unfit(transfer); !error.empty()) co_await io::fail(error);
  if (!transfer.keeps_source) co_await avoid_holding_for_long(transfer);
  SplitTransfer steps{transfer};
  co_return co_await steps.run();
}

}  // namespace keyfan::rename
