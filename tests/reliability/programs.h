#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "vm/program_file.h"
#include "vm/session.h"

// Running the programs of tests/released, and checking their results.
namespace limber {

inline std::string ReleasedPath(std::string_view name, uint32_t version = vm::kFormatVersion) {
  return absl::StrCat("tests/released/", version, "/", name, ".vmb");
}

inline absl::Status RunScorer(Session& session, const std::vector<int64_t>& ids) {
  const auto outputs = session.Run({TensorView{DType::kInt64, {std::ssize(ids)}, ids.data()}});
  if (!outputs.ok()) return outputs.status();
  const absl::Span<float> scores = std::get<Tensor>((*outputs)[0]).elements<float>();
  std::vector<int64_t> nonzero;
  bool right = scores.size() == 16 * ids.size();
  for (size_t i = 0; right && i < ids.size(); ++i) {
    for (int j = 0; j < 16; ++j) right &= scores[16 * i + j] == j * (64 * ids[i] + 28);
    if (ids[i] != 0) nonzero.push_back(i);
  }
  right &= std::get<Tensor>((*outputs)[1]).elements<int64_t>() == absl::MakeSpan(nonzero);
  return right ? absl::OkStatus() : absl::InternalError("wrong result");
}

// Appends `columns` ones to a state that holds only ones.
inline absl::Status RunAppender(Session& session, int64_t columns, State* state = nullptr) {
  const std::vector<float> ones(columns, 1);
  const int64_t trips = 3;
  const int64_t expected = (state == nullptr ? session.StateLength() : state->length()) + columns;
  const auto outputs = session.Run({TensorView{DType::kFloat32, {1, columns}, ones.data()},
                                    TensorView{DType::kInt64, {}, &trips}},
                                   {.state = state});
  if (!outputs.ok()) return outputs.status();
  const Sequence& multiples = std::get<Sequence>((*outputs)[1]);
  const bool right = std::get<Tensor>((*outputs)[0]).elements<float>()[0] == expected &&
                     multiples.size() == trips && multiples[2].elements<float>().back() == 3;
  return right ? absl::OkStatus() : absl::InternalError("wrong result");
}

}  // namespace limber
