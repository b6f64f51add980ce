#pragma once

#include <cstdlib>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "vm/tensor.h"

namespace limber::vm {

// The message of an error, or "ok".
template <typename Result>
std::string Message(const absl::StatusOr<Result>& result) {
  return result.ok() ? "ok" : std::string(result.status().message());
}

inline std::vector<float> Elements(const OwnedValue& value) {
  const absl::Span<float> elements = std::get<Tensor>(value).elements<float>();
  return {elements.begin(), elements.end()};
}

inline std::string TypeOf(const OwnedValue& value) {
  return DescribeTensor(std::get<Tensor>(value).dtype(), std::get<Tensor>(value).shape());
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

using ::testing::ElementsAre;
using ::testing::HasSubstr;

}  // namespace limber::vm
