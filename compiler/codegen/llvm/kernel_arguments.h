#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/graph.h"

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
  // Under a number of its own, for a callee that takes its arguments by position.
  void Append(const Item& item) { items_.push_back(item); }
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

// How one node calls its kernel.
struct KernelUse {
  uint32_t kernel;
  KernelArguments arguments;
  Dim operations;
};

// A word for what a Generate, an Update or a Call does, to name its kernel by.
std::string_view KindOf(const Node& node);

// Stands for a kernel's name in its code, so that equal kernels are equal strings.
inline constexpr std::string_view kKernelPlaceholder = "@KERNEL";

}  // namespace limber
