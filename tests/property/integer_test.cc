// Products of bytes, compiled for each instruction set, must equal the evaluator's to the bit.

#include <algorithm>

#include "base/test_seeds.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/quantization.h"
#include "compiler/text/printer.h"
#include "gmock/gmock.h"
#include "tests/property/compiled_graph.h"
#include "tests/property/random.h"

namespace limber {
namespace {

using enum DType;
using Sizes = std::vector<int64_t>;

constexpr int kDefaultSeeds = 24;
constexpr int kRunsPerGraph = 4;

// A graph of bytes under construction. The same seed builds the same one.
class ByteGraph : public Random {
 public:
  using Random::Random;

  Builder& op() { return op_; }
  Graph Finish(Value result) {
    graph_.body.results = {result};
    return std::move(graph_);
  }

  DType AnyBytes() { return OneOf({kUInt8, kInt8}); }

  // A size that each run picks from `choices`.
  Dim FreeSize(const Sizes& choices) {
    return symbols_.emplace_back(Dim::Symbol("n"), choices).first;
  }
  Dim SizeAmong(const Sizes& choices, bool may_vary = true) {
    return may_vary && !OneIn(3) ? FreeSize(choices) : OneOf(choices);
  }

  Value Bytes(DType dtype, const Shape& shape, bool may_be_constant) {
    if (!may_be_constant || !Product(shape).constant() || OneIn(4))
      return graph_.body.parameters.emplace_back(Type{dtype, shape});
    return Value::Constant(dtype, shape, Elements(dtype, Product(shape).constant_term()));
  }

  // A tiny constant would be folded into int32 before any routine could take it.
  Value Weights(const Shape& shape) {
    return Bytes(AnyBytes(), shape, (Product(shape) > 64).proved());
  }

  // None, one for all, or one of `shape`.
  Value ZeroPoint(DType dtype, const Shape& shape) {
    return OneIn(4) ? Value() : Bytes(dtype, OneIn(2) ? Shape() : shape, /*may_be_constant=*/true);
  }

  std::vector<OwnedValue> Inputs(const Graph& graph) {
    absl::flat_hash_map<Dim, int64_t> sizes;
    for (const auto& [symbol, choices] : symbols_) sizes[symbol] = OneOf(choices);
    center_ = Below(256);
    std::vector<OwnedValue> inputs;
    for (Value input : graph.body.parameters) {
      Sizes shape;
      for (Dim size : input.shape())
        shape.push_back(*Evaluate(size, [&](Dim symbol) { return sizes.at(symbol); }));
      const Tensor tensor = *Tensor::Allocate(input.dtype(), shape);
      std::byte* next = tensor.elements<std::byte>().data();
      for (Scalar element : Elements(input.dtype(), tensor.element_count())) element.Write(next++);
      inputs.emplace_back(tensor);
    }
    return inputs;
  }

 private:
  // The ends of the type, anything, or mostly near the other tensors of the run, as activations are
  // near their zero point.
  std::vector<Scalar> Elements(DType dtype, int64_t count) {
    const int64_t spread = OneOf({-1, 2, 8, 20, 255});
    const int64_t end = Below(3);
    std::vector<Scalar> elements;
    while (std::ssize(elements) < count) {
      const int64_t level = spread < 0 || OneIn(50)
                                ? 255 * (end < 2 ? end : Below(2))
                                : std::clamp<int64_t>(center_ + Between(-spread, spread), 0, 255);
      elements.push_back(Scalar::FromInteger(dtype, level + Lowest(dtype).integer()));
    }
    return elements;
  }

