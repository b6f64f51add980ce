#pragma once

#include <list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/device.h"
#include "compiler/ir/composites.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/fields.h"
#include "compiler/ir/message.h"
#include "compiler/ir/value.h"
#include "strings/operation.h"

// The IR: SSA, with nested regions that may use any value or symbol of the blocks around them.
//
// A symbol is bound by a Read, by a Loop as its trip number, or else where it first stands alone as
// an axis of a tensor that is a parameter or a result.
namespace limber {

// The primitives. Their expressions are over LoopVariables() of the result's shape, or of `domain`.
namespace primitive {

// result[at] = element(at)
struct Generate {
  Expr element;
  // Of a sum of products with weights in blocks: the model itself lets the other factor be rounded
  // to bytes.
  bool allows_bytes = false;
};

// The result starts as operand 0. Then for each index of `domain` in row-major order, if `guard`
// holds, result[position] = element. These may load from the result, and see it as it then is,
// which makes this a scatter, a prefix scan or an elimination.
struct Update {
  Shape domain;
  Expr guard;
  Index position;
  Expr element;
};

// For each row of operand 0, an int64 matrix, the positions of its least keys in ascending order,
// as many as the result has columns. Ties keep their order.
struct Sort {};

// Operand 0 with another type, at no cost: a tensor in another shape, or an optional and its
// content.
struct Alias {};

// Operand 0 with more along its first axis, for an Update to fill. That Update is in place even
// while operand 0 is held, since it only writes what operand 0 does not have.
struct Extend {};

// Operand 0 on the node's device, at no cost if it is there already.
struct Transfer {};

// Fails the run unless the condition holds.
struct Require {
  Condition condition;
  Message<Dim> message;
};

// Binds a symbol to something that only the run knows.
struct Read {
  enum class Source : uint8_t {
    kScalar,    // the one int64 of operand 0
    kLength,    // of operand 0, a sequence
    kPresence,  // of operand 0, an optional
    kRepeatableSeed,
    kRandomSeed,
  };
  Source source;
  Dim symbol;
};

// The results of region 0 if the condition holds, else those of region 1.
struct If {
  Condition condition;
};

// Runs its region at most `trips` times, and stops after a trip at whose end `proceed` fails. The
// operands are its first parameters, and its results the next ones and finally the node's.
struct Loop {
  Dim trips;
  Dim trip;
  Condition proceed;
};

// The results of its region. The operation only tells a back end what the region computes.
struct Composite {
  composite::Operation operation;
};

// A tuned routine, with the fields of the struct that declares its arguments. It writes the
// results.
struct Call {
  // Element (row, column) of matrix `batch` is buffer[offset + row * row_stride + column], in
  // row-major order. `offset` is over Dim::Index(0, batches).
  struct Matrices {
    Value buffer;
    Dim batches;
    Dim offset;
    Dim row_stride;
  };
  // `element` is over TileElement() and the loop variables of `domain`: batch, row and column. It
  // goes to that position of `target` in row-major order or, without a target, back into the tile.
  struct Hook {
    Shape domain;
    Expr element;
    Value target;
  };
  struct Argument {
    std::string name;
    std::variant<Dim, Value, Matrices, Hook> value;  // An absent Value is a null pointer.
  };

  std::string routine;
  std::vector<Argument> arguments;
  Dim flops;
};

struct Nothing {};  // an absent optional
struct NewSequence {};
// Positions count from 0, and have been checked.
struct SequenceInsert {
  Dim position;
};
struct SequenceErase {
  Dim position;
};
struct SequenceAt {
  Dim position;
};
// Joins the tensors of a sequence that is not empty.
struct Concatenate {
  int axis;
  bool new_axis;
};

// Works on the characters of strings, in the runtime.
struct StringCall {
  strings::Operation operation;
};

}  // namespace primitive

using Primitive =
    std::variant<primitive::Generate, primitive::Update, primitive::Sort, primitive::Alias,
                 primitive::Extend, primitive::Transfer, primitive::Require, primitive::Read,
                 primitive::If, primitive::Loop, primitive::Composite, primitive::Call,
                 primitive::Nothing, primitive::NewSequence, primitive::SequenceInsert,
                 primitive::SequenceErase, primitive::SequenceAt, primitive::Concatenate,
                 primitive::StringCall>;

struct Block {
  Values parameters;
  std::list<Node> nodes;
  Values results;

