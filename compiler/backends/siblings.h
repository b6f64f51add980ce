#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

namespace limber {

// So many products of one left factor go together. All their results are in memory at once.
inline constexpr size_t kMostSiblings = 4;

// Finds the matmuls that multiply one left factor by constant floats, such as those of Q, K and V.
class Siblings {
 public:
  struct Family {
    // The weights of all, side by side.
    Value Joined(Builder& op) const;

    Dim columns = 0;
    std::vector<std::pair<Expr, Shape>> weights;  // the element and the shape of each
    Value shared;                                 // what the first to be lowered has made for all
  };

  struct Member {
    std::shared_ptr<Family> family;
    Dim first_column;
  };

  Siblings(Graph& graph, absl::FunctionRef<bool(const composite::MatMul&)> takes_part);

  // Absent if it has none. Each matmul may ask once.
  std::optional<Member> Take(const composite::MatMul& matmul);

 private:
  absl::flat_hash_map<const composite::MatMul*, Member> members_;
};

}  // namespace limber
