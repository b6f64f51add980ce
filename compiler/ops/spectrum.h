#pragma once

#include "absl/types/span.h"
#include "compiler/ir/builder.h"

// The tables that spectral analysis multiplies by.
namespace limber {

// The sum over j of coefficients[j] * cos(2 pi j n / period), where the period is the size if
// `periodic`, and one less if not.
Value CosineWindow(Builder& op, DType dtype, Dim size, bool periodic,
                   absl::Span<const double> coefficients);

struct MelBands {
  Dim count;
  Dim dft_length;
  Dim sample_rate;
  Expr lowest_hertz;
  Expr highest_hertz;
};

// Triangular filters, as [dft_length / 2 + 1, count].
Value MelWeights(Builder& op, DType dtype, const MelBands& bands);

}  // namespace limber
