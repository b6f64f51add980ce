#include "compiler/ir/verifier.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/model_error.h"

namespace limber {
namespace {

using namespace primitive;  // NOLINT(google-build-using-namespace)

void CheckElement(Expr element, const Shape& domain, bool is_in_hook = false) {
  const Shape variables = LoopVariables(domain);
  for (Dim index : element.indices()) {
    Expect(std::ranges::count(variables, index) != 0, "a loop variable is not one of ", domain);
  }
  Expect(is_in_hook || !element.Contains(Op::kTile), "a tile is read outside a hook");
}

void CheckStored(Expr element, Value target) {
  Expect(element.dtype() == target.dtype(), "an element of ", element.dtype(), " is stored in ",
         target.type());
}

void CheckFactor(const composite::Factor& factor, const Axes& summed_axes) {
  for (Value parameter : {factor.zero_point, factor.scale}) {
    if (!parameter) continue;
    Expect(IsInteger(factor.dtype()), "a factor of ", factor.dtype(), " is quantised");
    Expect(parameter.dtype() == (parameter == factor.scale ? DType::kFloat32 : factor.dtype()) &&
               parameter.rank() == factor.values.rank() &&
               (factor.block != 0 || Product(parameter.shape().Pick(summed_axes)) == 1),
           parameter.type(), " is no scale or zero point for ", factor.values.type());
  }
}

void Check(const composite::MatMul& matmul, const Node& node) {
  CheckFactor(matmul.left, {2});
  CheckFactor(matmul.right, {1});
  auto size = [&](const Axes& axes) { return Product(node.result().shape().Pick(axes)); };
  const Shape left = {size(matmul.batch_axes), size(matmul.row_axes), matmul.left.values.dim(2)};
  const Shape right = {left[0], left[2], size(matmul.column_axes)};
  Expect(matmul.left.values.shape() == left && matmul.right.values.shape() == right,
         "expected factors of ", left, " and ", right);
}

void Check(const composite::Attention& attention, const Node&) {
  const Shape scores = attention.query.shape().With(2, attention.key.dim(1));
  Expect(attention.products.shape() == scores && attention.scores.shape() == scores,
         "expected scores of ", scores);
}

void Check(const composite::Convolution& convolution, const Node&) {
  const int rank = convolution.input.values.rank();
  CheckFactor(convolution.input, AxisRange(0, rank));
  CheckFactor(convolution.filters, AxisRange(1, rank));
}

void Check(const composite::Recurrent& layer, const Node&) { CheckFactor(layer.weights, {1}); }

void Check(const Generate& generate, const Node& node) {
  CheckElement(generate.element, node.result().shape());
  CheckStored(generate.element, node.result());
}

void Check(const Update& update, const Node& node) {
  for (Expr part : update.position.Then({update.guard, update.element}))
    CheckElement(part, update.domain);
  CheckStored(update.element, node.result());
  Expect(update.position.rank() == node.result().rank(), "a position has the wrong rank");
}

void Check(const Call& call, const Node& node) {
  Values named;
  for (const Call::Argument& argument : call.arguments) {
    std::visit(Overloaded{[](Dim size) { CheckElement(size, {}); },
                          [&](Value buffer) { named.push_back(buffer); },
                          [&](const Call::Matrices& matrices) {
                            CheckElement(matrices.offset, {matrices.batches});
                            CheckElement(matrices.row_stride, {});
                            named.push_back(matrices.buffer);
                          },
                          [&](const Call::Hook& hook) {
                            CheckElement(hook.element, hook.domain, /*is_in_hook=*/true);
                            if (hook.target) CheckStored(hook.element, hook.target);
                            named.push_back(hook.target);
                          }},
               argument.value);
  }
  for (Value result : node.results)
    Expect(std::ranges::count(named, result) != 0, "no argument is the result ", result.type());
}

void Check(const auto&, const Node&) {}

void Check(const Composite& composite, const Node& node) {
  Expect(node.regions.size() == 1 && std::ranges::equal(node.regions[0].results, node.results, {},
                                                        &Value::type, &Value::type),
         "a composite's definition gives other types");
  std::visit([&](const auto& operation) { Check(operation, node); }, composite.operation);
}

class Verifier {
 public:
  void Visit(const Block& block) {
    const size_t outer = in_order_.size();
    for (Value parameter : block.parameters) Define(parameter);
    for (const Node& node : block.nodes) Visit(node);
    for (Value result : block.results) Use(result);
    for (; in_order_.size() > outer; in_order_.pop_back()) visible_.erase(in_order_.back());
  }

  Origin origin() const { return origin_; }

 private:
  void Define(Value value) {
    Expect(defined_.insert(value).second, value.type(), " is defined twice");
    visible_.insert(value);
    in_order_.push_back(value);
  }

  void Use(Value value) const {
    Expect(value.is_constant() || visible_.contains(value), value.type(),
           " is used where it is not defined");
  }

  void Visit(const Node& node) {
    Expect(!node.origins.empty(), "a node has no origin");
    for (const Block& region : node.regions) Visit(region);
    origin_ = node.origins[0];
    for (Value used : Uses(node)) Use(used);
    for (const Block& region : node.regions) {
      Expect(region.results.size() == node.results.size(), "a region gives ", region.results.size(),
             " values for ", node.results.size(), " results");
    }
    for (Value result : node.results) {
      Expect(result.producer() == &node, result.type(), " does not know its producer");
      Define(result);
    }
    std::visit([&](const auto& primitive) { Check(primitive, node); }, node.primitive);
  }

  absl::flat_hash_set<Value> defined_;
  absl::flat_hash_set<Value> visible_;
  Values in_order_;  // of the visible ones
  Origin origin_;
};

}  // namespace

absl::Status Verify(const Graph& graph) {
  Verifier verifier;
  try {
    verifier.Visit(graph.body);
  } catch (const ModelError& error) {
    return absl::InternalError(
        absl::StrCat("invalid IR at ", verifier.origin().text(), ": ", error.what()));
  }
  return graph.general == nullptr ? absl::OkStatus() : Verify(*graph.general);
}

}  // namespace limber
