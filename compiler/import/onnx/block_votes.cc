#include "compiler/import/onnx/block_votes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace limber::onnx_import {
namespace {

// A winner has this many times the votes of the runner-up, and leads it by this many standard
// deviations of a fair coin, which chance does once in a billion times.
constexpr int64_t kLeastRatio = 2;
constexpr double kLeastDeviations = 6;

// For each split of the rows, a column's magnitudes on one side less those on the other.
struct Contrasts {
  double halves = 0;
  double parities = 0;
  double both = 0;
};

std::array<Contrasts, kNarrowBlock> ContrastsOf(absl::Span<const std::byte> filters) {
  std::array<Contrasts, kNarrowBlock> columns;
  std::array<float, kNarrowBlock> weights;
  const size_t rows = filters.size() / sizeof(weights);
  for (size_t row = 0; row < rows; ++row) {
    std::memcpy(weights.data(), &filters[row * sizeof(weights)], sizeof(weights));
    const double half = row < rows / 2 ? 1 : -1;
    const double parity = row % 2 == 0 ? 1 : -1;
    for (size_t i = 0; i < weights.size(); ++i) {
      const double magnitude = std::abs(weights[i]);
      columns[i].halves += half * magnitude;
      columns[i].parities += parity * magnitude;
      columns[i].both += half * parity * magnitude;
    }
  }
  return columns;
}

bool Beats(int64_t votes, int64_t runner_up) {
  const auto lead = static_cast<double>(votes - runner_up);
  return votes >= kLeastRatio * runner_up &&
         lead > kLeastDeviations * std::sqrt(static_cast<double>(votes + runner_up));
}

}  // namespace

void BlockVotes::Add(Value filters) {
  const int64_t sets = filters.dim(0).constant().value_or(0) / kWideBlock;
  if (filters.dtype() != DType::kFloat32 || sets == 0) return;
  const size_t set_bytes = filters.bytes().size() / sets;
  for (int64_t set = 0; set < sets; ++set) {
    const auto columns = ContrastsOf(filters.bytes().subspan(set * set_bytes, set_bytes));
    // A pair of columns votes by its difference, which cancels what all filters have in common.
    for (size_t i = 0; i < columns.size(); i += 2) {
      const double halves = std::abs(columns[i].halves - columns[i + 1].halves);
      const double parities = std::abs(columns[i].parities - columns[i + 1].parities);
      const double both = std::abs(columns[i].both - columns[i + 1].both);
      if (halves > std::max(parities, both)) ++narrow_;
      if (parities > std::max(halves, both)) ++wide_;
      if (both > std::max(halves, parities)) ++neither_;
    }
  }
}

std::optional<int64_t> BlockVotes::Winner() const {
  if (Beats(narrow_, std::max(wide_, neither_))) return kNarrowBlock;
  if (Beats(wide_, std::max(narrow_, neither_))) return kWideBlock;
  return std::nullopt;
}

}  // namespace limber::onnx_import
