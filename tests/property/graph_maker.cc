#include "tests/property/graph_maker.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {
namespace {

using enum DType;

constexpr int kMaxStepRank = 4;
// Past this many elements for each of the free sizes' own, a value is cut down.
constexpr int64_t kMaxFixedCount = 2000;

// Each as often as it should be chosen.
const std::vector<Step>& AllSteps() {
  static const absl::NoDestructor<std::vector<Step>> steps([] {
    std::vector<Step> all;
    for (auto* family : {ElementwiseSteps, MovementSteps, LayerSteps, ControlSteps}) {
      for (const Step& step : family()) all.insert(all.end(), step.frequency, step);
    }
    return all;
  }());
  return *steps;
}

bool IsExact(Value value, absl::flat_hash_set<Value>& seen) {
  Node* node = value.producer();
  if (node == nullptr || !seen.insert(value).second) return true;
  bool exact = node->regions.empty();
  ForEachExpr(*node, [&](Expr expr) {
    ForEachPart(expr, [&](Expr part) {
      exact &= !IsFloat(part.dtype()) || (part.op() != Op::kReduce && part.op() != Op::kMath);
    });
  });
  return exact && std::ranges::all_of(Uses(*node), [&](Value used) { return IsExact(used, seen); });
}

int64_t FixedCount(const Shape& shape) {
  return Evaluate(Product(shape), [](Dim) { return 1; }).value_or(0);
}

}  // namespace

GraphMaker::GraphMaker(uint64_t seed) : Random(seed) {
  for (const char* name : {"n", "m", "p"}) result_.free_sizes.push_back(Dim::Symbol(name));
}

DType GraphMaker::AnyType() {
  if (OneIn(4)) {
    const DType dtype = kDTypes[Below(std::size(kDTypes))].dtype;
    if (dtype != kString) return dtype;
  }
  return OneOf(
      {kFloat32, kFloat32, kFloat32, kFloat32, kFloat16, kFloat64, kInt32, kInt64, kUInt8, kBool});
}

Dim GraphMaker::AnySize() {
  return OneIn(2) ? FreeSize() : Dim(OneOf({1, 2, 3, 4, 4, 6, 8, 12, 16, 17, 32, 48}));
}

bool GraphMaker::IsKnownFromInputs(Dim size) const {
  return std::ranges::all_of(Symbols(size), [&](Dim symbol) {
    return std::ranges::count(result_.free_sizes, symbol) != 0 ||
           std::ranges::count(result_.tied_sizes, symbol, &TiedSize::symbol) != 0;
  });
}

Value GraphMaker::AddInput(DType dtype, const Shape& shape, std::optional<Dim> index_limit) {
  Graph& graph = result_.graph;
  graph.input_names.push_back(absl::StrCat("x", graph.input_names.size()));
  result_.index_limits.push_back(index_limit);
  return graph.body.parameters.emplace_back(Type{dtype, shape});
}

std::optional<Value> GraphMaker::Input(DType dtype, const Shape& shape,
                                       std::optional<Dim> index_limit) {
  auto is_known = [&](Dim size) { return IsKnownFromInputs(size); };
  if (!std::ranges::all_of(shape, is_known) || !is_known(index_limit.value_or(0))) return {};
  Shape declared = shape;
  for (Dim& size : declared) {
    if ((size.constant() || size.kind() == Dim::Kind::kSymbol) && !OneIn(16)) continue;
    // A size that is only valid under some condition must not make the input invalid.
    const Dim symbol = Dim::Symbol("tied");
    result_.tied_sizes.push_back({symbol, Max(size, 0), /*broadcasts=*/false});
    op_.Require(Eq(symbol, size), "expected ", size, ", got ", symbol);
    size = symbol;
  }
  const Value input = AddInput(dtype, declared, index_limit);
  return op_.Generate(dtype, shape, [&](const Index& at) { return input[at]; });
}

Value GraphMaker::Formula(DType dtype, const Shape& shape) {
  return op_.Generate(dtype, shape, [&](const Index& at) {
    Expr sum = Dim(Below(5));
    for (Expr index : at) sum = sum + index * Between(1, 5);
    if (dtype == kBool) return Eq(sum % 3, 0);
    return IsFloat(dtype) ? Cast(kFloat32, sum % 11) * 0.3 - 1.4 : sum % 7;
  });
}

Value GraphMaker::Weights(DType dtype, const Shape& shape) {
  const bool fixed = std::ranges::all_of(shape, [](Dim size) { return size.constant() >= 0; });
  if (!fixed) return Tensor(dtype, shape);
  std::vector<Scalar> elements(Product(shape).constant_term());
  for (Scalar& element : elements) element = Modest(dtype);
  return Value::Constant(dtype, shape, elements);
}

Value GraphMaker::Tensor(DType dtype, const Shape& shape) {
  Values alike;
  for (Value value : values_) {
    if (value.shape() == shape) alike.push_back(value);
  }
  if (!alike.empty() && !OneIn(3)) return Convert(op_, OneOf(alike), dtype);
  const bool fixed = std::ranges::all_of(shape, [](Dim size) { return size.constant() >= 0; });
  if (fixed && OneIn(2)) return Weights(dtype, shape);
  const std::optional<Value> input = OneIn(8) ? std::nullopt : Input(dtype, shape);
  return input ? *input : Formula(dtype, shape);
}

