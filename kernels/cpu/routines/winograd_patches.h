#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/routines/winograd_transforms.h"

namespace limber::cpu::winograd {

// With a dilation of d, a patch's outputs are d apart, and d patches lie interleaved.
class PatchAxis {
 public:
  PatchAxis(const ConvolutionAxis& axis, int64_t side) : axis_(axis), side_(side) {}

  int64_t side() const { return side_; }
  int64_t dilation() const { return axis_.dilation; }
  int64_t count() const {
    const int64_t period = side_ * dilation();
    return axis_.output / period * dilation() + std::min(axis_.output % period, dilation());
  }
  int64_t Origin(int64_t patch) const {
    return patch / dilation() * side_ * dilation() + patch % dilation();
  }
  // Of the patches from `origin` on that lie side by side.
  int64_t Outputs(int64_t origin, int64_t patches = 1) const {
    return std::min(patches * side_, CeilDiv(axis_.output - origin, dilation()));
  }
  // Negative for the padding, and past what the patch's outputs read.
  int64_t Input(int64_t origin, int64_t step) const {
    const int64_t position = origin + step * dilation() - axis_.padding;
    return position < axis_.input && step < side_ + axis_.kernel - 1 ? position : -1;
  }

 private:
  const ConvolutionAxis& axis_;
  int64_t side_;
};

// The first output of a patch.
struct Corner {
  int64_t batch;
  int64_t y;
  int64_t x;
};

// How a convolution is cut into patches of 4 x 4 outputs.
//
// A line is folded into rows of 3 positions that overlap. Up to 9 taps are then a 3 x 3 filter, and
// a patch gives 12 adjacent outputs, since its last column repeats the next row's first.
class Patches {
 public:
  static constexpr int64_t kFold = 3;

  static bool Fit(const ConvolutionArguments& a) {
    const bool is_square = a.height.kernel == 3 && a.width.kernel == 3;
    const bool is_line = a.height.kernel == 1 && IsFoldable(a.width.kernel);
    return (is_square || is_line) && a.height.stride == 1 && a.width.stride == 1 && a.groups == 1;
  }

  explicit Patches(const ConvolutionArguments& a)
      : is_line(a.height.kernel == 1),
        down(a.height, is_line ? 1 : kOutputs),
        across(a.width, is_line ? kFold * kOutputs : kOutputs),
        a_(a),
        rows_(down.count()),
        columns_(across.count()) {}

  int64_t count() const { return a_.batches * rows_ * columns_; }
  int64_t taps() const { return a_.height.kernel * a_.width.kernel; }

  Corner CornerOf(int64_t patch) const {
    const int64_t line = patch / columns_;
    return {line / rows_, down.Origin(line % rows_), across.Origin(patch % columns_)};
  }

  // How many patches from this one on have their outputs side by side.
  int64_t Adjacent(int64_t patch) const {
    return across.dilation() == 1 ? columns_ - patch % columns_ : 1;
  }

  const float* InputOr(const float* padding, const Corner& corner, int64_t y, int64_t x) const {
    const int64_t row = down.Input(corner.y, is_line ? 0 : y);
    const int64_t column = across.Input(corner.x, is_line ? kFold * y + x : x);
    if (row < 0 || column < 0) return padding;
    return static_cast<const float*>(a_.input) +
           ((corner.batch * a_.height.input + row) * a_.width.input + column) * a_.in_channels;
  }

  const bool is_line;
  const PatchAxis down;
  const PatchAxis across;

 private:
  const ConvolutionArguments& a_;
  int64_t rows_;  // of patches in an image
  int64_t columns_;
};

}  // namespace limber::cpu::winograd
