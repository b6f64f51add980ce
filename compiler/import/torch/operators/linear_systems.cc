// The forms that end in _ex give LAPACK's `info` for each matrix. The others fail the run instead.

#include "compiler/ops/linear_systems.h"

#include <cmath>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/products.h"

namespace limber::torch_import {
namespace {

// Whether a matrix without a solution fails the run, where `check_errors` does not say.
enum class Errors : uint8_t { kRaised, kReported };

Value Checked(Builder& op, AtenNode& node, Errors errors, Value info, std::string_view problem) {
  if (node.Flag("check_errors", errors == Errors::kRaised)) {
    const Dim step =
        op.SizeOf(Reduce(Op::kMaximum, info.shape(), [&](const Index& at) { return info[at]; }));
    op.Require(step <= 0, "a matrix is ", problem, ", as pivot ", step, " shows");
  }
  return info;
}

Value CheckedForZeros(Builder& op, AtenNode& node, Errors errors, Value factor) {
  return Checked(op, node, errors,
                 FirstFailure(op, factor, [](Expr pivot) { return Eq(pivot, 0); }), "singular");
}

Value TransposedIf(Builder& op, bool transposes, Value x) {
  return transposes ? TransposeMatrices(op, x) : x;
}

struct Solution {
  Value x;
  Value info;
};

Solution Solve(Builder& op, AtenNode& node, Errors errors, Value a, Value b) {
  RequireSquareMatrices(op, a);
  const LuFactors factors = FactorizeLu(op, a);
  const Value info = CheckedForZeros(op, node, errors, factors.packed);
  return {Convert(op, SolveLu(op, factors, b), node.dtype()), info};
}

Adapter Inverting(Errors errors) {
  return [=](Builder& op, AtenNode& node) {
    const auto [inverse, info] = Solve(op, node, errors, node.self(), IdentityFor(op, node.self()));
    return Values{inverse, info};
  };
}

// PyTorch takes B for vectors if its shape is that of A's rows. The export fixed which it is.
bool HasVectors(const AtenNode& node) {
  const std::vector<RecordedSize>& a = node.RecordOf("A").sizes;
  const std::vector<RecordedSize>& b = node.RecordOf("B").sizes;
  auto same = [](const RecordedSize& x, const RecordedSize& y) {
    return x.formula == y.formula || (x.example && x.example == y.example);
  };
  return b.size() == 1 ||
         (b.size() + 1 == a.size() && std::equal(b.begin(), b.end(), a.begin(), same));
}

Adapter Solving(Errors errors) {
  return [=](Builder& op, AtenNode& node) {
    const bool has_vectors = HasVectors(node);
    const bool transposes = !node.Flag("left", true);
    const Value b = has_vectors ? Unsqueeze(op, node.Tensor("B"), {-1})
                                : TransposedIf(op, transposes, node.Tensor("B"));
    const auto [x, info] = Solve(op, node, errors, TransposedIf(op, transposes, node.self()), b);
    // _linalg_solve_ex has the factors in between, for gradients.
    Values results(std::max<size_t>(node.output_count(), 2));
    results.front() = has_vectors ? Squeeze(op, x, {-1}) : TransposedIf(op, transposes, x);
    results.back() = info;
    return results;
  };
}

Outputs AdaptSolveTriangular(Builder& op, AtenNode& node) {
  const bool transposes = !node.Flag("left", true);
  const Value a = TransposedIf(op, transposes, node.self());
  const Value x = SolveTriangular(
      op, a, TransposedIf(op, transposes, node.Tensor("B")),
      {.upper = node.Flag("upper") != transposes, .unit_diagonal = node.Flag("unitriangular")});
  return Convert(op, TransposedIf(op, transposes, x), node.dtype());
}

// The older form, which has B first and also gives a copy of A.
Outputs AdaptTriangularSolve(Builder& op, AtenNode& node) {
  const bool transposes = node.Flag("transpose");
  const Value a = node.Tensor("A");
  const Value x = SolveTriangular(op, TransposedIf(op, transposes, a), node.self(),
                                  {.upper = node.Flag("upper", true) != transposes,
                                   .unit_diagonal = node.Flag("unitriangular")});
  return Values{Convert(op, x, node.dtype()),
                BroadcastTo(op, a, x.shape().Before(-2).Then(a.shape().From(-2)))};
}

Adapter Cholesky(Errors errors) {
  return [=](Builder& op, AtenNode& node) {
    const bool upper = node.Flag("upper");
    const Value factor = FactorizeCholesky(op, node.self(), upper);
    const Value info = FirstFailure(op, factor, [](Expr pivot) { return !(pivot > 0); });
    return Values{Convert(op, TransposedIf(op, !upper, factor), node.dtype()),
                  Checked(op, node, errors, info, "not positive definite")};
  };
}

Value SolvedByCholesky(Builder& op, AtenNode& node, Value factor, Value b) {
  const Value upper = TransposedIf(op, !node.Flag("upper"), factor);
  return Convert(op, SolveCholesky(op, upper, b), node.dtype());
}

Outputs AdaptCholeskySolve(Builder& op, AtenNode& node) {
  return SolvedByCholesky(op, node, node.Tensor("input2"), node.self());
}

Outputs AdaptCholeskyInverse(Builder& op, AtenNode& node) {
  CheckedForZeros(op, node, Errors::kRaised, node.self());
  return SolvedByCholesky(op, node, node.self(), IdentityFor(op, node.self()));
}

Outputs AdaptSignAndLogDeterminant(Builder& op, AtenNode& node) {
  const auto [sign, logarithm] = LogDeterminant(op, node.self());
  return Values{sign, logarithm};
}

Outputs AdaptLogDeterminant(Builder& op, AtenNode& node) {
  const auto [signs, logarithms] = LogDeterminant(op, node.self());
  return Map(op, signs, logarithms,
             [](Expr sign, Expr logarithm) { return Select(sign < 0, NAN, logarithm); });
}

Outputs AdaptMatrixPower(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const int64_t exponent = node.Int("n");
  const auto bits = static_cast<uint64_t>(exponent);
  if (exponent >= 0) return MatrixPower(op, x, bits);
  return MatrixPower(op, Solve(op, node, Errors::kRaised, x, IdentityFor(op, x)).x, -bits);
}

const AtenFamily kFamily("Linear systems",
                         {
                             {"cholesky linalg_cholesky", Cholesky(Errors::kRaised)},
                             {"cholesky_inverse", AdaptCholeskyInverse},
                             {"cholesky_solve", AdaptCholeskySolve},
                             {"inverse linalg_inv", Inverting(Errors::kRaised)},
                             {"linalg_cholesky_ex", Cholesky(Errors::kReported)},
                             {"linalg_inv_ex", Inverting(Errors::kReported)},
                             {"linalg_matrix_power matrix_power", AdaptMatrixPower},
                             {"linalg_slogdet _linalg_slogdet slogdet", AdaptSignAndLogDeterminant},
                             {"linalg_solve", Solving(Errors::kRaised)},
                             {"linalg_solve_ex _linalg_solve_ex", Solving(Errors::kReported)},
                             {"linalg_solve_triangular", AdaptSolveTriangular},
                             {"logdet", AdaptLogDeterminant},
                             {"triangular_solve", AdaptTriangularSolve},
                         });

}  // namespace
}  // namespace limber::torch_import
