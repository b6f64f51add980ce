#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"
#include "tests/property/random.h"
#include "tests/property/random_graph.h"

namespace limber {

// A random graph under construction, and what its steps draw on.
class GraphMaker : public Random {
 public:
  explicit GraphMaker(uint64_t seed);

  RandomGraph Finish() &&;

  Builder& op() { return op_; }

  // Applies `count` random steps, starting from `x`, and gives the last result.
  Value Steps(Value x, int64_t count);
  // The same inside a region, whose values are then forgotten.
  Values InRegion(absl::FunctionRef<Values()> body);
  bool in_region() const { return nesting_ > 0; }

  DType AnyType();
  Dim AnySize();
  Dim FreeSize() { return OneOf(result_.free_sizes); }
  int64_t AnyAxis(Value x) { return Below(x.rank()); }

  // An earlier value, a constant, an input or a formula.
  Value Tensor(DType dtype, const Shape& shape);
  // A constant if it can be.
  Value Weights(DType dtype, const Shape& shape);
  // One that broadcasts against `shape`, perhaps as only the run decides.
  Value BroadcastOperand(DType dtype, const Shape& shape);
  // Indices below `limit`, some of which count from the end. Bad ones come only from an input.
  Value Indices(const Shape& shape, Dim limit);

  // `x` with this rank or type, or as a float that is cheap to compute with.
  Value WithRank(Value x, int rank);
  Value AsFloat(Value x);
  // `x` if rounding has no say in it, and otherwise a tensor like it.
  Value Exact(Value x);

  // Makes it an output if it can be one. A fault need only be reported if its value is wanted.
  void Keep(Value value);
  // Offers it to later steps.
  void Remember(Value value) { values_.push_back(value); }

 private:
  bool IsKnownFromInputs(Dim size) const;
  Value AddInput(DType dtype, const Shape& shape, std::optional<Dim> index_limit = std::nullopt);
  std::optional<Value> Input(DType dtype, const Shape& shape,
                             std::optional<Dim> index_limit = std::nullopt);
  Value Formula(DType dtype, const Shape& shape);
  void ChooseOutputs();

  RandomGraph result_;
  Builder op_{result_.graph.body};
  Values values_;
  int nesting_ = 0;
  int steps_ = 0;
};

struct Step {
  std::string_view name;
  int frequency;
  int min_rank;
  Value (*apply)(GraphMaker& make, Value x);
};

// Each is in the file of its name.
std::vector<Step> ElementwiseSteps();
std::vector<Step> MovementSteps();
std::vector<Step> LayerSteps();
std::vector<Step> ControlSteps();

}  // namespace limber
