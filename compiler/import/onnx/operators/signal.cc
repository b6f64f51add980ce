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

Outputs AdaptStft(Builder& op, OnnxNode& node) {
  // Against the specification, PyTorch exports a real signal without an axis of parts.
  const Value signal =
      node.input(0).rank() == 2 ? Unsqueeze(op, node.input(0), {2}) : node.input(0);
  const Value window = node.optional_input(2);
  Dim length = window ? window.dim(0) : signal.dim(1);
  if (node.optional_input(3)) length = SizeInput(op, node, 3, "frame_length");
  return Stft(op, signal, length, SizeInput(op, node, 1, "frame_step"), window,
              node.Flag("onesided", true));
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
