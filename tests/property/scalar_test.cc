// Every scalar operation and cast, compiled, against Fold, which the evaluator applies.

#include <cmath>

#include "base/float_format.h"
#include "compiler/ir/builder.h"
#include "compiler/text/printer.h"
#include "tests/property/compiled_graph.h"
#include "tests/property/random.h"

namespace limber {
namespace {

using Column = std::vector<Scalar>;
// Expressions of one element from each column.
using Functions = absl::FunctionRef<std::vector<Expr>(const std::vector<Expr>&)>;

// Each function is an output twice over: from vector code, and from a loop that must be scalar.
Graph MakeGraph(DType dtype, size_t columns, Functions functions) {
  Graph graph;
  Builder op(graph.body);
  const Shape shape = {Dim::Symbol("n")};
  std::vector<Expr> elements;
  while (elements.size() < columns) {
    elements.push_back(graph.body.parameters.emplace_back(Type{dtype, shape})[LoopIndex(shape)]);
  }
  for (Expr element : functions(elements)) {
    const Value in_order = op.Materialize(shape, element);
    graph.body.results.push_back(in_order);
    graph.body.results.push_back(op.Update(in_order, shape, [&](const Index& at, Value) {
      return Builder::Store{{shape[0] - 1 - at[0]}, element};
    }));
  }
  return graph;
}

class ScalarTest : public CompiledGraphTest {
 protected:
  static void ExpectAgreement(const std::vector<Column>& columns, Functions functions) {
    const DType dtype = columns[0][0].dtype;
    std::vector<OwnedValue> inputs;
    for (const Column& column : columns) {
      const Value bytes = Value::Constant(dtype, {column.size()}, column);
      inputs.emplace_back(*Tensor::CopyOf({dtype, {std::ssize(column)}, bytes.bytes().data()}));
    }
    absl::StatusOr<Session> session = Compile(MakeGraph(dtype, columns.size(), functions));
    ASSERT_TRUE(session.ok()) << session.status();
    const Graph graph = MakeGraph(dtype, columns.size(), functions);
    const absl::Status status = RunAndCompare(*session, graph, inputs);
    EXPECT_TRUE(status.ok()) << status.message() << Print(graph);
  }
};

std::vector<Expr> AllOperations(const std::vector<Expr>& x) {
  std::vector<Expr> results = {Select(x[0] < x[1], x[1], x[2])};
  for (const ScalarOpInfo& info : kScalarOps) {
    if (info.op == Op::kCast || info.op == Op::kBitcast || info.op >= Op::kSelect) continue;
    try {
      results.push_back(Apply(info.op, {x.begin(), x.begin() + info.arity}));
    } catch (const ModelError&) {  // NOLINT(bugprone-empty-catch): it is not for this type.
    }
  }
  if (IsFloat(x[0].dtype())) results.insert(results.end(), {Sin(x[0]), Pow(x[0], x[1])});
  return results;
}

TEST_P(ScalarTest, OperationsOnEveryPairOfEdgeValues) {
  Random random(0);
  for (const DTypeInfo& info : kDTypes) {
    if (info.dtype != ComputeType(info.dtype) || info.dtype == DType::kString) continue;
    const Column& edges = EdgeValues(info.dtype);
    std::vector<Column> columns(3);
    for (Scalar a : edges) {
      for (Scalar b : edges) {
        columns[0].insert(columns[0].end(), {a, random.AnyBits(info.dtype)});
        columns[1].insert(columns[1].end(), {b, random.Modest(info.dtype)});
        columns[2].insert(columns[2].end(), {random.OneOf(edges), random.Modest(info.dtype)});
      }
    }
    ExpectAgreement(columns, AllOperations);
  }
}

// Halfway between neighbours in each narrower float, and just either side of that.
void AddTies(DType dtype, Random& random, Column& values) {
  for (const DTypeInfo& narrow : kDTypes) {
    if (!IsFloat(narrow.dtype) || narrow.bits >= Info(dtype).bits) continue;
    const uint64_t largest = FormatOf(narrow.dtype).largest_bits();
    for (uint64_t i = 0; i <= std::min<uint64_t>(largest, 255); ++i) {
      const uint64_t bits = i < 128 ? i : i < 160 ? largest - (i - 128) : random.Below(largest);
      const double here = DecodeFloat(narrow.dtype, bits);
      const double gap = bits < largest ? DecodeFloat(narrow.dtype, bits + 1) - here
                                        : here - DecodeFloat(narrow.dtype, bits - 1);
      const Scalar tie = Scalar::FromReal(dtype, (here + gap / 2) * (random.OneIn(2) ? 1 : -1));
      if (!std::isnormal(tie.real())) continue;
      values.insert(values.end(), {tie, {dtype, tie.bits - 1}, {dtype, tie.bits + 1}});
    }
  }
}

TEST_P(ScalarTest, CastsBetweenEveryPairOfTypes) {
  Random random(0);
  for (const DTypeInfo& from : kDTypes) {
    if (from.dtype == DType::kString) continue;
    Column values = EdgeValues(from.dtype);
    // That covers all the values of a type of 8 bits.
    for (int i = 0; i < 3000; ++i) values.push_back(random.AnyBits(from.dtype));
    if (IsFloat(from.dtype)) AddTies(from.dtype, random, values);
    ExpectAgreement({values}, [&](const std::vector<Expr>& x) {
      std::vector<Expr> results;
      for (const DTypeInfo& to : kDTypes) {
        if (to.dtype == DType::kString) continue;
        results.push_back(Cast(to.dtype, x[0]));
        if (to.bits == from.bits && IsUnsigned(to.dtype))
          results.push_back(Bitcast(to.dtype, x[0]));
      }
      return results;
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, ScalarTest, testing::ValuesIn(kBackEnds), CompiledGraphTest::Name);

}  // namespace
}  // namespace limber
