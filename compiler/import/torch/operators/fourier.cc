// torch.fft, the short-time transforms and their windows.

#include "compiler/ops/fourier.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/import/torch/operators/packed_complex.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/slicing.h"
#include "compiler/ops/special_functions.h"
#include "compiler/ops/spectrum.h"

namespace limber::torch_import {
namespace {

Expr Wide(Expr x) { return Cast(DType::kFloat64, x); }

// A transform along some axes. Only the last of them can be one-sided.
struct Transform {
  Axes axes;
  PerAxis<std::optional<Dim>> lengths = PerAxis<std::optional<Dim>>(axes.size());
  bool inverse = false;
  bool one_sided = false;
  // The sums are divided by their length to this power.
  double normalization = 0;
};

// Changes the power of `length` by which `x` is divided from that of Dft to `normalization`.
Value Normalized(Builder& op, Value x, Dim length, bool inverse, double normalization) {
  const double power = (inverse ? 1 : 0) - normalization;
  if (power == 0) return x;
  return Map(op, x, [&](Expr e) { return e * Cast(e.dtype(), Pow(Wide(length), power)); });
}

Value Run(Builder& op, Value x, const Transform& transform) {
  const Axes axes = NormalizeAxes(transform.axes, x.rank());
  const bool gives_real = transform.inverse && transform.one_sided;
  if (axes.empty()) return x;
  Value parts = AsParts(op, x);
  for (int step = 0; step < axes.rank(); ++step) {
    // The one-sided axis is the one next to the real signal.
    const int i = gives_real ? step : axes.rank() - 1 - step;
    const bool one_sided = transform.one_sided && i == axes.rank() - 1;
    const Dim size = x.dim(axes[i]);
    const Dim length =
        transform.lengths[i].value_or(one_sided && gives_real ? 2 * (size - 1) : size);
    parts = Normalized(op, Dft(op, parts, axes[i], {length, transform.inverse, one_sided}), length,
                       transform.inverse, transform.normalization);
  }
  return gives_real ? SliceAt(op, parts, -1, 0) : FromParts(op, parts);
}

// What the functions of torch.fft decompose into.
Transform PrimitiveTransform(AtenNode& node, bool inverse, bool one_sided) {
  return {.axes = node.Ints("dim"),
          .inverse = inverse,
          .one_sided = one_sided,
          .normalization = node.Float("normalization") / 2};
}

Outputs AdaptComplexToComplex(Builder& op, AtenNode& node) {
  return Run(op, node.self(), PrimitiveTransform(node, !node.Flag("forward"), /*one_sided=*/false));
}

Outputs AdaptRealToComplex(Builder& op, AtenNode& node) {
  return Run(op, node.self(), PrimitiveTransform(node, /*inverse=*/false, node.Flag("onesided")));
}

Outputs AdaptComplexToReal(Builder& op, AtenNode& node) {
  Transform transform = PrimitiveTransform(node, /*inverse=*/true, /*one_sided=*/true);
  transform.lengths[-1] = node.Size(op, "last_dim_size");
  return Run(op, node.self(), transform);
}

// Which of a transform's ends is real, so that the other is one-sided.
enum class RealEnd : uint8_t { kNeither, kSignal, kSpectrum };

// `axis_count` is how many of the last axes are transformed by default, or 0 for all.
Adapter Transforming(RealEnd real_end, bool inverse, int axis_count) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const std::string_view lengths_name = axis_count == 1 ? "n" : "s";
    const Shape lengths = node.Has(lengths_name) ? node.Sizes(op, lengths_name) : Shape();
    const int count = axis_count > 0 ? axis_count : lengths.empty() ? x.rank() : lengths.rank();
    const double forward_normalization =
        node.Choice("norm", {"backward", "ortho", "forward"}) / 2.0;
    // With a real spectrum, it is the opposite transform, with the complex end conjugated.
    const bool is_mirrored = real_end == RealEnd::kSpectrum;
    Transform transform{
        .axes = node.Has("dim") ? node.Ints("dim") : AxisRange(-count, 0),
        .inverse = inverse != is_mirrored,
        .one_sided = real_end != RealEnd::kNeither,
        .normalization = inverse ? 1 - forward_normalization : forward_normalization};
    for (int i = 0; i < lengths.rank(); ++i) {
      if (lengths[i] != -1) transform.lengths[i] = lengths[i];
    }
    return is_mirrored ? Conjugate(op, Run(op, Conjugate(op, x), transform))
                       : Run(op, x, transform);
  };
}

