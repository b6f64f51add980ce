#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

// Layers and operations that change an image's values. Images here are [batch, channel, y, x].
namespace limber::keras_import {
namespace {

// Gives channel(i, the three channels of the pixel) for each of `count` channels.
Value MapPixels(Builder& op, Value x, int64_t count,
                absl::FunctionRef<Expr(Expr i, Expr a, Expr b, Expr c)> channel) {
  op.Require(Eq(x.dim(1), 3), "expected 3 channels, got ", x.dim(1));
  return op.Generate(x.dtype(), x.shape().With(1, count), [&](const Index& at) {
    auto read = [&](int i) { return Cast(ComputeType(RealType(x.dtype())), x[at.With(1, i)]); };
    return channel(at[1], read(0), read(1), read(2));
  });
}

Expr OneOfThree(Expr i, Expr first, Expr second, Expr third) {
  return Select(Eq(i, 0), first, Select(Eq(i, 1), second, third));
}

Value Grayscale(Builder& op, Value x) {
  if (x.dim(1) == 1) return x;
  return MapPixels(op, x, 1,
                   [](Expr, Expr r, Expr g, Expr b) { return 0.2989 * r + 0.587 * g + 0.114 * b; });
}

double Epsilon(DType dtype) {
  switch (dtype) {
    case DType::kFloat64: return 0x1p-52;
    case DType::kFloat16: return 0x1p-10;
    case DType::kBFloat16: return 0x1p-7;
    default: return 0x1p-23;
  }
}

Value RgbToHsv(Builder& op, Value x) {
  ExpectFloat(x);
  x = MapReal(op, x, [&](Expr e) { return Select(Abs(e) < Epsilon(x.dtype()), 0, e); });
  return MapPixels(op, x, 3, [](Expr i, Expr r, Expr g, Expr b) {
    const Expr value = Max(Max(r, g), b);
    const Expr range = value - Min(Min(r, g), b);
    const Expr sixths = Select(Eq(value, r), (g - b) / range,
                               Select(Eq(value, g), (b - r) / range + 2, (r - g) / range + 4));
    const Expr hue = Select(range > 0, Select(sixths < 0, sixths + 6, sixths) / 6, 0);
    return OneOfThree(i, hue, Select(value > 0, range / value, 0), value);
  });
}

Value HsvToRgb(Builder& op, Value x) {
  ExpectFloat(x);
  return MapPixels(op, x, 3, [](Expr i, Expr hue, Expr saturation, Expr value) {
    const Expr sixths = (hue - Floor(hue)) * 6;
    const Expr pure = OneOfThree(i, Abs(sixths - 3) - 1, 2 - Abs(sixths - 2), 2 - Abs(sixths - 4));
    return value * (1 - saturation + saturation * Clamp(pure, 0, 1));
  });
}

template <Value (*Transform)(Builder&, Value)>
Layer OnImages(LayerConfig& config) {
  return DroppingMask([format = ImageFormat(config, 2)](Builder& op, Value image) {
    return format.Transformed(op, image, [&](Value x) { return Transform(op, x); });
  });
}

// Beyond the image lie zeros.
Value BlurAlong(Builder& op, Value x, int axis, int64_t taps, double sigma) {
  const Value bell = op.Generate(DType::kFloat64, {taps}, [&](const Index& at) {
    return -0.5 *
           Square((Cast(DType::kFloat64, at[0]) - static_cast<double>(taps - 1) / 2) / sigma);
  });
  const Value weights = Convert(op, Softmax(op, bell, 0), ComputeType(x.dtype()));
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    return Reduce(Op::kAdd, taps, [&](Expr tap) {
      const Expr from = at[axis] + tap - (taps - 1) / 2;
      return If(from >= 0 && from < x.dim(axis), x[at.With(axis, from)] * weights[{tap}], 0);
    });
  });
}

Layer GaussianBlur(LayerConfig& config) {
  const Axes taps = config.Tuple("kernel_size", 2);
  const std::vector<Json>& given = config.Get("sigma").list();
  Expect(given.size() == 2, "expected a sigma for each axis");
  std::vector sigmas = {given[0].real(), given[1].real()};
  if (config.version() < KerasVersion{3, 16}) {
    Expect(taps[0] == taps[1] && taps[0] % 2 == 1,
           "before Keras 3.16, its backends only agree on square kernels of odd size");
    std::ranges::reverse(sigmas);
  }
  return DroppingMask([=, format = ImageFormat(config, 2)](Builder& op, Value image) {
    ExpectFloat(image);
    return format.Transformed(op, image, [&](Value x) {
      return BlurAlong(op, BlurAlong(op, x, 2, taps[0], sigmas[0]), 3, taps[1], sigmas[1]);
    });
  });
}

// Keras stretches over axes 1 and 2 of the batch, whatever its format. What is flat stays as it is.
Layer AutoContrast(LayerConfig& config) {
  config.IgnoreTrainingArgument();
  config.Ignore({"bounding_box_format", "data_format"});
  const std::vector<Json>& range = config.Get("value_range").list();
  Expect(range.size() == 2, "expected two numbers as 'value_range'");
  return DroppingMask([bottom = range[0].real(), top = range[1].real(), dtype = config.dtype()](
                          Builder& op, Value x) {
    x = As(op, x, dtype);
    const Axes axes = {-3, -2};
    return MapAll(op, dtype,
                  {x, ReduceAxes(op, x, axes, Op::kMinimum), ReduceAxes(op, x, axes, Op::kMaximum)},
                  [&](const std::vector<Expr>& e) {
                    const Expr share = (Widen(e[0]) - e[1]) / (e[2] - e[1]);
                    return Select(IsNan(share), Widen(e[0]), bottom + share * (top - bottom));
                  });
  });
}

}  // namespace

LayerKinds ImageColorKinds() {
  return {
      {"AutoContrast", AutoContrast},       {"ops.GaussianBlur", GaussianBlur},
      {"ops.HSVToRGB", OnImages<HsvToRgb>}, {"ops.RGBToGrayscale", OnImages<Grayscale>},
      {"ops.RGBToHSV", OnImages<RgbToHsv>},
  };
}

}  // namespace limber::keras_import
