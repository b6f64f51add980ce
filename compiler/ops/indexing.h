#pragma once

#include <optional>

#include "compiler/ir/builder.h"

// Reading and writing at indices that are data. A negative index counts from the end, and one that
// is out of range fails the run.
namespace limber {

// x[..., indices, ...]: the axes of `indices` take the place of `axis`.
Value Gather(Builder& op, Value x, Value indices, int64_t axis);

// result[at] = x[at, but for indices[at] on `axis`]
Value GatherElements(Builder& op, Value x, Value indices, int64_t axis);

// The last axis of `indices` holds `depth` coordinates, for the axes of `x` after the first
// `batch_rank`, which the two share.
Value GatherNd(Builder& op, Value x, Value indices, int depth, int batch_rank);

// The inverses of those two. With `combine`, an update is combined with what is there.
Value ScatterElements(Builder& op, Value x, Value indices, Value updates, int64_t axis,
                      std::optional<Op> combine);
Value ScatterNd(Builder& op, Value x, Value indices, Value updates, std::optional<Op> combine);

// Writes `rows` into `cache` along `axis`, from a start of each batch entry's own (or from 0),
// wrapping around if `circular`.
Value WriteRows(Builder& op, Value cache, Value rows, Value starts, int64_t axis, bool circular);

}  // namespace limber
