#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/graph.h"
#include "compiler/reference/array.h"

namespace limber::reference {

// Ends an evaluation. evaluator.h says what each code means.
struct Failure : std::runtime_error {
  template <typename... Parts>
  explicit Failure(absl::StatusCode code, const Parts&... parts)
      : std::runtime_error(absl::StrCat(parts...)), code(code) {}

  absl::StatusCode code;
};

// Throws unless the estimate is exact.
int64_t Decided(const Estimate& estimate);

// What the values, symbols and loop variables of a graph stand for at one point of an evaluation.
class Environment {
 public:
  explicit Environment(Device target) : target_(target) {}

  Device target() const { return target_; }

  // Binds the symbols that are new in the value's type, and checks the rest of it.
  void Bind(Value value, Datum datum, absl::StatusCode mismatch = absl::StatusCode::kInternal);
  void BindAll(const Values& values, std::vector<Datum> data,
               absl::StatusCode mismatch = absl::StatusCode::kInternal);
  void Set(Dim variable, int64_t number) { variables_[variable] = number; }
  void Unset(Dim variable) { variables_.erase(variable); }
  // The same for a symbol, whose range is a promise.
  void BindSymbol(Dim symbol, int64_t number,
                  absl::StatusCode mismatch = absl::StatusCode::kInternal);

  const Datum& Get(Value value);
  std::vector<Datum> GetAll(const Values& values);
  const Array& GetArray(Value value);
  int64_t Size(Dim size) const;
  std::vector<int64_t> Sizes(const Shape& shape) const;
  bool Holds(Condition condition) const { return Size(condition.value()) != 0; }

 private:
  void BindSymbols(Value value, const Datum& datum, absl::StatusCode mismatch);
  void Check(const Type& type, const Datum& datum, absl::StatusCode mismatch) const;

  Device target_;
  absl::flat_hash_map<Value, Datum> values_;
  absl::flat_hash_map<Dim, int64_t> variables_;
  // Where each symbol of a type first stood, and is bound anew on each trip of a loop.
  absl::flat_hash_map<Dim, std::pair<Value, int>> binders_;
};

}  // namespace limber::reference