Value GraphMaker::BroadcastOperand(DType dtype, const Shape& shape) {
  if (OneIn(3)) return Tensor(dtype, shape);
  Shape smaller = shape.From(Between(0, shape.rank()));
  for (Dim& size : smaller) size = OneIn(4) ? 1 : size;
  if (!OneIn(3) || !IsKnownFromInputs(Product(smaller))) return Tensor(dtype, smaller);
  for (Dim& size : smaller) {
    if (size.constant() && !OneIn(4)) continue;
    result_.tied_sizes.push_back({Dim::Symbol("or_1"), Max(size, 0), /*broadcasts=*/true});
    size = result_.tied_sizes.back().symbol;
  }
  return AddInput(dtype, smaller);
}

Value GraphMaker::Indices(const Shape& shape, Dim limit) {
  const DType dtype = OneOf({kInt64, kInt64, kInt32});
  if (!in_region() && !OneIn(4)) {
    if (const std::optional<Value> input = Input(dtype, shape, limit)) return *input;
  }
  // With nothing to point at, none is valid, which no run may overlook.
  op_.Require(limit > 0 || Eq(Product(shape), 0), "cannot index an empty axis");
  return Map(
      op_, Exact(Tensor(kInt64, shape)), [&](Expr x) { return FloorModulo(x, Max(limit, 1)); },
      dtype);
}

Value GraphMaker::WithRank(Value x, int rank) {
  Shape shape = x.shape();
  while (shape.rank() > rank) {
    const int64_t axis = Below(shape.rank() - 1);
    shape = shape.Without(axis + 1).With(axis, shape[axis] * shape[axis + 1]);
  }
  if (shape.rank() == rank) return Reshape(op_, x, shape);
  while (shape.rank() < rank) shape = shape.Inserting(0, OneIn(2) ? Dim(2) : AnySize());
  return Map(op_, Tensor(x.dtype(), shape), x, [](Expr a, Expr b) { return Select(a < b, a, b); });
}

Value GraphMaker::AsFloat(Value x) {
  const bool is_usual = x.dtype() == kFloat32 || x.dtype() == kFloat16 || x.dtype() == kFloat64;
  return is_usual && !OneIn(3) ? x : Convert(op_, x, kFloat32);
}

Value GraphMaker::Exact(Value x) {
  absl::flat_hash_set<Value> seen;
  if (IsExact(x, seen)) return x;
  const std::optional<Value> input = Input(x.dtype(), x.shape());
  return input ? *input : Formula(x.dtype(), x.shape());
}

void GraphMaker::Keep(Value value) {
  if (!in_region()) result_.graph.body.results.push_back(value);
}

Value GraphMaker::Steps(Value x, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const Step step = OneOf(AllSteps());
    op_.set_origin(Origin(absl::StrCat(step.name, " ", steps_++)));
    if (i > 0 && OneIn(8)) x = OneOf(values_);
    if (x.rank() < step.min_rank) x = WithRank(x, step.min_rank);
    x = step.apply(*this, x);
    if (x.rank() > kMaxStepRank) x = WithRank(x, kMaxStepRank - 1);
    while (FixedCount(x.shape()) > kMaxFixedCount) {
      const int64_t axis = AnyAxis(x);
      x = Narrow(op_, x, axis, 0, CeilDivide(x.dim(axis), 2));
    }
    Remember(x);
  }
  return x;
}

Values GraphMaker::InRegion(absl::FunctionRef<Values()> body) {
  const size_t outer_values = values_.size();
  ++nesting_;
  Values results = body();
  --nesting_;
  values_.resize(outer_values);
  return results;
}

void GraphMaker::ChooseOutputs() {
  Block& body = result_.graph.body;
  absl::flat_hash_set<Value> used;
  for (const Node& node : body.nodes) {
    for (Value value : Uses(node)) used.insert(value);
  }
  for (Value value : values_) {
    if (value == values_.back() || (used.contains(value) ? OneIn(10) : !OneIn(5))) Keep(value);
  }
  if (OneIn(10)) Keep(OneOf(body.results));
  if (OneIn(10)) Keep(Reshape(op_, values_.back(), {values_.back().count()}));
  if (OneIn(20)) Keep(Weights(AnyType(), {3}));
  for (size_t i = 0; i < body.results.size(); ++i) {
    result_.graph.output_names.push_back(absl::StrCat("y", i));
  }
}

RandomGraph GraphMaker::Finish() && {
  Shape shape(OneOf({1, 2, 2, 2, 3, 3}));
  for (Dim& size : shape) size = AnySize();
  Remember(AddInput(AnyType(), shape));
  Steps(values_[0], Between(1, 7));
  ChooseOutputs();
  for (Dim size : result_.free_sizes) {
    auto binds = [&](Value input) { return std::ranges::count(input.shape(), size) != 0; };
    if (std::ranges::none_of(result_.graph.body.parameters, binds)) AddInput(kBool, {size});
  }
  return std::move(result_);
}

RandomGraph MakeRandomGraph(uint64_t seed) {
  // A step may ask for what its operands provably rule out, such as the greatest of nothing.
  for (uint64_t attempt = 0;; ++attempt) {
    try {
      return GraphMaker(seed + (attempt << 40)).Finish();
    } catch (const ModelError&) {
      if (attempt == 8) throw;
    }
  }
}

}  // namespace limber
