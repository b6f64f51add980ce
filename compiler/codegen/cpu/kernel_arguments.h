#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/expr.h"

namespace limber {

// Distinct items, numbered in the order in which they are first asked for.
template <typename Item>
class Numbering {
 public:
  int NumberOf(const Item& item) {
    const auto [entry, is_new] = numbers_.try_emplace(item, items_.size());
    if (is_new) items_.push_back(item);
    return entry->second;
  }
  const std::vector<Item>& items() const { return items_; }

 private:
  absl::flat_hash_map<Item, int> numbers_;
  std::vector<Item> items_;
};

// What a kernel's code refers to by number, so that it does not tell one layer from another.
struct KernelArguments {
  Numbering<Value> buffers;
  Numbering<Dim> sizes;
  Numbering<const FaultText*> faults;
};

}  // namespace limber