// The arguments that stft and istft share.
struct Framing {
  Framing(Builder& op, AtenNode& node)
      : length(node.Int("n_fft")),
        hop(node.Int("hop_length", length / 4)),
        window_length(node.Int("win_length", length)),
        normalization(node.Flag("normalized") ? 0.5 : 0) {
    Expect(0 < window_length && window_length <= length, "expected a window length from 1 to ",
           length, ", got ", window_length);
    window =
        node.Has("window") ? node.Tensor("window") : Full(op, DType::kFloat32, {window_length}, 1);
    Expect(window.dtype() != kPackedComplex, "a complex window is not supported");
    RequireShape(op, "a window", window, {window_length});
    window = FitCentered(op, Convert(op, window, DType::kFloat32), {length});
  }

  int64_t length;
  int64_t hop;
  int64_t window_length;
  double normalization;
  Value window;  // of `length`
};

// torch.stft has padded the signal already if its frames are centred.
Outputs AdaptStft(Builder& op, AtenNode& node) {
  Expect(node.overload() == "default", "the overload '", node.overload(),
         "' is not supported; call torch.stft");
  node.Ignore({"return_complex"});
  const Framing framing(op, node);
  return Batched(op, node.self(), 2, [&](Value x) {
    const bool one_sided = node.Flag("onesided", x.dtype() != kPackedComplex);
    if (node.Flag("align_to_window")) {
      x = FitCentered(op, x, {x.dim(0), x.dim(1) + framing.length - framing.window_length});
    }
    const Value frames =
        Stft(op, AsParts(op, x), framing.length, framing.hop, framing.window, one_sided);
    const Value parts = Swap(
        op, Normalized(op, frames, framing.length, /*inverse=*/false, framing.normalization), 1, 2);
    return Values{node.dtype() == kPackedComplex ? FromParts(op, parts) : parts};
  });
}

// From [batch, samples of a frame, frames] to [batch, samples].
Value OverlapAndAdd(Builder& op, Value frames, const Framing& framing) {
  const Dim samples = framing.length + framing.hop * (frames.dim(2) - 1);
  return Squeeze(
      op, ColumnsToImage(op, frames, {samples}, {framing.length}, {.strides = {framing.hop}}), {1});
}

// Undoes the window and the framing of real `frames`, and cuts or pads the signal as `node` says.
Value JoinFrames(Builder& op, AtenNode& node, Value frames, const Framing& framing) {
  constexpr double kLeastOverlap = 1e-11;
  const Value window = Unsqueeze(op, framing.window, {1});
  const Value sums = OverlapAndAdd(op, Map(op, frames, window, std::multiplies()), framing);
  const Value overlaps = OverlapAndAdd(
      op, BroadcastTo(op, Map(op, window, Square), frames.shape().With(0, 1)), framing);
  const Dim margin = node.Flag("center", true) ? framing.length / 2 : 0;
  const Dim length = node.Size(op, "length", sums.dim(1) - 2 * margin);
  return op.Generate(sums.dtype(), ValidShape(op, {sums.dim(0), length}), [&](const Index& at) {
    const Expr position = at[1] + margin;
    const Expr overlap = overlaps[{0, position}];
    const Expr fault = op.Fault(sums.dtype(), "the windows leave a gap at sample ", at[1]);
    return If(position < sums.dim(1),
              If(overlap < kLeastOverlap, fault, sums[{at[0], position}] / overlap), 0);
  });
}

Outputs AdaptInverseStft(Builder& op, AtenNode& node) {
  const Framing framing(op, node);
  const bool gives_real = !node.Flag("return_complex");
  return Batched(op, node.self(), 3, [&](Value x) {
    const Dim one_sided_bins = framing.length / 2 + 1;
    Condition fits = Eq(x.dim(1), node.Flag("onesided") ? one_sided_bins : Dim(framing.length));
    if (!node.Has("onesided") && gives_real) fits = fits || Eq(x.dim(1), one_sided_bins);
    op.Require(fits && x.dim(2) > 0, "expected frames of a spectrum of length ", framing.length,
               ", got shape ", x.shape());
    const Value frames =
        Run(op, x,
            {{1}, {Dim(framing.length)}, /*inverse=*/true, gives_real, 1 - framing.normalization});
    if (gives_real) return Values{JoinFrames(op, node, frames, framing)};
    const Value parts = AsParts(op, frames);
    const Value real = JoinFrames(op, node, SliceAt(op, parts, -1, 0), framing);
    const Value imaginary = JoinFrames(op, node, SliceAt(op, parts, -1, 1), framing);
    return Values{
        Map(op, real, imaginary, [](Expr a, Expr b) { return Pack({a, b}); }, kPackedComplex)};
  });
}

