#pragma once

#include <string>

#include "absl/status/status.h"
#include "compiler/backends/routine_call.h"
#include "compiler/target.h"

// Bringing the factors of a product into the types and the layout that some tile multiplies.
namespace limber {

// A sum of at most this many products of two levels of bytes fits in int32.
inline constexpr int64_t kMostByteProducts = INT32_MAX / (255 * 255);

// Declines factors that no tile takes in any form.
absl::Status CheckTypes(const composite::Factor& left, const composite::Factor& right);

// Whether rounding the activations to multiply by these weights, [batches, depth, columns], saves
// more time than it takes.
bool IsWorthRounding(const composite::Factor& weights);

// The same level from a byte of either sign, given that its zero point gets the same treatment.
Expr WithSignOf(DType dtype, Expr byte);

// As uint8 with a zero point.
composite::Factor AsUnsignedBytes(Builder& op, const composite::Factor& bytes);

// The right factor, [batches, depth, columns], for a tile whose left one is float32, or is bytes if
// `wants_bytes`. Integers become int8, which have a zero point only if they need one.
composite::Factor AsWeights(Builder& op, const composite::Factor& right, Precision precision,
                            bool wants_bytes);

// [batches, panels, steps, cpu::kPanelWidth], for a left factor of `left_type`. The depth is
// `runs`[0] runs of length `runs`[1], each of which is padded to whole steps. By default it is one.
Value PackPanels(Builder& op, Value right, DType left_type = DType::kFloat32, Shape runs = {});

// The element at a depth and a column of one matrix of `dtype`, from its panels.
Expr FromPanels(Value panels, DType dtype, Expr k, Expr column);

// Of each column of integer weights, [batches, panels, cpu::kPanelWidth].
Value ColumnSums(Builder& op, Value right);

// The right factor is [batches, depth, columns]. The left one has the depth last, and is rounded
// with one scale for all the axes from `first_shared_axis` on.
class TiledProduct {
 public:
  struct Options {
    Precision precision;
    Dim run_length;
    Dim left_runs = 1;   // in its last axis
    Dim right_runs = 1;  // in its depth
    int first_shared_axis;
    bool has_pair_tile = false;
    Value family;  // if it has siblings: see AsPairs
  };

  TiledProduct(Builder& op, const composite::Factor& left, const composite::Factor& right,
               const Options& options);

  const composite::Factor& left() const { return left_; }
  const composite::Factor& right() const { return right_; }
  DType sum_type() const { return IsFloat(left_.dtype()) ? DType::kFloat32 : DType::kInt32; }
  std::string NameOf(std::string_view routine) const;

  // The left values with each run padded to whole steps, as `padded_run_length` is.
  Value PaddedLeft(Builder& op) const;
  Dim padded_run_length() const;
  Value Panels(Builder& op) const {
    return PackPanels(op, right_.values, left_.dtype(), {options_.right_runs, options_.run_length});
  }
  cpu::ZeroPointsOf<Symbolic> ZeroPoints(Builder& op) const;
  cpu::BalanceOf<Symbolic> Balance(Builder& op, Value panels) const;

  // The total of the levels of each run of the left factor, if the right one has a zero point.
  Value RunTotals(Builder& op) const;

  // The product's element, from the routine's `sum`. `left_total` is asked for the total of the
  // levels that went into it, if that is needed.
  Expr Finish(Expr sum, const Index& in_left, const Index& in_right,
              absl::FunctionRef<Expr()> left_total) const;

 private:
  composite::Factor left_;
  composite::Factor right_;
  Options options_;
};

}  // namespace limber
