#include <cmath>
#include <numbers>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/fourier.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/patches.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/slicing.h"
#include "compiler/ops/spectrum.h"

// Fourier transforms and spectrograms. Keras passes the two parts of a complex tensor apart.
namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

Value JoinParts(Builder& op, LayerCall& call) {
  const Values parts = Promote(op, call.inputs());
  Expect(parts.size() == 2, "expected a real and an imaginary part, got ", parts.size(),
         " tensors");
  return Concat(op, {Unsqueeze(op, parts[0], {-1}), Unsqueeze(op, parts[1], {-1})}, -1);
}

Tensors SplitParts(Builder& op, Value x) { return {SliceAt(op, x, -1, 0), SliceAt(op, x, -1, 1)}; }

// Over the last `rank` axes.
Layer ComplexTransform(int rank, bool inverse) {
  return [=](Builder& op, LayerCall& call) {
    Value x = JoinParts(op, call);
    for (int axis = -2; axis >= -1 - rank; --axis) x = Dft(op, x, axis, {.inverse = inverse});
    return SplitParts(op, x);
  };
}

template <bool kInverse>
Layer RealTransform(LayerConfig& config) {
  FourierOptions options = {.inverse = kInverse, .one_sided = true};
  if (config.Has("fft_length")) options.length = config.Positive("fft_length");
  return [=](Builder& op, LayerCall& call) {
    if (kInverse) return Tensors{Squeeze(op, Dft(op, JoinParts(op, call), -2, options), {-1})};
    return SplitParts(op, Dft(op, Unsqueeze(op, call.input().value(), {-1}), -2, options));
  };
}

Layer ExtractSequences(LayerConfig& config) {
  const int64_t length = config.Positive("sequence_length");
  const int64_t stride = config.Positive("sequence_stride");
  return DroppingMask(
      [=](Builder& op, Value x) { return SlidingWindows(op, x, -1, length, stride); });
}

// The settings of a short-time Fourier transform, whose signals lie along the last axis.
class Frames {
 public:
  explicit Frames(LayerConfig& config)
      : length_(config.Positive("fft_length")),
        hop_(config.Positive("sequence_stride")),
        centers_(config.Bool("center", true)),
        has_window_(config.Has("window")),
        taps_(config.Positive("sequence_length")),
        window_(ReadWindow(config)) {}

  int64_t bins() const { return length_ / 2 + 1; }

  // Gives [..., frames, bins, 2].
  Value Analyze(Builder& op, Value x) const {
    const Shape batch = x.shape().Before(-1);
    x = Reshape(op, x, {Product(batch), x.dim(-1), 1});
    if (centers_) x = Pad(op, x, {0, length_ / 2, 0}, {0, length_ / 2, 0}, PadMode::kReflect);
    const Value spectra = Stft(op, x, length_, hop_, As(op, window_, ComputeType(x.dtype())),
                               /*one_sided=*/true);
    return Reshape(op, spectra, batch.Then(spectra.shape().From(1)));
  }

  // The inverse. It is cut to `samples` if that is positive.
  Value Synthesize(Builder& op, Value spectra, int64_t samples) const {
    const Shape batch = spectra.shape().Before(-3);
    const Dim count = spectra.dim(-3);
    const Dim total = length_ + hop_ * (count - 1);
    op.Require(count >= 1, "expected at least one frame, got ", spectra.shape());
    auto overlap = [&](Value frames) {
      return ColumnsToImage(op, Transpose(op, frames, {0, 2, 1}), {total}, {length_},
                            {.strides = {hop_}});
    };
    const Value frames =
        Dft(op, spectra, -2, {.length = length_, .inverse = true, .one_sided = true});
    const Value window = As(op, window_, frames.dtype());
    Value y = Reshape(op, frames, {Product(batch), count, length_});
    y = overlap(has_window_ ? Map(op, y, window, std::multiplies()) : y);
    if (has_window_) {
      const Value squares = Map(op, window, Square);
      // Keras's torch backend knows that fewer frames overlap at the ends, but only in this case.
      const Value energy = centers_ && taps_ == length_
                               ? overlap(Expand(op, squares, {1, count, length_}))
                               : SteadyEnergy(op, squares, total);
      y = Map(op, y, energy, std::divides());
    }
    const Dim start = centers_ ? length_ / 2 : 0;
    const Dim kept = samples > 0 ? samples : Max(total - 2 * start, 0);
    op.Require(start + kept <= total, "cannot make ", kept, " samples from ", count, " frames");
    return Reshape(op, Narrow(op, y, -1, start, kept), batch.Then({kept}));
  }

