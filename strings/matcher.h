#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "strings/operation.h"

namespace re2 {
class RE2;
}

namespace limber::strings {

// An Operation with its patterns compiled. Any threads may share one.
class Matcher {
 public:
  using Pieces = std::vector<std::string_view>;

  // Refuses an unknown kind, and patterns that are malformed or do not suit it.
  static absl::StatusOr<Matcher> Compile(Operation operation);

  const Operation& operation() const { return operation_; }

  bool Matches(std::string_view text) const;

  // For an operation that cuts. The pieces point into `text`.
  void Cut(std::string_view text, Pieces& pieces) const;

 private:
  explicit Matcher(Operation operation) : operation_(std::move(operation)) {}

  void Separate(std::string_view text, size_t level, Pieces& pieces) const;
  void FindAll(std::string_view text, Pieces& pieces) const;
  bool IsLongEnough(std::string_view piece) const;

  Operation operation_;
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;
};

}  // namespace limber::strings
