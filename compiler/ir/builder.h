#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/model_error.h"

namespace limber {

// How deep regions may nest.
inline constexpr int kMaxNesting = 200;

// Adds nodes to a graph. Operators are defined over this.
class Builder {
 public:
  using Element = absl::FunctionRef<Expr(const Index& at)>;

  // Appends to `block`, or inserts before a node of it and takes that node's origin.
  explicit Builder(Block& block);
  Builder(Block& block, NodePosition before);

  Origin origin() const { return origin_; }
  void set_origin(Origin origin) { origin_ = origin; }

  Node& Add(Primitive primitive, Values operands, const std::vector<Type>& result_types);

  // The tensor whose element at each index is `element`, cast to `dtype`.
  Value Generate(DType dtype, const Shape& shape, Element element);
  // The same from an expression over the shape's loop variables, and never folded to a constant.
  Value Materialize(const Shape& shape, Expr element);

  // One step of primitive::Update. The position must be within the shape wherever the guard holds.
  struct Store {
    Index position;
    Expr element;
    Expr guard = Condition(true);
  };
  Value Update(Value base, const Shape& domain,
               absl::FunctionRef<Store(const Index& at, Value current)> step);

  // See primitive::Sort. `count` must be within the length of a row.
  Value Sort(Value keys, Dim count);

  // Checks a condition on sizes: now if it can, else in the shape function. The message quotes any
  // Dim or Shape among its parts with the values of the run.
  template <typename... Parts>
  void Require(Condition condition, const Parts&... message) {
    if (!condition.proved()) AddRequirement(condition, Message<Dim>::Of(message...));
  }
  // For a shape that the model or its data dictates: no size is negative, and it is not absurd.
  void RequireValidShape(const Shape& shape);

  // For the bad side of an `If` on data. The message may quote a few integer Exprs or Dims.
  template <typename... Parts>
  Expr Fault(DType dtype, const Parts&... message) const {
    return limber::Fault(dtype, origin_, Message<Expr>::Of(message...));
  }

  // The value of an integer or bool expression without loop variables: a formula if it follows from
  // sizes, else a symbol read from the data, which is promised to lie in `range`.
  Dim SizeOf(Expr scalar, Range range = {});
  // Each element of a tensor whose shape is fixed.
  Shape SizesOf(Value tensor);
  Dim Read(primitive::Read::Source source, Values operands, Range range);

  // The callbacks of these three use this builder, which then adds to the region.

  // Where the branches differ in a size the result has a new symbol, and where they differ in rank
  // it has none. A branch that provably is not taken is not built.
  Values If(Condition condition, absl::FunctionRef<Values()> if_true,
            absl::FunctionRef<Values()> if_false);

  struct LoopStep {
    Values carried;
    Condition proceed = Condition(true);
  };
  // `body` may be called more than once, until the carried types hold for every trip.
  Values Loop(Dim trips, const Values& initial,
              absl::FunctionRef<LoopStep(Dim trip, const Values& carried)> body);

  Values Composite(composite::Operation operation, absl::FunctionRef<Values()> definition);

  // While one of these lives, nodes go to the end of `region`. It may be entered again later.
  class RegionScope {
   public:
    RegionScope(Builder& builder, Block& region, bool conditional = true);
    RegionScope(const RegionScope&) = delete;
    ~RegionScope() { builder_.scopes_.pop_back(); }

   private:
    Builder& builder_;
  };
  // An If from finished branches. Symbols with an id from `first_inner_id` up belong to them.
  Values AddIf(Condition condition, Block if_true, Block if_false, uint32_t first_inner_id);
  static uint32_t NextSymbolId() { return Dim::Symbol("").id(); }

 private:
  struct Scope {
    Block* block;
    NodePosition end;
    bool conditional;  // whether a run may skip it
    absl::flat_hash_map<Expr, Dim> sizes_read;
  };

  void AddRequirement(Condition condition, Message<Dim> message);
  std::optional<Dim> FormulaOf(Expr scalar);

  std::vector<Scope> scopes_;
  Origin origin_;
};

// The most specific type that holds both. Sizes that differ, or that use a symbol with an id from
// `first_inner_id` up, become kVaries.
Type JoinTypes(const Type& a, const Type& b, uint32_t first_inner_id = UINT32_MAX);

// `type` with a new symbol for each size of a tensor that varies.
Type WithFreshSymbols(Type type);

}  // namespace limber
