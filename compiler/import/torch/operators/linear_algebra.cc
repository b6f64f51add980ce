#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/einsum.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/norms.h"
#include "compiler/ops/products.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/selection.h"
#include "compiler/ops/slicing.h"

namespace limber::torch_import {
namespace {

Adapter Multiplying(std::string_view second) {
  return [=](Builder& op, AtenNode& node) {
    return MatMul(op, node.self(), node.Tensor(second), node.dtype());
  };
}

Outputs AdaptLinear(Builder& op, AtenNode& node) {
  Value weights = node.Tensor("weight");
  if (weights.rank() == 2) weights = Transpose(op, weights, {1, 0});
  if (!node.Has("bias")) return MatMul(op, node.self(), weights);
  return MatMulAdd(op, node.self(), weights, node.Tensor("bias"));
}

Value AddProduct(Builder& op, AtenNode& node, Value a, Value b) {
  return MatMulAdd(op, a, b, node.self(), node.Float("alpha", 1), node.Float("beta", 1));
}

Adapter AddingProduct(std::string_view a, std::string_view b) {
  return [=](Builder& op, AtenNode& node) {
    return AddProduct(op, node, node.Tensor(a), node.Tensor(b));
  };
}

// The batches are joined along the axis that is summed.
Outputs AdaptSumOfProducts(Builder& op, AtenNode& node) {
  const Value a = node.Tensor("batch1");
  const Value b = node.Tensor("batch2");
  RequireShape(op, "a second batch", b, {a.dim(0), a.dim(2), b.dim(2)});
  const Dim depth = a.dim(0) * a.dim(2);
  return AddProduct(op, node, Reshape(op, Swap(op, a, 0, 1), {a.dim(1), depth}),
                    Reshape(op, b, {depth, b.dim(2)}));
}

Outputs AdaptAddOuter(Builder& op, AtenNode& node) {
  for (std::string_view name : {"self", "vec1", "vec2"}) {
    node.Replace(name, Convert(op, node.Tensor(name), node.dtype()));
  }
  return AddProduct(op, node, Unsqueeze(op, node.Tensor("vec1"), {1}),
                    Unsqueeze(op, node.Tensor("vec2"), {0}));
}

// It starts at the narrower end, so that no product is wider than that.
Outputs AdaptChain(Builder& op, AtenNode& node) {
  const PerAxis<Value> chain = node.Tensors(node.Has("tensors") ? "tensors" : "matrices");
  const bool from_the_right =
      chain[-1].rank() == 1 || (chain[-1].dim(-1) < chain[0].dim(0)).proved();
  Value product = chain[from_the_right ? -1 : 0];
  for (int i = 1; i < chain.rank(); ++i) {
    product = from_the_right ? MatMul(op, chain[-1 - i], product) : MatMul(op, product, chain[i]);
  }
  return product;
}

Value Multiply(Builder& op, const AtenNode& node, Value a, Value b) {
  return Pointwise(op, node, {a, b}, Promotion::kCommon, [](const Elements& x) {
    return x[0].dtype() == DType::kBool ? x[0] && x[1] : x[0] * x[1];
  });
}

Outputs AdaptOuter(Builder& op, AtenNode& node) {
  return Multiply(op, node, Unsqueeze(op, node.self(), {1}), node.Tensor("vec2"));
}

Outputs AdaptKronecker(Builder& op, AtenNode& node) {
  return KroneckerProduct(op, Convert(op, node.self(), node.dtype()),
                          Convert(op, node.Tensor("other"), node.dtype()));
}

Outputs AdaptVectorDot(Builder& op, AtenNode& node) {
  const Value products = WithAnAxis(op, Multiply(op, node, node.Tensor("x"), node.Tensor("y")));
  return Summarize(op, products, Statistic::kSum, {node.Int("dim", -1)}, /*keep_axes=*/false);
}

Value Cross(Builder& op, AtenNode& node, int64_t axis) {
  return CrossProduct(op, node.self(), node.Tensor("other"), axis);
}

// Without `dim`, torch.cross takes the first axis of size 3.
Outputs AdaptCross(Builder& op, AtenNode& node) {
  if (node.Has("dim")) return Cross(op, node, node.Int("dim"));
  const PerAxis<RecordedSize> recorded = node.self_record().sizes;
  int64_t axis = 0;
  for (; recorded[axis].example != 3; ++axis) {
    op.Require(Ne(node.self().dim(axis), 3),
               "the export took the cross product along a later axis than PyTorch would for ",
               node.self().shape(), "; pass `dim`");
  }
  return Cross(op, node, axis);
}

Outputs AdaptEinsum(Builder& op, AtenNode& node) {
  node.Ignore({"path"});
  Values tensors = node.Tensors("tensors");
  for (Value& tensor : tensors) tensor = Convert(op, tensor, node.dtype());
  return Einsum(op, node.Text("equation"), tensors);
}

Outputs AdaptBilinear(Builder& op, AtenNode& node) {
  const Value product =
      Einsum(op, "...i,oij,...j->...o",
             {node.Tensor("input1"), node.Tensor("weight"), node.Tensor("input2")});
  return node.Has("bias") ? Map(op, product, node.Tensor("bias"), std::plus()) : product;
}

// Each operand gains axes of size 1, and their product is summed. It is an einsum.
Outputs AdaptTrilinear(Builder& op, AtenNode& node) {
  node.Ignore({"unroll_dim"});
  const int rank = node.self().rank() + node.Ints("expand1").rank();
  Expect(rank <= kMaxRank, "expected at most ", kMaxRank, " axes, got ", rank);
  auto letters_without = [&](std::string_view name) {
    std::string letters;
    for (int64_t axis : OtherAxes(node.Ints(name), rank)) letters += static_cast<char>('a' + axis);
    return letters;
  };
  const std::string equation =
      absl::StrCat(letters_without("expand1"), ",", letters_without("expand2"), ",",
                   letters_without("expand3"), "->", letters_without("sumdim"));
  return Einsum(op, equation, {node.Tensor("i1"), node.Tensor("i2"), node.Tensor("i3")});
}

Outputs AdaptTensorDot(Builder& op, AtenNode& node) {
  return TensorDot(op, node.self(), node.Tensor("other"), node.Ints("dims_self"),
                   node.Ints("dims_other"));
}

Outputs AdaptInner(Builder& op, AtenNode& node) {
  const Value a = node.self();
  const Value b = node.Tensor("other");
  if (a.rank() == 0 || b.rank() == 0) return Multiply(op, node, a, b);
  return TensorDot(op, a, b, {-1}, {-1});
}

Outputs AdaptCrossDistances(Builder& op, AtenNode& node) {
  node.Ignore({"compute_mode"});
  return Distances(op, node.Tensor("x1"), node.Tensor("x2"), node.Float("p", 2));
}

Outputs AdaptPairDistances(Builder& op, AtenNode& node) {
  const Value all = Distances(op, node.self(), node.self(), node.Float("p", 2));
  const Value above =
      op.Generate(DType::kBool, all.shape(), [](const Index& at) { return at[0] < at[1]; });
  return Compress(op, Reshape(op, all, {all.count()}), Reshape(op, above, {all.count()}), 0);
}

Outputs AdaptPairwiseDistance(Builder& op, AtenNode& node) {
  const Value norm = PairwiseDistance(op, node, "x1", "x2");
  return node.Flag("keepdim") ? norm : Squeeze(op, norm, {-1});
}

Outputs AdaptCosineSimilarity(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", 1);
  const double epsilon = node.Float("eps", 1e-8);
  const Shape shape = BroadcastShapes(op, node.Tensor("x1").shape(), node.Tensor("x2").shape());
  auto unit = [&](std::string_view name) {
    const Value x = BroadcastTo(op, AsTensor(op, node.Get(name), node.dtype()), shape);
    return Map(op, x, VectorNorm(op, x, 2, {axis}),
               [&](Expr e, Expr norm) { return e / Max(norm, epsilon); });
  };
  const Value first = unit("x1");
  return Summarize(op, Map(op, first, unit("x2"), std::multiplies()), Statistic::kSum, {axis},
                   /*keep_axes=*/false);
}

// Any axes before the heads become one batch, and missing ones are added.
Outputs AdaptAttention(Builder& op, AtenNode& node) {
  Expect(node.Float("dropout_p", 0) == 0,
         "dropout in attention is not supported; call model.eval() first");
  const bool shares_heads = node.Flag("enable_gqa");
  Values operands = {node.Tensor("query"), node.Tensor("key"), node.Tensor("value")};
  Value mask = node.OptionalTensor("attn_mask");
  const bool lacks_heads =
      !shares_heads && std::ranges::all_of(operands, [](Value x) { return x.rank() == 3; });
  if (lacks_heads) {
    for (Value& x : operands) x = Unsqueeze(op, x, {1});
    if (mask && mask.rank() == 3) mask = Unsqueeze(op, mask, {1});
  }
  Shape outer;
  for (Value x : operands) {
    const Shape own = x.shape().Before(-2);
    outer = BroadcastShapes(op, outer, shares_heads && !outer.empty() ? own.With(-1, 1) : own);
  }
  const Shape padded = Shape(std::max(2 - outer.rank(), 0), 1).Then(outer);
  auto with_four_axes = [&](Value x, Dim heads) {
    const Shape inner = x.shape().From(-2).Inserting(0, heads);
    const Value whole = BroadcastTo(op, x, padded.Before(-1).Then(inner));
    return Reshape(op, whole, inner.Inserting(0, Product(padded.Before(-1))));
  };
  for (Value& x : operands) x = with_four_axes(x, shares_heads ? x.dim(-3) : padded[-1]);

  if (mask && mask.rank() >= 4 && padded.rank() > 2) mask = with_four_axes(mask, mask.dim(-3));

  AttentionOptions options{.mask = mask};
  if (node.Flag("is_causal")) options.causal_offset = 0;
  if (node.Has("scale")) options.scale = node.Float("scale");
  const Value output = Attention(op, operands[0], operands[1], operands[2], options).output;
  if (lacks_heads) return Squeeze(op, output, {1});
  return Reshape(op, output, outer.Then(output.shape().From(2)));
}

const AtenFamily kFamily(
    "Products, distances and attention",
    {
        {"addbmm", AdaptSumOfProducts},
        {"addmm", AddingProduct("mat1", "mat2")},
        {"addmv", AddingProduct("mat", "vec")},
        {"addr", AdaptAddOuter},
        {"baddbmm", AddingProduct("batch1", "batch2")},
        {"bilinear", AdaptBilinear},
        {"bmm mm", Multiplying("mat2")},
        {"cdist _cdist_forward", AdaptCrossDistances},
        {"cosine_similarity", AdaptCosineSimilarity},
        {"cross", AdaptCross},
        {"dot", Multiplying("tensor")},
        {"einsum", AdaptEinsum},
        {"inner", AdaptInner},
        {"kron", AdaptKronecker},
        {"linalg_cross",
         [](Builder& op, AtenNode& node) { return Cross(op, node, node.Int("dim", -1)); }},
        {"linalg_det _linalg_det det",
         [](Builder& op, AtenNode& node) { return Determinant(op, node.self()); }},
        {"linalg_multi_dot chain_matmul", AdaptChain},
        {"linalg_vecdot", AdaptVectorDot},
        {"linear", AdaptLinear},
        {"matmul linalg_matmul vdot", Multiplying("other")},
        {"mv", Multiplying("vec")},
        {"outer ger", AdaptOuter},
        {"pairwise_distance", AdaptPairwiseDistance},
        {"pdist _pdist_forward", AdaptPairDistances},
        {"scaled_dot_product_attention", AdaptAttention},
        {"tensordot", AdaptTensorDot},
        {"_trilinear", AdaptTrilinear},
    });

}  // namespace
}  // namespace limber::torch_import
