#pragma once

#include <cstdint>

#include "kernels/cpu/routines.h"

// The arguments of the routines that transform each row by itself. See routines.h for how they are
// called.
namespace limber::cpu {

template <template <typename> typename As>
struct SoftmaxCall {
  As<int64_t> rows;
  As<int64_t> length;
  As<ZeroedRows> zeroed_rows;
  As<Matrices> scores;  // one matrix
  As<float*> weights;   // [rows, length]
};
using SoftmaxArguments = SoftmaxCall<Plain>;

// See composite::RunningSum. The three flags are 0 or 1.
template <template <typename> typename As>
struct RunningSumCall {
  As<int64_t> before;
  As<int64_t> along;
  As<int64_t> after;
  As<int64_t> exclusive;
  As<int64_t> reverse;
  As<int64_t> in_float64;
  As<Matrices> terms;  // one matrix of [before, along * after]
  As<float*> sums;
};
using RunningSumArguments = RunningSumCall<Plain>;

inline constexpr int64_t kLargestRadix = 13;

// Rows that are longer than this need the workspace.
inline constexpr int64_t kLongestRowInScratch = abi::kScratchBytes / (2 * sizeof(double));

// See composite::Fourier.
template <template <typename> typename As>
struct FourierCall {
  As<int64_t> rows;
  As<int64_t> length;
  As<const double*> planes;
  As<const double*> roots;
  As<double*> spectra;    // as the planes
  As<double*> workspace;  // likewise
};
using FourierArguments = FourierCall<Plain>;

}  // namespace limber::cpu
