#include "compiler/ops/selection.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/counting.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/searching.h"

namespace limber::torch_import {
namespace {

Ranking Sorted(Builder& op, AtenNode& node) {
  node.Ignore({"stable"});  // It always is.
  const Value x = WithAnAxis(op, node.self());
  const int64_t axis = node.Int("dim", -1);
  return TopK(op, x, x.dim(axis), axis, node.Flag("descending"));
}

Outputs AdaptSort(Builder& op, AtenNode& node) {
  const auto [values, positions] = Sorted(op, node);
  return Values{values, positions};
}

Outputs AdaptTopK(Builder& op, AtenNode& node) {
  node.Ignore({"sorted"});
  const auto [values, positions] = TopK(op, WithAnAxis(op, node.self()), node.Size(op, "k"),
                                        node.Int("dim", -1), node.Flag("largest", true));
  return Values{values, positions};
}

Adapter Searching(std::string_view rows_name) {
  return [=](Builder& op, AtenNode& node) {
    node.Ignore({"out_int32"});
    const DType dtype = CommonType(node, {node.Get(rows_name), node.Get("self")});
    Value rows = AsTensor(op, node.Get(rows_name), dtype);
    if (const Value order = node.OptionalTensor("sorter"))
      rows = GatherElements(op, rows, order, -1);
    const bool right = node.Flag("right");
    const bool after_equals = node.Choice("side", {"left", "right"}) == 1 || right;
    return Convert(op, SearchSorted(op, rows, AsTensor(op, node.Get("self"), dtype), after_equals),
                   node.dtype());
  };
}

Outputs AdaptIsIn(Builder& op, AtenNode& node) {
  node.Ignore({"assume_unique"});
  const Operand sought = node.Get(node.Has("element") ? "element" : "elements");
  const Operand among = node.Get(node.Has("test_element") ? "test_element" : "test_elements");
  const DType dtype = CommonType(node, {sought, among});
  const Value x = AsTensor(op, sought, dtype);
  const Value set = AsTensor(op, among, dtype);
  const Condition inverts(node.Flag("invert"));
  return op.Generate(DType::kBool, x.shape(), [&](const Index& at) {
    return Reduce(Op::kMaximum, set.shape(), [&](const Index& k) { return Eq(x[at], set[k]); }) ^
           inverts;
  });
}

Adapter Merging(bool only_neighbors) {
  return [=](Builder& op, AtenNode& node) {
    node.Ignore({"sorted"});
    const Value x = node.self();
    const bool is_flat = !node.Has("dim");
    const Distinct distinct =
        Unique(op, is_flat ? Reshape(op, x, {x.count()}) : x, node.Int("dim", 0),
               {.merges_nans = false, .merges_only_neighbors = only_neighbors});
    Values results = {distinct.values, {}, {}};
    if (node.Flag("return_inverse"))
      results[1] = is_flat ? Reshape(op, distinct.inverse, x.shape()) : distinct.inverse;
    if (node.Flag("return_counts")) results[2] = distinct.counts;
    return results;
  };
}

Outputs AdaptNonZeroStatic(Builder& op, AtenNode& node) {
  const Value found = NonZero(op, node.self());
  const Shape shape = ValidShape(op, {node.Size(op, "size"), found.dim(0)});
  const Dim filler = node.Size(op, "fill_value", -1);
  return op.Generate(DType::kInt64, shape, [&](const Index& at) {
    return If(at[0] < found.dim(1), found[{at[1], at[0]}], filler);
  });
}

Adapter ListingTriangle(bool upper) {
  return [=](Builder& op, AtenNode& node) {
    const Dim rows = node.Size(op, "row");
    const Dim columns = node.Size(op, "col");
    return Convert(op, TriangleIndices(op, rows, columns, node.Size(op, "offset", 0), upper),
                   node.dtype());
  };
}

const AtenFamily kFamily("Sorting and searching",
                         {
                             {"argsort", [](Builder& op,
                                            AtenNode& node) { return Sorted(op, node).positions; }},
                             {"bucketize", Searching("boundaries")},
                             {"isin", AdaptIsIn},
                             {"msort",
                              [](Builder& op, AtenNode& node) {
                                const Value x = WithAnAxis(op, node.self());
                                return TopK(op, x, x.dim(0), 0, /*greatest=*/false).values;
                              }},
                             {"nonzero_static", AdaptNonZeroStatic},
                             {"searchsorted", Searching("sorted_sequence")},
                             {"sort", AdaptSort},
                             {"topk", AdaptTopK},
                             {"tril_indices", ListingTriangle(/*upper=*/false)},
                             {"triu_indices", ListingTriangle(/*upper=*/true)},
                             {"_unique2 unique_dim", Merging(/*only_neighbors=*/false)},
                             {"unique_consecutive", Merging(/*only_neighbors=*/true)},
                         });

}  // namespace
}  // namespace limber::torch_import