  // Nodes are known by their addresses.
  Block();
  Block(Block&&) noexcept;
  Block& operator=(Block&&) noexcept;
  ~Block();
};

struct Node {
  Primitive primitive;
  Values operands;  // besides those that the primitive itself names
  Values results;
  std::vector<Block> regions;
  std::vector<Origin> origins;   // its own, then those of what was fused into it
  Device device = Device::kCpu;  // where its kernel runs, and so where all that it reads must be

  template <typename Kind>
  Kind* As() {
    return std::get_if<Kind>(&primitive);
  }
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&primitive);
  }
  template <typename Operation>
  const Operation* AsComposite() const {
    const auto* composite = As<primitive::Composite>();
    return composite == nullptr ? nullptr : std::get_if<Operation>(&composite->operation);
  }
  Value result() const { return results[0]; }
  void AddOrigins(const Node& other);
};

using NodePosition = std::list<Node>::iterator;

// A tensor that a request keeps from one run to the next.
struct StateTensor {
  std::string name;
  Value initial;           // a constant; without one, zeros
  int appended_axis = -1;  // of the model's tensor, if runs only append to it. It is stored first.
  // Its stored shape, in the inputs' symbols wherever the model requires the two to agree.
  Shape shape;
};

struct Description;

// A whole model. The body's parameters are its inputs and then its states, and the results are its
// outputs, the last values of the inputs that it writes to, and the states for the next run.
struct Graph {
  Block body;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<std::string> written_inputs;  // in the order of the inputs
  std::vector<StateTensor> states;
  std::shared_ptr<const Description> description;  // null if the model says nothing of itself
  // Where the model only suggests that some inputs' sizes are equal, `body` takes them to be. This
  // is the same model without that assumption, for the runs that break it.
  std::unique_ptr<Graph> general;

  size_t input_count() const { return body.parameters.size() - states.size(); }
  size_t output_count() const { return first_state_result() - written_inputs.size(); }
  size_t first_state_result() const { return body.results.size() - states.size(); }
};

// The graph, and its general version if it has one.
std::vector<Graph*> Versions(Graph& graph);

// The expression of the Generate that produces `value`, if one does.
const Expr* ElementOf(Value value);

// The one number that a constant or a Generate holds throughout, if that is plain to see.
std::optional<Scalar> UniformElement(Value value);

inline Index IndexOf(Expr load) { return Index(load.operands().begin(), load.operands().end()); }

// What `load` reads, computed in place by the Generate that produces its tensor.
Expr Inline(Expr load);

// The element of the attention's scores, with TileElement() for the product.
Expr ScoreOf(const composite::Attention& attention);

// Whether `element` only moves data, by an index map that does not depend on data.
bool IsView(Expr element);

// These two do not enter the node's regions.
void ForEachExpr(Node& node, absl::FunctionRef<void(Expr&)> visit);
// The values that it reads whole or by address, as opposed to through a load.
void ForEachDirectUse(Node& node, absl::FunctionRef<void(Value&)> visit);

// The distinct values that the node or its regions read, and that are defined outside it.
Values Uses(const Node& node);

// In program order, a node before its regions.
void ForEachNode(Block& block, absl::FunctionRef<void(Node&)> visit);
// Inner blocks first, so `visit` may add and remove nodes.
void ForEachBlock(Block& block, absl::FunctionRef<void(Block&)> visit);

}  // namespace limber
