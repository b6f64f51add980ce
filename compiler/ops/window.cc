#include "compiler/ops/window.h"

#include <string_view>

namespace limber {
namespace {

// Keeps the arithmetic on positions far from overflow.
constexpr int64_t kMaxStep = int64_t{1} << 30;

// `count` numbers, which are all `least` unless they are given.
Axes Checked(std::string_view name, const Axes& given, int count, int64_t least) {
  if (given.empty()) return Axes(count, least);
  Expect(given.rank() == count, "expected ", count, " ", name, ", got ", given.rank());
  for (int64_t number : given) {
    Expect(least <= number && number <= kMaxStep, "expected ", name, " from ", least, " to ",
           kMaxStep, ", got ", number);
  }
  return given;
}

void SharePadding(WindowAxis& axis, Dim total, Padding padding) {
  total = Max(total, 0);
  axis.before = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

Dim CountWindows(const WindowAxis& axis, bool ceil_mode) {
  const Dim slack = axis.image + axis.before + axis.after - axis.span();
  if (!ceil_mode) return slack / axis.stride + 1;
  const Dim last = CeilDivide(slack, axis.stride);
  return last + (last * axis.stride < axis.image + axis.before).value();
}

}  // namespace

Expr WindowAxis::Contains(Expr position) const {
  const Expr always = Condition(true);
  return (before == 0 ? always : position >= 0) && (may_pass_end ? position < image : always);
}

Window::Window(Builder& op, const Shape& kernel, const WindowOptions& options) {
  const int rank = kernel.rank();
  const Axes strides = Checked("strides", options.strides, rank, 1);
  const Axes dilations = Checked("dilations", options.dilations, rank, 1);
  const Axes pads = Checked("pads", options.pads, 2 * rank, 0);
  op.RequireValidShape(kernel);
  for (int i = 0; i < rank; ++i) {
    op.Require(kernel[i] >= 1, "expected a kernel that is not empty, got ", kernel);
    axes_.push_back({.taps = kernel[i],
                     .stride = strides[i],
                     .dilation = dilations[i],
                     .before = pads[i],
                     .after = pads[rank + i],
                     .may_pass_end = true});
  }
}

Window Window::Over(Builder& op, const Shape& image, const Shape& kernel,
                    const WindowOptions& options) {
  Expect(image.rank() == kernel.rank(), "expected a kernel for ", image.rank(),
         " spatial axes, got ", kernel);
  Window window(op, kernel, options);
  for (int i = 0; i < image.rank(); ++i) {
    WindowAxis& axis = window.axes_[i];
    axis.image = image[i];
    if (options.padding == Padding::kExplicit) {
      axis.windows = CountWindows(axis, options.ceil_mode);
    } else {
      axis.windows = CeilDivide(axis.image, axis.stride);
      SharePadding(axis, (axis.windows - 1) * axis.stride + axis.span() - axis.image,
                   options.padding);
    }
    axis.may_pass_end = axis.after != 0 || options.ceil_mode;
    op.Require(axis.windows >= Min(axis.image, 1), "expected an image that holds a window of ",
               axis.span(), " on axis ", i + 2, ", got ", axis.image, " with padding of ",
               axis.before + axis.after);
  }
  return window;
}

Window Window::Covering(Builder& op, const Shape& windows, const Shape& kernel,
                        const WindowOptions& options, const Axes& extra, const Shape& image) {
  const int rank = windows.rank();
  Expect(kernel.rank() == rank, "expected a kernel for ", rank, " spatial axes, got ", kernel);
  Expect(image.empty() || image.rank() == rank, "expected ", rank, " output sizes, got ", image);
  const Axes extras = Checked("output paddings", extra, rank, 0);
  Window window(op, kernel, options);
  for (int i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes_[i];
    axis.windows = windows[i];
    const Dim covered = (axis.windows - 1) * axis.stride + axis.span() + extras[i];
    if (image.empty() && options.padding == Padding::kExplicit) {
      axis.image = covered - axis.before - axis.after;
    } else {
      axis.image = image.empty() ? axis.windows * axis.stride : image[i];
      SharePadding(axis, covered - axis.image, options.padding);
    }
  }
  op.RequireValidShape(window.image());
  return window;
}

Window Window::OfOnePhase() const {
  Window phased = *this;
  for (WindowAxis& axis : phased.axes_) {
    const Dim taps = axis.taps / axis.stride;
    const Dim first = Min(axis.before / axis.stride, taps - 1);
    const Dim windows = CeilDivide(axis.before + axis.image, axis.stride) - first;
    const Dim after = windows + first - axis.windows;
    axis = {.image = axis.windows,
            .windows = windows,
            .taps = taps,
            .stride = 1,
            .dilation = 1,
            .before = taps - 1 - first,
            .after = after,
            .may_pass_end = after != 0};
  }
  return phased;
}

Window Window::Along(int axis) const {
  Window step = *this;
  for (int i = 0; i < axes_.rank(); ++i) {
    const Dim size = i < axis ? axes_[i].windows : axes_[i].image;
    if (i != axis)
      step.axes_[i] = {.image = size, .windows = size, .taps = 1, .stride = 1, .dilation = 1};
  }
  return step;
}

Expr Window::AtTap(const Index& window, const Index& tap, Builder::Element inside,
                   Expr outside) const {
  Index position;
  Expr contained = Condition(true);
  for (int i = 0; i < axes_.rank(); ++i) {
    position.push_back(axes_[i].Position(window[i], tap[i]));
    contained = contained && axes_[i].Contains(position[i]);
  }
  return If(contained, inside(position), outside);
}

Expr Window::OverTaps(Op combine, const Index& window, TapTerm term) const {
  Shape taps;
  Index position;
  for (int i = 0; i < axes_.rank(); ++i) {
    taps.push_back(Dim::FreshIndex(axes_[i].taps));
    position.push_back(axes_[i].Position(window[i], taps[i]));
  }
  Expr total = ReduceOver(combine, taps[-1],
                          term(position, ToIndex(taps), axes_[-1].Contains(position[-1])));
  for (int i = axes_.rank() - 2; i >= 0; --i) {
    total = ReduceOver(combine, taps[i],
                       If(axes_[i].Contains(position[i]), total, Identity(combine, total.dtype())));
  }
  return total;
}

Expr Window::SumAt(const Index& position,
                   absl::FunctionRef<Expr(const Index&, const Index&)> term) const {
  // Without dilation, only every stride-th tap can lie at a given position.
  Shape candidates;
  for (const WindowAxis& axis : axes_) {
    candidates.push_back(axis.dilation == 1 ? CeilDivide(axis.taps, axis.stride) : axis.taps);
  }
  return Reduce(Op::kAdd, candidates, [&](const Index& candidate) {
    Index window;
    Index tap;
    Expr exists = Condition(true);
    for (int i = 0; i < axes_.rank(); ++i) {
      const WindowAxis& axis = axes_[i];
      const Expr padded = position[i] + axis.before;
      if (axis.dilation == 1) {
        tap.push_back(FloorModulo(padded, axis.stride) + candidate[i] * axis.stride);
        window.push_back(FloorDivide(padded, axis.stride) - candidate[i]);
        exists = exists && tap[i] < axis.taps;
      } else {
        const Expr start = padded - candidate[i] * axis.dilation;
        tap.push_back(candidate[i]);
        window.push_back(FloorDivide(start, axis.stride));
        exists = exists && Eq(FloorModulo(start, axis.stride), 0);
      }
      exists = exists && window[i] >= 0 && window[i] < axis.windows;
    }
    return If(exists, term(window, tap), 0);
  });
}

Shape SpatialShape(Value image) {
  Expect(image.rank() >= 3, "expected batch, channel and spatial axes, got ", image.type());
  return image.shape().From(2);
}

}  // namespace limber
