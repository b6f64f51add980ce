#include "compiler/ops/activation.h"

#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/selection.h"

namespace limber::keras_import {
namespace {

// A function of one element. As an operation it may have a setting, and as an activation it has
// that setting's default.
struct Function {
  std::string_view activation;
  std::string_view operation;
  Expr (*apply)(Expr x, double setting);
  std::string_view setting;
  double fallback = 0;
};

template <Expr (*Plain)(Expr)>
Expr Unset(Expr x, double) {
  return Plain(x);
}

Expr Linear(Expr x) { return x; }
Expr Relu6(Expr x) { return Clamp(x, 0, 6); }
Expr Silu(Expr x) { return Swish(x); }
Expr Selu(Expr x) { return 1.0507009873554805 * Elu(x, 1.6732632423543772); }
Expr LogSigmoid(Expr x) { return -Softplus(-x); }
Expr SixthsSigmoid(Expr x) { return HardSigmoid(x, 1.0 / 6, 0.5); }
Expr SparseSigmoid(Expr x) { return HardSigmoid(x, 0.5, 0.5); }
Expr SparsePlus(Expr x) { return Select(x >= 1, x, Square(Relu(x + 1)) / 4); }
Expr HardTanh(Expr x) { return Clamp(x, -1, 1); }
Expr TanhShrink(Expr x) { return x - Tanh(x); }
Expr Leaky(Expr x, double slope) { return LeakyRelu(x, slope); }
Expr SomeGelu(Expr x, double approximate) { return approximate != 0 ? TanhGelu(x) : Gelu(x); }
Expr SoftShrink(Expr x, double threshold) { return Shrink(x, threshold, threshold); }
Expr HardShrink(Expr x, double threshold) { return Shrink(x, threshold, 0); }
Expr Squareplus(Expr x, double b) { return (x + Sqrt(Square(x) + b)) / 2; }

constexpr Function kFunctions[] = {
    {"celu", "Celu", Celu, "alpha", 1},
    {"elu", "Elu", Elu, "alpha", 1},
    {"exponential", "Exp", Unset<Exp>},
    {"gelu", "Gelu", SomeGelu, "approximate", 0},
    {"hard_shrink", "HardShrink", HardShrink, "threshold", 0.5},
    {"hard_sigmoid", "HardSigmoid", Unset<SixthsSigmoid>},
    {"hard_silu", "HardSilu", Unset<HardSwish>},
    {"hard_swish", "", Unset<HardSwish>},
    {"hard_tanh", "HardTanh", Unset<HardTanh>},
    {"leaky_relu", "LeakyRelu", Leaky, "negative_slope", 0.2},
    {"linear", "", Unset<Linear>},
    {"log_sigmoid", "LogSigmoid", Unset<LogSigmoid>},
    {"mish", "", Unset<Mish>},
    {"relu", "Relu", Unset<Relu>},
    {"relu6", "Relu6", Unset<Relu6>},
    {"selu", "Selu", Unset<Selu>},
    {"sigmoid", "Sigmoid", Unset<Sigmoid>},
    {"silu", "Silu", Unset<Silu>},
    {"soft_shrink", "SoftShrink", SoftShrink, "threshold", 0.5},
    {"softplus", "Softplus", Unset<Softplus>},
    {"softsign", "Softsign", Unset<Softsign>},
    {"sparse_plus", "SparsePlus", Unset<SparsePlus>},
    {"sparse_sigmoid", "SparseSigmoid", Unset<SparseSigmoid>},
    {"squareplus", "Squareplus", Squareplus, "b", 4},
    {"swish", "", Unset<Silu>},
    {"tanh", "Tanh", Unset<Tanh>},
    {"tanh_shrink", "TanhShrink", Unset<TanhShrink>},
};

Transform Mapping(const Function& function, double setting) {
  const bool keeps_integers = function.activation == "relu";
  return [=, apply = function.apply](Builder& op, Value x) {
    auto element = [&](Expr e) { return apply(e, setting); };
    return keeps_integers && !IsFloat(x.dtype()) ? Map(op, x, element) : MapReal(op, x, element);
  };
}

const Function& FunctionNamed(const Json& name) {
  Expect(name.is_null() || name.is_text(),
         "the file holds no code for a custom activation; use one of keras.activations");
  const std::string_view text = name.is_null() ? std::string_view("linear") : name.text();
  const auto* found = std::ranges::find(kFunctions, text, &Function::activation);
  Expect(found != std::end(kFunctions), "the activation '", text,
         "' is not supported here; use another, or export the model to ONNX");
  return *found;
}

Value Glu(Builder& op, Value x, int64_t axis) {
  op.Require(Eq(x.dim(axis) % 2, 0), "expected an even size on axis ", axis, ", got ", x.shape());
  const Dim half = x.dim(axis) / 2;
  const Value gate = MapReal(op, Narrow(op, x, axis, half, half), Sigmoid);
  return Map(op, gate, As(op, Narrow(op, x, axis, 0, half), gate.dtype()), std::multiplies());
}

Value RealLogSoftmax(Builder& op, Value x, int64_t axis) {
  return LogSoftmax(op, AsReals(op, x), axis);
}

Layer ActivationLayer(LayerConfig& config) { return KeepingMask(ReadActivation(config)); }

Transform GeneralRelu(LayerConfig& config) {
  const double slope = config.Real("negative_slope", 0);
  const double threshold = config.Real("threshold", 0);
  const std::optional<double> most =
      config.Has("max_value") ? std::optional(config.Real("max_value")) : std::nullopt;
  return [=](Builder& op, Value x) {
    if (slope != 0 || threshold != 0 || most) ExpectFloat(x);
    return Map(op, x, [&](Expr e) {
      e = Widen(e);
      Expr y = threshold == 0 ? Relu(e) : ThresholdedRelu(e, threshold);
      if (most) y = threshold == 0 ? Min(y, *most) : Clamp(y, 0, *most);
      return slope == 0 ? y : y - slope * Relu(threshold - e);
    });
  };
}

Layer EluLayer(LayerConfig& config) {
  return KeepingMask([alpha = config.Real("alpha", 1)](Builder& op, Value x) {
    return MapReal(op, x, [&](Expr e) { return Elu(e, alpha); });
  });
}

Layer LeakyReluLayer(LayerConfig& config) {
  return KeepingMask([slope = config.Real("negative_slope", 0.3)](Builder& op, Value x) {
    return MapReal(op, x, [&](Expr e) { return LeakyRelu(e, slope); });
  });
}

Layer PRelu(LayerConfig& config) {
  config.Ignore({"shared_axes"});  // the variable has size 1 on them
  return KeepingMask([slopes = config.Weight()](Builder& op, Value x) {
    return Map(op, As(op, x, slopes.dtype()), slopes,
               [](Expr e, Expr slope) { return LeakyRelu(Widen(e), Widen(slope)); });
  });
}

Layer SoftmaxLayer(LayerConfig& config) {
  return [axes = config.Ints("axis")](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const Value mask = call.mask(1);
    return Tensors{
        Tensor(MaskedSoftmax(op, x, axes.empty() ? AxisRange(0, x.rank()) : axes, mask), mask)};
  };
}

Layer SoftmaxOperation(LayerConfig& config) {
  return DroppingMask([axes = config.Ints("axis")](Builder& op, Value x) {
    return MaskedSoftmax(op, x, axes.empty() ? AxisRange(0, x.rank()) : axes);
  });
}

Layer Threshold(LayerConfig& config) {
  const double threshold = config.Real("threshold");
  return DroppingMask([=, otherwise = config.Real("default_value")](Builder& op, Value x) {
    return MapReal(op, x, [&](Expr e) { return Select(e <= threshold, otherwise, e); });
  });
}

// The nearest point of the simplex: each element less the threshold at which those above it sum to
// 1. Before 3.16, Keras summed their running totals instead.
Layer Sparsemax(LayerConfig& config) {
  const bool sums_totals = config.version() < KerasVersion{3, 16};
  return DroppingMask([=, axis = config.Int("axis", -1)](Builder& op, Value x) {
    ExpectFloat(x);
    const DType real = ComputeType(x.dtype());
    const Value sorted = TopK(op, As(op, x, real), x.dim(axis), axis, /*greatest=*/true).values;
    const Value totals = Accumulate(op, sorted, NormalizeAxis(axis, x.rank()), Op::kAdd);
    auto sum_of_kept = [&](Builder::Element term) {
      return ReduceAxes(op, real, x.shape(), {axis}, Op::kAdd, [&](const Index& at) {
        return Select(sorted[at] > (totals[at] - 1) / Cast(real, at[axis] + 1), term(at), 0);
      });
    };
    const Value count = sum_of_kept([&](const Index&) { return Cast(real, 1); });
    const Value sum =
        sum_of_kept([&](const Index& at) { return (sums_totals ? totals : sorted)[at]; });
    return MapAll(op, x.dtype(), {x, sum, count},
                  [](const auto& e) { return Relu(Widen(e[0]) - (e[1] - 1) / e[2]); });
  });
}

template <Value (*Apply)(Builder&, Value, int64_t)>
Layer AlongAxis(LayerConfig& config) {
  return DroppingMask(
      [axis = config.Int("axis")](Builder& op, Value x) { return Apply(op, x, axis); });
}

}  // namespace

Transform ReadActivation(LayerConfig& config) {
  const Json& given = config.Get("activation");
  if (given["config"].is_object()) {
    return [layer = config.Sublayer(given, "activation")](Builder& op, Value x) {
      LayerCall call = LayerCall::On({x});
      const Tensors outputs = layer(op, call);
      Expect(outputs.size() == 1, "expected an activation with one output");
      return outputs[0].value();
    };
  }
  const std::string name = given.is_text() ? given.text() : "";
  if (name == "softmax") return [](Builder& op, Value x) { return MaskedSoftmax(op, x, {-1}); };
  if (name == "log_softmax") return [](Builder& op, Value x) { return RealLogSoftmax(op, x, -1); };
  if (name == "glu") return [](Builder& op, Value x) { return Glu(op, x, -1); };
  const Function& function = FunctionNamed(given);
  if (function.activation == "linear") return [](Builder&, Value x) { return x; };
  return Mapping(function, function.fallback);
}

ElementFunction ReadElementActivation(LayerConfig& config, std::string_view key) {
  return [&function = FunctionNamed(config.Get(key))](Expr x) {
    return function.apply(x, function.fallback);
  };
}

LayerKinds ActivationKinds() {
  LayerKinds kinds = {
      {"Activation", ActivationLayer},
      {"ELU", EluLayer},
      {"LeakyReLU", LeakyReluLayer},
      {"PReLU", PRelu},
      {"ReLU", [](LayerConfig& config) { return KeepingMask(GeneralRelu(config)); }},
      {"Softmax", SoftmaxLayer},
      {"ops.Glu", AlongAxis<Glu>},
      {"ops.LogSoftmax", AlongAxis<RealLogSoftmax>},
      {"ops.ReLU", [](LayerConfig& config) { return DroppingMask(GeneralRelu(config)); }},
      {"ops.Softmax", SoftmaxOperation},
      {"ops.Sparsemax", Sparsemax},
      {"ops.Threshold", Threshold},
  };
  for (const Function& function : kFunctions) {
    if (function.operation.empty()) continue;
    kinds.push_back({absl::StrCat("ops.", function.operation), [&function](LayerConfig& config) {
                       const bool is_set = !function.setting.empty();
                       return DroppingMask(
                           Mapping(function, is_set ? config.Real(function.setting) : 0));
                     }});
  }
  return kinds;
}

}  // namespace limber::keras_import
