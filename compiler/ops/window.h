#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

// The geometry that convolution and pooling share. An image is [batch, channel, spatial axes...].
namespace limber {

enum class Padding : uint8_t {
  kExplicit,
  // As much as gives ceil(size / stride) windows. An odd one goes at the upper or the lower end.
  kSameUpper,
  kSameLower,
};

// An empty list stands for the default on every axis.
struct WindowOptions {
  Axes strides;
  Axes dilations;
  Axes pads;  // before each axis, then after each
  Padding padding = Padding::kExplicit;
  // Keeps a last window that runs past the padding, unless it would start past the image.
  bool ceil_mode = false;
};

// Tap t of window w lies at position w * stride - before + t * dilation of the image.
struct WindowAxis {
  Dim image;
  Dim windows;
  Dim taps;
  int64_t stride;
  int64_t dilation;
  Dim before;
  Dim after;
  bool may_pass_end;

  Dim span() const { return (taps - 1) * dilation + 1; }
  Expr Position(Expr window, Expr tap) const { return window * stride - before + tap * dilation; }
  // Whether a Position() is in the image, as opposed to the padding.
  Expr Contains(Expr position) const;
};

class Window {
 public:
  // The windows of `kernel` taps that fit in an image of these spatial sizes.
  static Window Over(Builder& op, const Shape& image, const Shape& kernel,
                     const WindowOptions& options);
  // The inverse: the image that these windows cover, plus `extra` at its upper ends. If `image` is
  // given, the padding follows from it.
  static Window Covering(Builder& op, const Shape& windows, const Shape& kernel,
                         const WindowOptions& options, const Axes& extra = {},
                         const Shape& image = {});

  // For a Covering() whose strides divide its taps: the windows of stride 1 that give one phase of
  // the image from the covering windows. They leave out what would only fall in the padding.
  Window OfOnePhase() const;

  // The step for one axis, where the windows are taken axis by axis, from the first.
  Window Along(int axis) const;

  const PerAxis<WindowAxis>& axes() const { return axes_; }
  Shape image() const { return Collect(&WindowAxis::image); }
  Shape windows() const { return Collect(&WindowAxis::windows); }
  Shape kernel() const { return Collect(&WindowAxis::taps); }
  Shape strides() const { return Collect(&WindowAxis::stride); }

  // inside(position) for one tap of one window, or `outside` if that lies in the padding.
  Expr AtTap(const Index& window, const Index& tap, Builder::Element inside, Expr outside) const;

  // Combines term(position, tap, is_inside) over the taps of one window. A row of taps in the
  // padding is passed over, and `is_inside` says whether the tap is in the image along the last
  // axis.
  using TapTerm = absl::FunctionRef<Expr(const Index& position, const Index& tap, Expr is_inside)>;
  Expr OverTaps(Op combine, const Index& window, TapTerm term) const;

  // The sum of `term` over the taps that lie at one position of the image.
  Expr SumAt(const Index& position,
             absl::FunctionRef<Expr(const Index& window, const Index& tap)> term) const;

 private:
  Window(Builder& op, const Shape& kernel, const WindowOptions& options);

  template <typename Number>
  Shape Collect(Number WindowAxis::* field) const {
    Shape sizes;
    for (const WindowAxis& axis : axes_) sizes.push_back(axis.*field);
    return sizes;
  }

  PerAxis<WindowAxis> axes_;
};

// The sizes after batch and channel. Refuses a tensor that has none.
Shape SpatialShape(Value image);

}  // namespace limber
