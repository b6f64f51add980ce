#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/kernel.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/einsum.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

Layer Dense(LayerConfig& config) {
  IgnoreLora(config);
  const Kernel kernel(config, {.shape = Shape{kAny, config.Positive("units")},
                               .columns = {1},
                               .has_bias = config.Bool("use_bias", true)});
  return KeepingMask([=, activate = ReadActivation(config)](Builder& op, Value input) {
    auto multiply = [&](Value x) { return MatMul(op, x, kernel.weights()); };
    return activate(op, AddBias(op, kernel.Product(op, input, {-1}, multiply), kernel.bias()));
  });
}

// What quantising needs to know of an EinsumDense's equation.
class Terms {
 public:
  explicit Terms(std::string_view equation) {
    const std::vector<std::string> terms =
        absl::StrSplit(equation, absl::ByAnyChar(",->. "), absl::SkipEmpty());
    Expect(terms.size() == 3, "expected an input, a kernel and a result, got '", equation, "'");
    input_ = terms[0];
    kernel_ = terms[1];
    result_ = terms[2];
    starts_with_ellipsis_ = equation.starts_with("...");
  }

  Axes SummedAxesOfInput() const {
    Axes axes;
    for (char label : input_) {
      if (!absl::StrContains(result_, label)) axes.push_back(InputAxis(label));
    }
    return axes;
  }

  Axes ColumnsOfKernel() const {
    Axes axes;
    for (char label : result_) {
      if (absl::StrContains(kernel_, label)) axes.push_back(PlaceIn(kernel_, label));
    }
    return axes;
  }

  // `last_sizes` are those of the result's last labels.
  Shape KernelShape(const Shape& input, const Shape& last_sizes) const {
    Shape shape;
    for (char label : kernel_) {
      shape.push_back(absl::StrContains(input_, label)
                          ? input[InputAxis(label)]
                          : last_sizes[PlaceIn(result_, label) - std::ssize(result_)]);
    }
    return shape;
  }

 private:
  static int64_t PlaceIn(std::string_view term, char label) {
    return std::ranges::find(term, label) - term.begin();
  }
  int64_t InputAxis(char label) const {
    return PlaceIn(input_, label) - (starts_with_ellipsis_ ? std::ssize(input_) : 0);
  }

  std::string input_;
  std::string kernel_;
  std::string result_;
  bool starts_with_ellipsis_;
};

Layer EinsumDense(LayerConfig& config) {
  IgnoreLora(config);
  const Shape last_sizes = ToShape(config.Sizes("output_shape"));
  const std::string equation = config.Text("equation");
  const Terms terms(equation);
  const Kernel kernel(config,
                      {.columns = terms.ColumnsOfKernel(), .has_bias = config.Has("bias_axes")});
  return DroppingMask([=, activate = ReadActivation(config)](Builder& op, Value input) {
    Value weights = kernel.weights();
    if (kernel.is_flattened()) {
      weights = Reshape(op, weights, ValidShape(op, terms.KernelShape(input.shape(), last_sizes)));
    }
    auto multiply = [&](Value x) { return Einsum(op, equation, {x, weights}); };
    const Value product = kernel.Product(op, input, terms.SummedAxesOfInput(), multiply);
    return activate(op, AddBias(op, product, kernel.bias()));
  });
}

Layer Masking(LayerConfig& config) {
  return [padding = config.Real("mask_value", 0)](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const Value kept = ReduceAxes(
        op, DType::kBool, x.shape(), {-1}, Op::kMaximum,
        [&](const Index& at) {
          const Expr element = IsFloat(x.dtype()) ? x[at] : Cast(DType::kFloat64, x[at]);
          return Cast(DType::kInt32, Ne(element, Cast(element.dtype(), padding)));
        },
        [](Expr most) { return most > 0; });
    const Value y = Map(op, x, kept, [](Expr e, Expr is_kept) { return Select(is_kept, e, 0); });
    return Tensors{Tensor(y, Squeeze(op, kept, {-1}))};
  };
}

Tensors PassOn(Builder&, LayerCall& call) {
  call.masks();
  return call.inputs();
}

// Whatever its settings are, it does nothing at inference.
Layer Inactive(LayerConfig& config) {
  config.IgnoreAllSettings();
  return PassOn;
}

}  // namespace

LayerKinds CoreKinds() {
  return {
      {"Dense", Dense},
      {"EinsumDense", EinsumDense},
      {"Identity", WithoutSettings(PassOn)},
      {"Masking", Masking},
  };
}

LayerKinds RegularizationKinds() {
  LayerKinds kinds = {
      {"ActivityRegularization", Inactive}, {"AlphaDropout", Inactive},  {"Dropout", Inactive},
      {"GaussianDropout", Inactive},        {"GaussianNoise", Inactive},
  };
  AddForEachRank(kinds, "SpatialDropout$0D",
                 [](LayerConfig& config, int) { return Inactive(config); });
  return kinds;
}

}  // namespace limber::keras_import
