#pragma once

#include <cstdint>

#include "compiler/ir/model_error.h"

namespace limber::onnx_import {

inline constexpr int kNewestOpset = 26;

// Of subgraphs and function calls together.
inline constexpr int kMaxGraphNesting = 100;

// With every call of a function expanded.
inline constexpr int64_t kMaxNodes = 2'000'000;

// How many copies of a node there may be for the different ranks of what it reads.
inline constexpr int kMaxVersions = 64;

// A refusal that stands even where it concerns one branch only, since the model may well be right.
class HardError : public ModelError {
 public:
  using ModelError::ModelError;
};

template <typename... Parts>
void Insist(bool holds, const Parts&... parts) {
  if (!holds) throw HardError(absl::StrCat(parts...));
}

}  // namespace limber::onnx_import
