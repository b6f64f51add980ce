// Runs the quickstart's model through the C++ API, at two shapes.
//
//   vmc examples/classifier.onnx -o classifier.vmb
//   export PKG_CONFIG_PATH=PREFIX/lib/pkgconfig
//   g++ -std=c++20 classify.cc -o classify $(pkg-config --cflags --libs limber)
//   ./classify classifier.vmb

#include <cstdint>
#include <iostream>
#include <variant>
#include <vector>

#include "limber/limber.h"

namespace {

constexpr int64_t kFeatures = 16;

absl::Status Classify(limber::Session& session, int64_t batch, int64_t length) {
  const std::vector<int64_t> shape = {batch, length, kFeatures};
  const std::vector<float> tokens(batch * length * kFeatures, 0.5f);
  const limber::TensorView input = {limber::DType::kFloat32, shape, tokens.data()};

  const absl::StatusOr<std::vector<limber::OwnedValue>> outputs = session.Run({input});
  if (!outputs.ok()) return outputs.status();

  const auto& scores = std::get<limber::Tensor>(outputs->front());
  std::cout << session.program().outputs().front().name << ": "
            << limber::DescribeTensor(scores.dtype(), scores.shape());
  for (float score : scores.elements<float>()) std::cout << ' ' << score;
  std::cout << '\n';
  return absl::OkStatus();
}

absl::Status Main(const char* path) {
  const auto program = limber::Program::Load(path);
  if (!program.ok()) return program.status();
  limber::Session session(*program, {.threads = 2});
  absl::Status status = Classify(session, 1, 7);
  status.Update(Classify(session, 3, 20));
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: classify classifier.vmb\n";
    return 2;
  }
  const absl::Status status = Main(argv[1]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
