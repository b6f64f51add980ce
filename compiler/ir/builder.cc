#include "compiler/ir/builder.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

constexpr int64_t kMaxTrackedElements = 64;
constexpr int kMaxTrackedCost = 48;

// Fusion may never allocate a tensor, so this is what stops a run over an absurd one.
constexpr int64_t kMaxElements = int64_t{1} << 36;

std::optional<int64_t> SmallCount(const Shape& shape) {
  auto small = [](Dim size) {
    return size.constant() >= 0 && size.constant() <= kMaxTrackedElements;
  };
  if (!std::ranges::all_of(shape, small) || !small(Product(shape))) return std::nullopt;
  return Product(shape).constant();
}

// The elements that need no load, or nothing if there is no hope of any.
std::vector<std::optional<Expr>> TrackElements(const Shape& shape, Expr element) {
  const std::optional<int64_t> count = SmallCount(shape);
  if (!count || element.Contains(Op::kReduce)) return {};
  const std::vector<Expr> loads = Loads(element);
  const auto tracked =
      std::ranges::count_if(loads, [](Expr load) { return load.tensor().is_tracked(); });
  if (tracked < loads.size() && (tracked == 0 || IsFloat(element.dtype()))) return {};

  std::vector<std::optional<Expr>> elements(*count);
  for (int64_t position = 0; position < *count; ++position) {
    const Expr known = ElementAt(element, shape, Unflatten(position, shape));
    if (!known.Contains(Op::kLoad) && Cost(known) <= kMaxTrackedCost) elements[position] = known;
  }
  return elements;
}

}  // namespace

Builder::Builder(Block& block) : scopes_{{&block, block.nodes.end(), false}} {}

Builder::Builder(Block& block, NodePosition before)
    : scopes_{{&block, before, true}}, origin_(before->origins.front()) {}

Node& Builder::Add(Primitive primitive, Values operands, const std::vector<Type>& result_types) {
  const Scope& scope = scopes_.back();
  Values results(result_types.begin(), result_types.end());
  Node& node = *scope.block->nodes.insert(
      scope.end, {std::move(primitive), std::move(operands), std::move(results), {}, {origin_}});
  for (Value result : node.results) result.set_producer(&node);
  return node;
}

Value Builder::Materialize(const Shape& shape, Expr element) {
  return Add(primitive::Generate{element}, {}, {{element.dtype(), shape}}).result();
}

Value Builder::Generate(DType dtype, const Shape& shape, Element element) {
  const Expr body = Cast(dtype, element(LoopIndex(shape)));
  if (SmallCount(shape) == 0) return Value::Constant(dtype, shape, {});
  if (body.op() == Op::kLoad && body.tensor().shape() == shape &&
      IndexOf(body) == LoopIndex(shape)) {
    return body.tensor();
  }
  std::vector<std::optional<Expr>> elements = TrackElements(shape, body);
  std::vector<Scalar> constants;
  for (const std::optional<Expr>& known : elements) {
    if (const auto constant = known ? known->constant() : std::nullopt)
      constants.push_back(*constant);
  }
  if (!constants.empty() && constants.size() == elements.size()) {
    return Value::Constant(dtype, shape, constants);
  }
  const Value result = Materialize(shape, body);
  if (std::ranges::any_of(elements, &std::optional<Expr>::has_value))
    result.Track(std::move(elements));
  return result;
}

Value Builder::Update(Value base, const Shape& domain,
                      absl::FunctionRef<Store(const Index&, Value)> step) {
  const Value result(Type{base.dtype(), base.shape()});
  Store store = step(LoopIndex(domain), result);
  Expect(store.guard.dtype() == DType::kBool, "expected a guard of type bool");
  Node& node = Add(primitive::Update{domain, store.guard, IndexOf(result[store.position]),
                                     Cast(base.dtype(), store.element)},
                   {base}, {});
  node.results = {result};
  result.set_producer(&node);
  return result;
}

Value Builder::Sort(Value keys, Dim count) {
  Expect(keys.dtype() == DType::kInt64 && keys.rank() == 2, "expected an int64 matrix of keys");
  return Add(primitive::Sort{}, {keys}, {{DType::kInt64, {keys.dim(0), count}}}).result();
}