Adapter Frequencies(bool one_sided) {
  return [=](Builder& op, AtenNode& node) {
    const Dim length = ValidShape(op, {node.Size(op, "n")})[0];
    const Expr step = 1 / (Wide(length) * Wide(node.Number("d", 1)));
    return op.Generate(node.dtype(), {one_sided ? length / 2 + 1 : length}, [&](const Index& at) {
      const Expr bin = one_sided ? at[0] : Select(2 * at[0] < length, at[0], at[0] - length);
      return Wide(bin) * step;
    });
  };
}

// `define` gives a symmetric window in float64.
Adapter Windowing(Value (*define)(Builder& op, AtenNode& node, Dim size)) {
  return [=](Builder& op, AtenNode& node) {
    const Dim size = ValidShape(op, {node.Size(op, "window_length")})[0];
    const Value symmetric = define(op, node, size + (node.Flag("periodic", true) ? 1 : 0));
    return op.Generate(node.dtype(), {size},
                       [&](const Index& at) { return Select(Eq(size, 1), 1, symmetric[at]); });
  };
}

Value SumOfCosines(Builder& op, Dim size, absl::Span<const double> coefficients) {
  return CosineWindow(op, DType::kFloat64, size, /*periodic=*/false, coefficients);
}

Value Hann(Builder& op, AtenNode&, Dim size) { return SumOfCosines(op, size, {0.5, -0.5}); }

Value Hamming(Builder& op, AtenNode& node, Dim size) {
  return SumOfCosines(op, size, {node.Float("alpha", 0.54), -node.Float("beta", 0.46)});
}

Value Blackman(Builder& op, AtenNode&, Dim size) {
  return SumOfCosines(op, size, {0.42, -0.5, 0.08});
}

// `height` gets a position from -1 to 1.
Value Centered(Builder& op, Dim size, absl::FunctionRef<Expr(Expr)> height) {
  return op.Generate(DType::kFloat64, {size},
                     [&](const Index& at) { return height(2 * Wide(at[0]) / Wide(size - 1) - 1); });
}

Value Bartlett(Builder& op, AtenNode&, Dim size) {
  return Centered(op, size, [](Expr x) { return 1 - Abs(x); });
}

Value Kaiser(Builder& op, AtenNode& node, Dim size) {
  const double beta = node.Float("beta", 12);
  return Centered(op, size, [&](Expr x) {
    return BesselI(0, beta * Sqrt(1 - Square(x))) / BesselI(0, Wide(beta));
  });
}

std::vector<AtenOperator> Operators() {
  std::vector<AtenOperator> rows = {
      {"bartlett_window", Windowing(Bartlett)},
      {"blackman_window", Windowing(Blackman)},
      {"complex._fft_c2c", AdaptComplexToComplex},
      {"complex._fft_c2r", AdaptComplexToReal},
      {"complex._fft_r2c", AdaptRealToComplex},
      {"fft_fftfreq", Frequencies(/*one_sided=*/false)},
      {"fft_rfftfreq", Frequencies(/*one_sided=*/true)},
      {"hamming_window", Windowing(Hamming)},
      {"hann_window", Windowing(Hann)},
      {"complex.istft", AdaptInverseStft},
      {"kaiser_window", Windowing(Kaiser)},
      {"stft complex.stft", AdaptStft},
  };
  using enum RealEnd;
  for (const auto& [letter, real_end] :
       {std::pair{"", kNeither}, {"r", kSignal}, {"h", kSpectrum}}) {
    for (const auto& [suffix, axis_count] : {std::pair{"", 1}, {"2", 2}, {"n", 0}}) {
      for (bool inverse : {false, true}) {
        const std::string name = absl::StrCat("fft_", inverse ? "i" : "", letter, "fft", suffix);
        rows.push_back({absl::StrCat(name, " ", kComplexPrefix, name),
                        Transforming(real_end, inverse, axis_count)});
      }
    }
  }
  return rows;
}

const AtenFamily kFamily("Fourier transforms and windows", Operators());

}  // namespace
}  // namespace limber::torch_import