  Graph graph_;
  Builder op_{graph_.body};
  std::vector<std::pair<Dim, Sizes>> symbols_;
  int64_t center_ = 0;
};

Value Multiply(ByteGraph& make) {
  const Dim rows = make.SizeAmong({0, 2, 5, 13});
  const Dim depth = make.SizeAmong({4, 7, 33, 130}, make.OneIn(4));
  const Dim columns = make.SizeAmong({5, 16, 37}, make.OneIn(4));
  const Shape batch = make.OneIn(3) ? Shape{make.SizeAmong({0, 1, 2})} : Shape();
  const Value a = make.Bytes(make.AnyBytes(), batch.Then({rows, depth}), false);
  const Value b = make.Weights((make.OneIn(2) ? batch : Shape()).Then({depth, columns}));
  const Value a_zero = make.ZeroPoint(a.dtype(), {rows, 1});
  return CenteredMatMul(make.op(), a, a_zero, b, make.ZeroPoint(b.dtype(), {columns}));
}

Value MultiplyAtAnyDepth(ByteGraph& make) {
  const Value a = make.Bytes(kUInt8, {3, make.FreeSize({0, 0, 1, 2, 3, 5})}, false);
  const Value b = make.Bytes(kInt8, {a.dim(1), 9}, false);
  const Value a_zero = make.Bytes(kUInt8, {3, 1}, false);
  return CenteredMatMul(make.op(), a, a_zero, b, make.Bytes(kInt8, {9}, false));
}

Value Convolve(ByteGraph& make) {
  const int rank = make.OneOf({1, 2, 2, 3});
  const bool is_depthwise = rank < 3 && make.OneIn(3);
  const int64_t groups = is_depthwise ? make.Between(2, 19) : rank < 3 ? make.OneOf({1, 1, 2}) : 1;
  const int64_t channels = is_depthwise ? make.OneOf({1, 1, 2}) : make.OneOf({3, 4, 9});
  const int64_t filters = groups * (is_depthwise ? channels : make.OneOf({5, 17}));
  Shape image = {make.SizeAmong({0, 1, 2}), groups * channels};
  Shape window = {filters, channels};
  ConvolutionOptions options = {.window = {.pads = Axes(2 * rank, 1)}, .groups = groups};
  for (int axis = 0; axis < rank; ++axis) {
    image.push_back(make.SizeAmong({1, 2, 12 / rank}));
    window.push_back(make.Between(1, rank == 3 ? 2 : 3));
    options.window.strides.push_back(make.Between(1, 2));
  }
  const Value x = make.Bytes(make.AnyBytes(), image, false);
  const Value weights = make.Weights(window);
  const Value x_zero = make.ZeroPoint(x.dtype(), {});
  return IntegerConvolution(make.op(), x, x_zero, weights,
                            make.ZeroPoint(weights.dtype(), {filters}), {}, options);
}

class IntegerTest : public CompiledGraphTest {
 protected:
  static void Check(Value (*define)(ByteGraph&), int seeds = kDefaultSeeds) {
    for (uint64_t seed : TestSeeds(seeds)) {
      ByteGraph make(seed), again(seed);
      const Graph graph = make.Finish(define(make));
      SCOPED_TRACE(absl::StrCat("seed ", seed, "\n", Print(graph)));
      auto explain = [](Origin, std::string_view routine) {
        EXPECT_THAT(routine, testing::AnyOf(testing::EndsWith("_u8_i8"), "depthwise_bytes"));
      };
      absl::StatusOr<Session> session = Compile(again.Finish(define(again)), {.explain = explain});
      ASSERT_EQ(session.status(), absl::OkStatus());
      for (int run = 0; run < kRunsPerGraph; ++run)
        EXPECT_EQ(RunAndCompare(*session, graph, make.Inputs(graph)), absl::OkStatus());
    }
  }
};

TEST_P(IntegerTest, MatMul) { Check(Multiply); }
TEST_P(IntegerTest, MatMulOfAnyDepth) { Check(MultiplyAtAnyDepth, 4); }
TEST_P(IntegerTest, Convolution) { Check(Convolve); }

std::vector<std::string_view> EveryInstructionSet() {
  std::vector<std::string_view> back_ends = {"Native"};
  for (const InstructionSet& set : kInstructionSets) back_ends.push_back(set.name);
  return back_ends;
}

INSTANTIATE_TEST_SUITE_P(, IntegerTest, testing::ValuesIn(EveryInstructionSet()),
                         CompiledGraphTest::Name);

}  // namespace
}  // namespace limber
