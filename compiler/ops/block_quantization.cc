#include "compiler/ops/block_quantization.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber {

Value UnpackBits(Builder& op, Value bytes, int64_t bits) {
  Expect(bytes.dtype() == DType::kUInt8, "expected packed uint8, got ", bytes.type());
  Expect(bits == 2 || bits == 4 || bits == 8, "expected 'bits' of 2, 4 or 8, got ", bits);
  if (bits == 8) return bytes;
  const int64_t per_byte = 8 / bits;
  const Shape shape = bytes.shape().With(-1, bytes.dim(-1) * per_byte);
  return op.Generate(bits == 4 ? DType::kUInt4 : DType::kUInt2, shape, [&](const Index& at) {
    const Expr shift = Cast(DType::kUInt8, at[-1] % per_byte * bits);
    return (bytes[at.With(-1, at[-1] / per_byte)] >> shift) & ((1 << bits) - 1);
  });
}

Value SpreadOverBlocks(Builder& op, std::string_view name, Value parameter, const Shape& shape,
                       int64_t axis, int64_t block_size) {
  Expect(block_size > 0, "expected a positive block_size, got ", block_size);
  if (!parameter) return parameter;
  RequireShape(op, absl::StrCat(name, " for a block_size of ", block_size, ","), parameter,
               shape.With(axis, CeilDivide(shape[axis], block_size)));
  return SpreadParameter(op, parameter, shape, axis, block_size);
}

Value MultiplyByRows(Builder& op, Value a, Value weights, Value bias, bool allows_bytes) {
  if (a.rank() == 1)
    return Squeeze(op, MultiplyByRows(op, Unsqueeze(op, a, {0}), weights, bias, allows_bytes), {0});
  const Value product = MatMul(op, a, Transpose(op, weights, {1, 0}), ComputeType(a.dtype()));
  if (Node* sum = product.producer()) sum->As<primitive::Generate>()->allows_bytes = allows_bytes;
  if (!bias) return Convert(op, product, a.dtype());
  ExpectSameType(a, bias);
  RequireShape(op, "a bias", bias, {weights.dim(0)});
  return Map(op, product, bias, [](Expr sum, Expr term) { return sum + Widen(term); }, a.dtype());
}

Value GatherDequantized(Builder& op, Value table, const Quantization& quantization, Value indices,
                        int64_t axis) {
  Expect(IsSigned(indices.dtype()), "expected signed integer indices, got ", indices.type());
  ExpectFloat(quantization.scale);
  axis = NormalizeAxis(axis, table.rank());
  const Dim size = table.dim(axis);
  op.Require(size > 0 || Eq(indices.count(), 0), "cannot gather from an empty axis of ",
             table.shape());
  const Shape shape =
      table.shape().Before(axis).Then(indices.shape()).Then(table.shape().From(axis + 1));
  auto index_at = [&](const Index& at) {
    return Cast(DType::kInt64, indices[at.From(axis).Before(indices.rank())]);
  };
  auto is_valid = [&](Expr index) { return index >= Expr(-size) && index < Expr(size); };
  auto pick = [&](Value source) {
    if (!source) return source;
    RequireBroadcastsTo(op, source, table.shape());
    return op.Generate(source.dtype(), shape, [&](const Index& at) {
      const Expr index = Select(is_valid(index_at(at)), index_at(at), 0);
      const Expr row = Select(index < 0, index + size, index);
      return Broadcasted(source, table.shape(),
                         at.Before(axis).Then({row}).Then(at.From(axis + indices.rank())));
    });
  };
  const Value levels = pick(table);
  const Value picked =
      Dequantize(op, levels, {pick(quantization.scale), pick(quantization.zero_point)},
                 quantization.scale.dtype());
  return op.Generate(picked.dtype(), shape, [&](const Index& at) {
    return Select(is_valid(index_at(at)), picked[at], 0);
  });
}

}  // namespace limber
