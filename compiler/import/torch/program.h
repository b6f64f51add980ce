#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/scalar.h"

// What torch.export.save writes, as plain data. Its schema is torch/_export/serde/schema.py.
namespace limber::torch_import {

// A complex64, be it a number or an element, is held as the uint64 with its bits. So whatever only
// moves elements serves it too.
inline constexpr DType kPackedComplex = DType::kUInt64;

struct RecordedSize {
  std::string formula;             // SymPy's constructor text, or a number
  std::optional<int64_t> example;  // its value while the model was traced
};

struct TensorRecord {
  DType dtype;
  bool is_complex = false;
  std::string unsupported;  // what it is, if it has no DType or is sparse
  std::vector<RecordedSize> sizes;
  std::vector<RecordedSize> strides;
  RecordedSize offset;
};

struct FxGraph;

struct Argument {
  enum class Kind : uint8_t { kNone, kName, kNumber, kText, kList, kGraph, kOther };

  Kind kind = Kind::kNone;
  std::string text;  // a value's name, a string, or what sort of other thing it is
  Scalar number = {};
  std::vector<Argument> items;
  std::shared_ptr<const FxGraph> graph;
};

struct FxNode {
  std::string target;    // such as "aten.add_"
  std::string overload;  // such as "Tensor"
  // Those at their default are left out. A higher-order operator's have no names.
  std::vector<std::pair<std::string, Argument>> arguments;
  std::vector<std::string> outputs;  // with lists flattened; empty for a None

  const Argument* Find(std::string_view name) const {
    for (const auto& [key, argument] : arguments) {
      if (key == name && argument.kind != Argument::Kind::kNone) return &argument;
    }
    return nullptr;
  }
};

struct FxGraph {
  std::vector<Argument> inputs;
  std::vector<FxNode> nodes;
  std::vector<Argument> outputs;
  std::map<std::string, TensorRecord> tensors;
  std::map<std::string, RecordedSize> integers;

  const TensorRecord* FindTensor(const std::string& name) const {
    const auto found = tensors.find(name);
    return found == tensors.end() ? nullptr : &found->second;
  }
};

// The keys that lead from forward()'s arguments to one input, as in {"cache", "0", "keys"}.
using InputPath = std::vector<std::string>;

// The role of one of the main graph's inputs or outputs.
struct Port {
  enum class Kind : uint8_t {
    kUser,
    kStored,       // a parameter, buffer or constant; as an output, its new value
    kWritten,      // an output that is the new value of the user's input `target`
    kIgnored,      // a token
    kUnsupported,  // `target` says what it is
  };

  Kind kind;
  std::string target;
};

struct StoredTensor {
  std::string entry;  // of the archive
  bool is_pickled;
  TensorRecord record;
};

struct SizeRange {
  std::string formula;  // infix Python
  std::optional<int64_t> low;
  std::optional<int64_t> high;
};

struct Program {
  FxGraph graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<InputPath> input_paths;  // of the user's inputs, as far as the file tells
  std::vector<SizeRange> ranges;
  std::vector<std::string> guards;  // infix Python
  std::map<std::string, StoredTensor> stored;
};

}  // namespace limber::torch_import
