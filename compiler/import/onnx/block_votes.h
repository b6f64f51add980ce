#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ir/value.h"

namespace limber::onnx_import {

// ONNX Runtime puts as many channels in a block as a vector register holds floats.
inline constexpr int64_t kNarrowBlock = 8;
inline constexpr int64_t kWideBlock = 16;

// Tells from the weights of convolutions in which size of block they lie.
//
// Take 16 filters as rows of 8 weights. In narrow blocks, a column has one filter in the first half
// of the rows and another in the second. In wide blocks, it has them in the even and the odd rows.
// Trained filters differ in magnitude, so the right split shows more contrast than the wrong one. A
// third split, by half and parity together, is wrong for both sizes and shows what chance does.
class BlockVotes {
 public:
  // `filters` is a constant, as its file holds it.
  void Add(Value filters);

  // The size that has won far more often than chance allows, if one has.
  std::optional<int64_t> Winner() const;

 private:
  int64_t narrow_ = 0;
  int64_t wide_ = 0;
  int64_t neither_ = 0;
};

}  // namespace limber::onnx_import
