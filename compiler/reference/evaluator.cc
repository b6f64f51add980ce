#include "compiler/reference/evaluator.h"

#include <algorithm>
#include <numeric>

#include "compiler/reference/environment.h"
#include "compiler/reference/expr_evaluator.h"

namespace limber::reference {
namespace {

using enum absl::StatusCode;
using Data = std::vector<Datum>;

Data Only(Array array) { return {std::make_shared<const Array>(std::move(array))}; }

// Each Run gives the results of a node.
class Evaluator {
 public:
  explicit Evaluator(Device target) : environment_(target) {}

  Data RunBlock(const Block& block, Data parameters, absl::StatusCode mismatch = kInternal) {
    environment_.BindAll(block.parameters, std::move(parameters), mismatch);
    for (const Node& node : block.nodes) {
      auto run = [&](const auto& primitive) { return Run(primitive, node); };
      environment_.BindAll(node.results, std::visit(run, node.primitive));
    }
    return environment_.GetAll(block.results);
  }

 private:
  Array ArrayFor(Value result) { return {result.dtype(), environment_.Sizes(result.shape())}; }

  Arrays SequenceOf(const Node& node) {
    return std::get<Arrays>(environment_.Get(node.operands[0]));
  }

  int64_t PositionIn(Dim position, size_t places) {
    const int64_t at = environment_.Size(position);
    if (at >= 0 && at < places) return at;
    throw Failure(kOutOfRange, "position ", at, " is not among the ", places, " of a sequence");
  }

  Data Run(const primitive::Generate& generate, const Node& node) {
    Array result = ArrayFor(node.result());
    result.elements.reserve(ElementCount(result.shape));
    ExprEvaluator evaluator(environment_);
    evaluator.ForEachIndex(node.result().shape(), [&] {
      result.elements.push_back(evaluator.Evaluate(generate.element));
    });
    return Only(std::move(result));
  }

  Data Run(const primitive::Update& update, const Node& node) {
    const auto result = std::make_shared<Array>(environment_.GetArray(node.operands[0]));
    environment_.Bind(node.result(), result);
    ExprEvaluator evaluator(environment_);
    evaluator.ForEachIndex(update.domain, [&] {
      if (Decided(evaluator.Evaluate(update.guard)) == 0) return;
      const int64_t position = evaluator.Position(*result, update.position);
      result->elements[position] = evaluator.Evaluate(update.element);
      evaluator.ForgetLoads();
    });
    return {result};
  }

  Data Run(const primitive::Sort&, const Node& node) {
    const Array& keys = environment_.GetArray(node.operands[0]);
    Array result = ArrayFor(node.result());
    const int64_t length = keys.shape[1];
    if (result.shape[1] > length) throw Failure(kOutOfRange, "a sort keeps more than it has");
    for (int64_t row = 0; row < keys.shape[0]; ++row) {
      std::vector<int64_t> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {},
                               [&](int64_t i) { return Decided(keys.elements[row * length + i]); });
      order.resize(result.shape[1]);
      for (int64_t i : order) result.elements.push_back({Scalar::FromInteger(DType::kInt64, i)});
    }
    return Only(std::move(result));
  }

  Data Run(const primitive::Alias&, const Node& node) {
    const Value operand = node.operands[0];
    if (!operand.type().is_tensor() || !node.result().type().is_tensor()) {
      return {environment_.Get(operand)};
    }
    Array result = ArrayFor(node.result());
    result.elements = environment_.GetArray(operand).elements;
    if (ElementCount(result.shape) != result.elements.size()) {
      throw Failure(kOutOfRange, "an alias of ", operand.type(), " cannot be ",
                    node.result().type());
    }
    return Only(std::move(result));
  }

  Data Run(const primitive::Transfer&, const Node& node) {
    return {environment_.Get(node.operands[0])};
  }

  Data Run(const primitive::Extend&, const Node& node) {
    Array result = ArrayFor(node.result());
    result.elements = environment_.GetArray(node.operands[0]).elements;
    result.elements.resize(ElementCount(result.shape), {Scalar::FromInteger(result.dtype, 0)});
    return Only(std::move(result));
  }

  Data Run(const primitive::Require& check, const Node& node) {
    if (environment_.Holds(check.condition)) return {};
    std::string text = absl::StrCat(node.origins[0].text(), ": ", check.message.pieces[0]);
    for (size_t i = 0; i < check.message.values.size(); ++i) {
      absl::StrAppend(&text, environment_.Size(check.message.values[i]),
                      check.message.pieces[i + 1]);
    }
    throw Failure(kInvalidArgument, text);
  }