void Builder::AddRequirement(Condition condition, Message<Dim> message) {
  if (condition.refuted() && !scopes_.back().conditional) Refuse(ToString(message));
  Add(primitive::Require{condition, std::move(message)}, {}, {});
}

void Builder::RequireValidShape(const Shape& shape) {
  Dim count = 1;
  for (Dim size : shape) {
    Require(size >= 0, "expected sizes of 0 or more, got ", shape);
    count = MultiplySaturating(count, size);
  }
  Require(count <= kMaxElements, "a tensor of shape ", shape, " is too large: the limit is ",
          kMaxElements, " elements");
}

std::optional<Dim> Builder::FormulaOf(Expr scalar) {
  if (scalar.size()) return scalar.size();
  const DType dtype = scalar.dtype();
  if (IsFloat(dtype) || dtype == DType::kUInt64) return std::nullopt;
  if (scalar.constant()) return Cast(DType::kInt64, scalar).size();
  if (!IsScalarOp(scalar.op()) || scalar.Contains(Op::kLoad)) return std::nullopt;

  // A check on data that has turned out to be about sizes.
  if (scalar.op() == Op::kIf && scalar.operand(2).op() == Op::kFault) {
    const Expr fault = scalar.operand(2);
    const std::optional<Dim> valid = FormulaOf(scalar.operand(0));
    if (!valid) return std::nullopt;
    Message<Dim> message{fault.fault().pieces};
    for (Expr value : fault.operands()) message.values.push_back(SizeOf(value));
    const Origin user = std::exchange(origin_, fault.fault().origin);
    if (*valid != 1) AddRequirement(Condition(*valid), std::move(message));
    origin_ = user;
    return FormulaOf(scalar.operand(1));
  }

  // Some exporters compute sizes in int32. Where nothing wraps around, that is the same as in
  // int64.
  std::vector<Expr> operands;
  for (Expr operand : scalar.operands()) {
    const std::optional<Dim> size = FormulaOf(operand);
    if (!size || (operand.dtype() != DType::kBool && Info(operand.dtype()).bits < 32))
      return std::nullopt;
    operands.push_back(operand.dtype() == DType::kBool ? Expr(Condition(*size)) : Expr(*size));
  }
  const DType wide = dtype == DType::kBool ? dtype : DType::kInt64;
  if (scalar.op() == Op::kBitcast || (dtype != wide && dtype != DType::kInt32)) return std::nullopt;
  const std::optional<Dim> size =
      (scalar.op() == Op::kCast ? Cast(wide, operands[0]) : Rebuild(scalar, operands)).size();
  if (size && dtype != wide) {
    Require(*size >= Lowest(dtype).integer() && *size <= Highest(dtype).integer(), "the size ",
            *size, " does not fit in ", dtype);
  }
  return size;
}

Dim Builder::SizeOf(Expr scalar, Range range) {
  Expect(!IsFloat(scalar.dtype()), "expected integers, got ", scalar.dtype());
  if (const std::optional<Dim> formula = FormulaOf(scalar)) return *formula;
  for (const Scope& scope : scopes_) {
    if (auto read = scope.sizes_read.find(scalar); read != scope.sizes_read.end())
      return read->second;
  }
  const Value tensor = Materialize({}, Cast(DType::kInt64, scalar));
  const Dim size = Read(primitive::Read::Source::kScalar, {tensor},
                        scalar.dtype() == DType::kBool ? Range{0, 1} : range);
  scopes_.back().sizes_read.emplace(scalar, size);
  return size;
}

Shape Builder::SizesOf(Value tensor) {
  const int64_t count = tensor.count().constant().value_or(-1);
  Expect(count >= 0 && (count <= 4 * kMaxRank || tensor.is_constant()),
         "expected a short list of fixed length, got ", tensor.type());
  Shape sizes;
  for (int64_t i = 0; i < count; ++i) sizes.push_back(SizeOf(tensor[Unflatten(i, tensor.shape())]));
  return sizes;
}

Dim Builder::Read(primitive::Read::Source source, Values operands, Range range) {
  const Dim symbol = Dim::Symbol("d", range);
  Add(primitive::Read{source, symbol}, std::move(operands), {});
  return symbol;
}

}  // namespace limber
