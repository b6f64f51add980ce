#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/fourier.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/spectrum.h"

namespace limber::onnx_import {
namespace {

Dim SizeInput(Builder& op, OnnxNode& node, int input, std::string_view name) {
  return op.SizeOf(SoleElement(op, node.input(input), name));
}

DType OutputType(OnnxNode& node) {
  return node.FindType("output_datatype").value_or(DType::kFloat32);
}

Outputs AdaptDft(Builder& op, OnnxNode& node) {
  Dim axis = node.opset() < 20 ? node.Int("axis", 1) : -2;
  if (node.optional_input(2)) axis = SizeInput(op, node, 2, "the axis");
  FourierOptions options = {.inverse = node.Flag("inverse"), .one_sided = node.Flag("onesided")};
  if (node.optional_input(1)) options.length = SizeInput(op, node, 1, "dft_length");
  return Dft(op, node.input(0), axis, options);
}

// The first bin of a real signal's spectrum is real, so the sign of its imaginary part is rounding
// noise. Yet exporters spell a phase so that this sign picks +pi or -pi, and vocoders take that
// phase as an input. ONNX Runtime has no noise if the length is a power of 2, and otherwise the
// sign that gives PyTorch's +pi. This does the same.
Value WithSettledFirstBin(Builder& op, Value spectrum, Dim length) {
  constexpr double kNoise = -0x1p-60;
  const Expr is_noisy = Ne(Expr(length) & (length - 1), 0);
  return op.Generate(spectrum.dtype(), spectrum.shape(), [&](const Index& at) {
    const Expr noise = Select(is_noisy, spectrum[at.With(3, 0)] * kNoise, 0);
    return Select(Eq(at[2], 0) && Eq(at[3], 1), noise, Widen(spectrum[at]));
  });
}

Outputs AdaptStft(Builder& op, OnnxNode& node) {
  // Against the specification, PyTorch exports a real signal without an axis of parts.
  const Value signal =
      node.input(0).rank() == 2 ? Unsqueeze(op, node.input(0), {2}) : node.input(0);
  const Value window = node.optional_input(2);
  Dim length = window ? window.dim(0) : signal.dim(1);
  if (node.optional_input(3)) length = SizeInput(op, node, 3, "frame_length");
  const Value spectrum = Stft(op, signal, length, SizeInput(op, node, 1, "frame_step"), window,
                              node.Flag("onesided", true));
  return signal.dim(2) == 1 ? WithSettledFirstBin(op, spectrum, length) : spectrum;
}

constexpr double kBlackman[] = {0.42, -0.5, 0.08};
constexpr double kHamming[] = {25.0 / 46, -21.0 / 46};
constexpr double kHann[] = {0.5, -0.5};

template <const auto& kCoefficients>
Outputs AdaptWindow(Builder& op, OnnxNode& node) {
  return CosineWindow(op, OutputType(node), SizeInput(op, node, 0, "the size"),
                      node.Flag("periodic", true), kCoefficients);
}

Outputs AdaptMelWeightMatrix(Builder& op, OnnxNode& node) {
  return MelWeights(op, OutputType(node),
                    {.count = SizeInput(op, node, 0, "num_mel_bins"),
                     .dft_length = SizeInput(op, node, 1, "dft_length"),
                     .sample_rate = SizeInput(op, node, 2, "sample_rate"),
                     .lowest_hertz = SoleElement(op, node.input(3), "lower_edge_hertz"),
                     .highest_hertz = SoleElement(op, node.input(4), "upper_edge_hertz")});
}

constexpr OnnxOperator kOperators[] = {
    {"BlackmanWindow", 1, AdaptWindow<kBlackman>}, {"DFT", 3, AdaptDft},
    {"HammingWindow", 1, AdaptWindow<kHamming>},   {"HannWindow", 1, AdaptWindow<kHann>},
    {"MelWeightMatrix", 5, AdaptMelWeightMatrix},  {"STFT", 4, AdaptStft},
};

const OnnxFamily kFamily("Signal processing", kOperators);

}  // namespace
}  // namespace limber::onnx_import