 private:
  // In the middle of a frame.
  Value ReadWindow(LayerConfig& config) const {
    Expect(taps_ <= length_, "expected a sequence_length of at most fft_length, got ", taps_);
    Builder& op = config.op();
    Value window = Full(op, DType::kFloat64, {taps_}, 1);
    if (Tensor::IsConstant(config.Get("window"))) {
      window = As(op, Tensor::Constant(config.Get("window")).value(), DType::kFloat64);
      RequireShape(op, "a window", window, {taps_});
    } else if (has_window_ && taps_ > 1) {
      const double mean = config.OneOf("window", {"hann", "hamming"}) == "hann" ? 0.5 : 0.54;
      window = CosineWindow(op, DType::kFloat64, taps_, /*periodic=*/true, {mean, mean - 1});
    }
    return FitCentered(op, window, {length_});
  }

  // The sum of the squared windows at each sample, were there frames without end.
  Value SteadyEnergy(Builder& op, Value squares, Dim samples) const {
    const Value period = op.Generate(squares.dtype(), {hop_}, [&](const Index& at) {
      return Reduce(Op::kAdd, CeilDivide(length_, hop_), [&](Expr frame) {
        const Expr tap = frame * hop_ + at[0];
        return If(tap < length_, squares[{tap}], 0);
      });
    });
    return op.Generate(squares.dtype(), {samples},
                       [&](const Index& at) { return period[{at[0] % hop_}]; });
  }

  int64_t length_;
  int64_t hop_;
  bool centers_;
  bool has_window_;
  int64_t taps_;
  Value window_;
};

Layer ShortTimeTransform(LayerConfig& config) {
  return [frames = Frames(config)](Builder& op, LayerCall& call) {
    return SplitParts(op, frames.Analyze(op, call.input().value()));
  };
}

Layer InverseShortTimeTransform(LayerConfig& config) {
  return [frames = Frames(config), samples = config.Positive("length", 0)](Builder& op,
                                                                           LayerCall& call) {
    return Tensors{frames.Synthesize(op, JoinParts(op, call), samples)};
  };
}

// [bins, bands]. Unlike ONNX's, these triangles are straight on the mel scale, and their corners
// may lie between bins.
Value ReadMelFilters(LayerConfig& config, int64_t bins, DType dtype) {
  const int64_t bands = config.Positive("num_mel_bins");
  const double hertz_per_bin =
      config.Real("sampling_rate") / 2 / static_cast<double>(std::max<int64_t>(bins - 1, 1));
  auto mel = [](Expr hertz) { return Log(1 + Cast(DType::kFloat64, hertz) / 700); };
  const Expr lowest = mel(config.Real("min_freq"));
  const Expr spacing = (mel(config.Real("max_freq")) - lowest) / (bands + 1);
  config.op().RequireValidShape({bins, bands});
  return config.op().Generate(dtype, {bins, bands}, [&](const Index& at) {
    const Expr corner = (mel(Cast(DType::kFloat64, at[0]) * hertz_per_bin) - lowest) / spacing;
    return Select(at[0] > 0, Max(1 - Abs(corner - Cast(DType::kFloat64, at[1] + 1)), 0), 0);
  });
}

