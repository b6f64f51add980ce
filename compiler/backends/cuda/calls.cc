#include "compiler/backends/cuda/calls.h"

#include <limits>

namespace limber {

Expr GpuAttentionCall::Normalized(Expr sum, Expr total) const {
  Expr is_zeroed = Eq(key.domain[1], 0);
  if (zeroed_rows == ZeroedRows::kMasked) is_zeroed = Eq(total, 0);
  if (zeroed_rows == ZeroedRows::kAll) is_zeroed = Condition(true);
  const Expr undefined =
      Select(is_zeroed, Cast(DType::kFloat32, 0), std::numeric_limits<double>::quiet_NaN());
  return Select(total > 0, sum * (1 / total), undefined);
}

Expr OriginOfWeights(Expr greatest_score) {
  return Select(Eq(greatest_score, Lowest(DType::kFloat32)), 0, greatest_score);
}

Expr GpuProductsCall::Product::WeightAt(Expr k, Expr column) const {
  if (floats.tensor()) return Widen(floats.tensor()[{0, column, k}]);
  return BlockWeights(blocks).WeightAt(k, column);
}

std::vector<GpuProductsCall::Product> GpuProductsCall::ProductsOf(const primitive::Call& call) {
  auto next = call.arguments.begin();
  std::vector products = {ReadArguments<GpuProductsCall>(next).product};
  while (next != call.arguments.end()) products.push_back(ReadArguments<Product>(next));
  return products;
}

}  // namespace limber
