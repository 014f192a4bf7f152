// The one place outside their folders that names the forms.

#include "forms/automatic/automatic.hpp"
#include "forms/bloom/bloom.hpp"
#include "forms/bucketed/form.hpp"
#include "forms/chunked/chunked.hpp"
#include "forms/grouped/grouped.hpp"
#include "forms/packed/packed.hpp"
#include "forms/replicated/replicated.hpp"
#include "forms/segmented/segmented.hpp"

namespace keyfan {
namespace {

std::span<const SplitForm* const> split_forms() {
  static const std::array forms{&bucketed::hash_form(), &bucketed::set_form(),   &bucketed::zset_form(),
                                &segmented::form(),     &chunked::string_form(), &chunked::bitmap_form(),
                                &bloom::form()};
  return forms;
}

}  // namespace

const BucketForm& bucket_form() { return packed::form(); }
const HostedForm& hosted_form() { return grouped::form(); }
const HostGuard& host_guard() { return grouped::form(); }

std::span<const Form* const> all_forms() {
  static const auto forms = [] {
    std::vector<const Form*> all{&packed::form(), &grouped::form(), &replicated::form(), &automatic::form()};
    all.insert(all.end(), split_forms().begin(), split_forms().end());
    return all;
  }();
  return forms;
}

const Form& form_of(config::Strategy strategy) {
  static const auto by_strategy = [] {
    std::vector<const Form*> forms(all_forms().size() + 1);
    for (const Form* form : all_forms()) forms.at(static_cast<std::size_t>(form->strategy)) = form;
    return forms;
  }();
  return *by_strategy[static_cast<std::size_t>(strategy)];
}

const SplitForm& split_form(parts::Kind kind) {
  return **std::ranges::find(split_forms(), kind, &SplitForm::kind);
}

}  // namespace keyfan