Layer MelSpectrogram(LayerConfig& config) {
  const DType dtype = config.dtype();
  const Frames frames(config);
  const Value filters = ReadMelFilters(config, frames.bins(), ComputeType(dtype));
  const double exponent = config.Real("mag_exp");
  const bool gives_decibels = config.Bool("power_to_db", true);
  const double least_power = config.Real("min_power");
  const double reference = std::max(std::abs(config.Real("ref_power")), least_power);
  const double range = config.Real("top_db");
  return DroppingMask([=](Builder& op, Value x) {
    const Value spectra = frames.Analyze(op, As(op, x, filters.dtype()));
    const Value power =
        Map(op, SliceAt(op, spectra, -1, 0), SliceAt(op, spectra, -1, 1),
            [&](Expr a, Expr b) { return Power(Square(a) + Square(b), exponent / 2); });
    Value y = MatMul(op, power, filters);
    if (gives_decibels) {
      y = Map(op, y, [&](Expr e) {
        return Log(Max(e, least_power)) * (10 * std::numbers::log10e) - 10 * std::log10(reference);
      });
      // The loudest of the whole batch sets the floor.
      const Value loudest = ReduceAxes(op, y, AxisRange(0, y.rank()), Op::kMaximum);
      y = Map(op, y, loudest, [&](Expr e, Expr top) { return Max(e, top - range); });
    }
    return As(op, MoveAxis(op, y, -1, -2), dtype);
  });
}

// `real` and `imaginary` are [signals, bins, frames].
Value SpectrogramOf(Builder& op, std::string_view mode, Value real, Value imaginary) {
  if (mode == "stft") return Concat(op, {real, imaginary}, 1);
  return op.Generate(real.dtype(), real.shape(), [&](const Index& at) {
    if (mode == "angle") return Apply(Math::atan2, {Widen(imaginary[at]), Widen(real[at])});
    const Expr power = Square(real[at]) + Square(imaginary[at]);
    if (mode == "psd") return Select(at[1] > 0 && at[1] < real.dim(1) - 1, 2 * power, power);
    const Expr magnitude = Sqrt(Max(power, kEpsilon));
    return mode == "log" ? Log(magnitude) : magnitude;
  });
}

// It convolves each channel with two kernels, which hold the window and may have been trained.
Layer StftSpectrogram(LayerConfig& config) {
  config.Ignore({"fft_length", "window", "periodic", "scaling"});
  const ImageFormat format(config, 1);
  const std::string_view mode =
      config.OneOf("mode", {"log", "magnitude", "psd", "real", "imag", "angle", "stft"});
  const int64_t taps = config.Positive("frame_length");
  const WindowOptions window = {.strides = {config.Positive("frame_step", taps / 2)},
                                .padding = ReadPadding(config)};
  const Value first = config.Weight(Shape{taps, 1, kAny});
  const Value second = mode == "real" || mode == "imag" ? Value() : config.Weight(first.shape());
  const bool keeps_channels = config.Bool("expand_dims", false);
  return DroppingMask([=](Builder& op, Value x) {
    x = format.ToOperator(op, x);
    const Value signals = Reshape(op, x, {x.dim(0) * x.dim(1), 1, x.dim(2)});
    auto convolve = [&](Value kernel) {
      return Convolution(op, signals, KernelForOperator(op, kernel), {}, {window});
    };
    Value y = convolve(first);
    if (second) y = SpectrogramOf(op, mode, y, convolve(second));
    y = keeps_channels
            ? MoveAxis(op, Reshape(op, y, x.shape().Before(2).Then(y.shape().From(1))), 2, 3)
            : Reshape(op, y, {x.dim(0), x.dim(1) * y.dim(1), y.dim(2)});
    return format.FromOperator(op, y);
  });
}

}  // namespace

LayerKinds SignalKinds() {
  return {
      {"MelSpectrogram", MelSpectrogram},
      {"STFTSpectrogram", StftSpectrogram},
      {"ops.ExtractSequences", ExtractSequences},
      {"ops.FFT", WithoutSettings(ComplexTransform(1, /*inverse=*/false))},
      {"ops.FFT2", WithoutSettings(ComplexTransform(2, /*inverse=*/false))},
      {"ops.IFFT2", WithoutSettings(ComplexTransform(2, /*inverse=*/true))},
      {"ops.IRFFT", RealTransform<true>},
      {"ops.ISTFT", InverseShortTimeTransform},
      {"ops.RFFT", RealTransform<false>},
      {"ops.STFT", ShortTimeTransform},
  };
}

}  // namespace limber::keras_import
