#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/ir/type.h"

namespace limber {

// The part of a model that something came from, such as "node 'encoder/proj' (MatMul)".
class Origin {
 public:
  Origin() : Origin("the model") {}
  explicit Origin(std::string_view text);

  const std::string& text() const { return *text_; }
  bool operator==(const Origin&) const = default;

 private:
  const std::string* text_;  // interned
};

// Text around numbers that are only known at run time: pieces[0], values[0], pieces[1], ...
template <typename Number>
struct Message {
  std::vector<std::string> pieces = {""};
  std::vector<Number> values;

  // Each part is a Number, a list of them, or anything that absl::StrCat takes.
  template <typename... Parts>
  static Message Of(const Parts&... parts) {
    Message message;
    (message.Append(parts), ...);
    return message;
  }

 private:
  template <typename Part>
  void Append(const Part& part) {
    if constexpr (std::same_as<Part, Number> || std::same_as<Part, Dim>) {
      values.push_back(part);
      pieces.emplace_back();
    } else {
      absl::StrAppend(&pieces.back(), part);
    }
  }

  template <typename Item>
  void Append(const PerAxis<Item>& list) {
    Append("[");
    for (const Item& item : list) {
      if (&item != list.data()) Append(", ");
      Append(item);
    }
    Append("]");
  }
};

// With each value written as a formula.
std::string ToString(const Message<Dim>& message);

}  // namespace limber