  Data Run(const primitive::Read& read, const Node& node) {
    using enum primitive::Read::Source;
    int64_t number = 0;
    if (read.source == kScalar) {
      number = Decided(environment_.GetArray(node.operands[0]).elements.at(0));
    } else if (read.source == kLength) {
      number = std::ssize(SequenceOf(node));
    } else if (read.source == kPresence) {
      number = std::holds_alternative<std::monostate>(environment_.Get(node.operands[0])) ? 0 : 1;
    }
    environment_.BindSymbol(read.symbol, number);
    return {};
  }

  Data Run(const primitive::If& branch, const Node& node) {
    return RunBlock(node.regions[environment_.Holds(branch.condition) ? 0 : 1], {});
  }

  Data Run(const primitive::Loop& loop, const Node& node) {
    Data carried = environment_.GetAll(node.operands);
    const int64_t trips = environment_.Size(loop.trips);
    for (int64_t trip = 0; trip < trips; ++trip) {
      environment_.BindSymbol(loop.trip, trip);
      carried = RunBlock(node.regions[0], std::move(carried));
      if (!environment_.Holds(loop.proceed)) break;
    }
    return carried;
  }

  Data Run(const primitive::Composite&, const Node& node) { return RunBlock(node.regions[0], {}); }

  static Data Run(const primitive::Call& call, const Node&) {
    throw Failure(kUnimplemented, "cannot evaluate a call of '", call.routine, "'");
  }

  static Data Run(const primitive::StringCall& call, const Node&) {
    throw Failure(kUnimplemented, "cannot evaluate ", Name(call.operation.kind), " of strings");
  }

  static Data Run(const primitive::Nothing&, const Node&) { return {Datum()}; }
  static Data Run(const primitive::NewSequence&, const Node&) { return {Arrays()}; }

  Data Run(const primitive::SequenceInsert& insert, const Node& node) {
    Arrays arrays = SequenceOf(node);
    arrays.insert(arrays.begin() + PositionIn(insert.position, arrays.size() + 1),
                  std::get<SharedArray>(environment_.Get(node.operands[1])));
    return {arrays};
  }

  Data Run(const primitive::SequenceErase& erase, const Node& node) {
    Arrays arrays = SequenceOf(node);
    arrays.erase(arrays.begin() + PositionIn(erase.position, arrays.size()));
    return {arrays};
  }

  Data Run(const primitive::SequenceAt& element, const Node& node) {
    const Arrays arrays = SequenceOf(node);
    return {arrays[PositionIn(element.position, arrays.size())]};
  }

  Data Run(const primitive::Concatenate& join, const Node& node) {
    const Arrays parts = SequenceOf(node);
    const Array& first = *parts[PositionIn(0, parts.size())];
    // The shape of a part, with nothing along the axis.
    auto outline = [&](std::vector<int64_t> shape) {
      if (join.new_axis) shape.insert(shape.begin() + join.axis, 0);
      shape.at(join.axis) = 0;
      return shape;
    };
    Array result{first.dtype, outline(first.shape)};
    for (const SharedArray& part : parts) {
      if (part->shape.size() != first.shape.size() ||
          outline(part->shape) != outline(first.shape)) {
        throw Failure(kInvalidArgument, "cannot join ", DescribeTensor(first.dtype, first.shape),
                      " and ", DescribeTensor(part->dtype, part->shape));
      }
      result.shape[join.axis] += join.new_axis ? 1 : part->shape[join.axis];
    }
    const int64_t rows = ElementCount(absl::MakeSpan(result.shape).first(join.axis));
    for (int64_t row = 0; row < rows; ++row) {
      for (const SharedArray& part : parts) {
        const int64_t length = std::ssize(part->elements) / rows;
        const auto start = part->elements.begin() + row * length;
        result.elements.insert(result.elements.end(), start, start + length);
      }
    }
    return Only(std::move(result));
  }

  Environment environment_;
};

}  // namespace

absl::StatusOr<Data> Evaluate(const Graph& graph, absl::Span<const OwnedValue> inputs,
                              Device target) {
  Data parameters;
  for (const OwnedValue& input : inputs) parameters.push_back(ToDatum(input));
  try {
    return Evaluator(target).RunBlock(graph.body, std::move(parameters), kInvalidArgument);
  } catch (const Failure& failure) {
    return absl::Status(failure.code, failure.what());
  }
}

}  // namespace limber::reference
