#include "compiler/ir/message.h"

#include "absl/base/no_destructor.h"
#include "absl/container/node_hash_set.h"

namespace limber {

Origin::Origin(std::string_view text) {
  static absl::NoDestructor<absl::node_hash_set<std::string>> texts;
  text_ = &*texts->emplace(text).first;
}

std::string ToString(const Message<Dim>& message) {
  std::string text = message.pieces[0];
  for (size_t i = 0; i < message.values.size(); ++i) {
    absl::StrAppend(&text, message.values[i], message.pieces[i + 1]);
  }
  return text;
}

}  // namespace limber
