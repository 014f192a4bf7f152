#pragma once

#include <any>
#include <memory>
#include <vector>

namespace keyfan::io {

/// One object of each type that is asked for, made at first use. It stays where it is.
class Locals {
 public:
  template <class T>
  T& get() {
    for (std::any& item : items_) {
      if (auto* found = std::any_cast<std::shared_ptr<T>>(&item)) return **found;
    }
    return *std::any_cast<std::shared_ptr<T>>(items_.emplace_back(std::make_shared<T>()));
  }

 private:
  std::vector<std::any> items_;
};

}  // namespace keyfan::io
