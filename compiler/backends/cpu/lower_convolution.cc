#include <algorithm>

#include "base/status_macros.h"
#include "compiler/backends/cpu/learned_filters.h"
#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/cpu/tiled_product.h"
#include "compiler/backends/planar_convolution.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/convolution.h"
#include "kernels/cpu/convolution.h"

namespace limber {
namespace {

using composite::Factor;
using ConvolutionCall = cpu::ConvolutionCall<Symbolic>;

// Rounding an image with fewer channels takes longer than it saves.
constexpr int64_t kLeastRoundedChannels = 8;

Value False() { return Value::Constant(DType::kBool, {}, {Lowest(DType::kBool)}); }

ConvolutionCall CallFor(const PlanarConvolution& planar, DType sum_type) {
  return {.batches = planar.images.values.dim(0),
          .height = planar.height,
          .width = planar.width,
          .groups = planar.groups,
          .in_channels = planar.in_channels,
          .out_channels = planar.out_channels,
          .allows_winograd = False(),
          .epilogue = StoringHook(planar.sums(), sum_type)};
}

// As [matrices, depth, columns].
Factor FiltersAsMatrices(Builder& op, const Factor& filters, Dim matrices) {
  const Dim columns = filters.values.dim(0) / matrices;
  return Rearranged(op, filters, {matrices, filters.values.dim(1), columns},
                    [&](const Index& at) { return Index{at[0] * columns + at[2], at[1]}; });
}

bool AreBytes(const PlanarConvolution& planar) {
  return !IsFloat(planar.images.dtype()) && !IsFloat(planar.filters.dtype());
}

bool IsDepthwise(const PlanarConvolution& planar) {
  return planar.groups != 1 && planar.in_channels == planar.out_channels &&
         cpu::IsNarrowGroup(planar.in_channels.constant().value_or(0)) &&
         (!AreBytes(planar) ||
          (planar.filters.values.dim(1) <= cpu::kMostDepthwiseProducts).proved());
}

// Its weights are few, and its time goes to memory, so no precision rounds them.
Value CallDepthwise(Builder& op, const PlanarConvolution& planar, Value result) {
  const bool are_bytes = AreBytes(planar);
  const Factor images =
      are_bytes ? AsUnsignedBytes(op, planar.images) : Factor{Dequantized(op, planar.images)};
  const Factor filters = FiltersAsMatrices(op, planar.filters, 1);

  ConvolutionCall call = CallFor(planar, are_bytes ? DType::kInt32 : DType::kFloat32);
  call.input = images.values;
  call.weights = PackPanels(op, Dequantized(op, are_bytes ? filters.Unscaled() : filters));
  call.zero_points.first = images.zero_point;
  CallRoutine(op, are_bytes ? "depthwise_bytes" : "depthwise", call, planar.flops(),
              {call.epilogue.target});
  return FromPlanar(op, result, [&](const Index& at) {
    const Expr sum = call.epilogue.target[planar.InSums(at)];
    if (!are_bytes || !filters.scale) return sum;
    return Cast(DType::kFloat32, sum) * filters.scale[{0, 0, at[3]}] * images.scale[at];
  });
}

// The totals of each window, from those of each pixel. Both are [images, height, width, groups].
Value WindowTotals(Builder& op, const PlanarConvolution& planar, Value pixels) {
  const Shape shape = pixels.shape().With(1, planar.height.output).With(2, planar.width.output);
  const Index at = LoopIndex(shape);
  auto term = [&](const Index& tap) {
    Index source = at;
    Expr is_inside = Condition(true);
    for (const int i : {0, 1}) {
      const ConvolutionAxisOf<Symbolic>& axis = i == 0 ? planar.height : planar.width;
      const Expr position = at[1 + i] * axis.stride + tap[i] * axis.dilation - axis.padding;
      source[1 + i] = position;
      is_inside = is_inside && position >= 0 && position < axis.input;
    }
    return If(is_inside, pixels[source], 0);
  };
  return op.Materialize(shape, Reduce(Op::kAdd, {planar.height.kernel, planar.width.kernel}, term));
}

bool MaySuitWinograd(const PlanarConvolution& planar) {
  const std::optional<int64_t> taps = (planar.height.kernel * planar.width.kernel).constant();
  return planar.groups == 1 && planar.height.stride == 1 && planar.width.stride == 1 &&
         (!taps || cpu::IsFoldable(*taps));
}

Value CallDense(Builder& op, const PlanarConvolution& planar, Value result, Precision precision) {
  if (IsInteger(precision) && !(planar.in_channels >= kLeastRoundedChannels).proved())
    precision = Precision::kFloat32;
  const TiledProduct product(op, planar.images,
                             FiltersAsMatrices(op, planar.filters, planar.groups),
                             {.precision = precision,
                              .run_length = planar.in_channels,
                              .left_runs = planar.groups,
                              .right_runs = planar.height.kernel * planar.width.kernel,
                              .first_shared_axis = 1});

  ConvolutionCall call = CallFor(planar, product.sum_type());
  call.in_channels = product.padded_run_length();
  call.input = product.PaddedLeft(op);
  call.weights = product.Panels(op);
  call.zero_points = product.ZeroPoints(op);
  call.balance = product.Balance(op, call.weights.tensor());
  if (IsFloat(product.sum_type()) && MaySuitWinograd(planar))
    call.allows_winograd = AreLearned(op, Dequantized(op, planar.filters));
  Value totals = product.RunTotals(op);
  if (totals) totals = WindowTotals(op, planar, totals);
  CallRoutine(op, product.NameOf("convolution"), call, planar.flops(), {call.epilogue.target});
  return FromPlanar(op, result, [&](const Index& at) {
    const Index filter = Unflatten(at[3], {planar.groups, planar.out_channels});
    return product.Finish(call.epilogue.target[planar.InSums(at)], at, {filter[0], 0, filter[1]},
                          [&] { return totals[at.With(3, filter[0])]; });
  });
}

// Whether the images come from an input with their last axis innermost, through steps that keep
// their layout.
bool LiesInPlanes(Value images) {
  const Shape at = LoopVariables(images.shape());
  Expr load = images[ToIndex(at)];
  while (load.op() == Op::kLoad && load.tensor().producer() != nullptr) {
    if (ElementOf(load.tensor()) == nullptr) return false;
    const Expr element = Inline(load);
    const std::vector<Expr> loads = Loads(element);
    const auto main = std::ranges::find_if(
        loads, [&](Expr each) { return each.DependsOn(at[1]) && each.DependsOn(at[-1]); });
    if (element.Contains(Op::kReduce) || main == loads.end()) return false;
    load = *main;
  }
  return load.op() == Op::kLoad && IndexOf(load)[-1].DependsOn(at[-1]) &&
         !(images.dim(-1) < cpu::kPanelWidth).proved();
}

// Only a matmul has a scale for each row, which pairs need. With one tap, its rows are no larger
// than the images, and are cheap to gather if their channels are adjacent.
bool SuitsPairs(const composite::Convolution& convolution) {
  constexpr int64_t kLeastChannels = 64;
  const Shape& filters = convolution.filters.values.shape();
  return convolution.groups == 1 && Product(filters.From(2)) == 1 &&
         convolution.filters.is_constant && IsFloat(convolution.filters.dtype()) &&
         IsFloat(convolution.input.dtype()) &&
         (Min(filters[0], filters[1]) >= kLeastChannels).proved() &&
         !LiesInPlanes(convolution.input.values);
}

}  // namespace

Lowered LowerConvolution(Builder& op, const composite::Convolution& convolution, Value result,
                         Precision precision) {
  LIMBER_RETURN_IF_ERROR(CheckTypes(convolution.input, convolution.filters));
  if (IsFloat(convolution.input.dtype()) &&
      HasFewChannels(convolution.filters.values.shape(), convolution.groups)) {
    if (convolution.groups == 1) return Decline("it has too few channels to fill a vector");
    if (LiesInPlanes(convolution.input.values))
      return Decline("moving its channels last would cost more than its sums");
  }
  if (precision == Precision::kBFloat16 && SuitsPairs(convolution))
    return Decline("it has one tap, and becomes a matmul");
  LIMBER_ASSIGN_OR_RETURN(const PlanarConvolution planar, MakePlanar(op, convolution, result));
  return Values{IsDepthwise(planar) ? CallDepthwise(op, planar, result)
                                    : CallDense(op, planar, result, precision)};
}

}  // namespace limber
