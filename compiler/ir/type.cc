#include "compiler/ir/type.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace limber {

std::string ToString(const Shape& shape) {
  auto append = [](std::string* text, Dim size) { *text += ToString(size); };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", append), "]");
}

std::string ToString(const Type& type) {
  return absl::StrCat(type.is_optional ? "optional " : "", type.is_sequence ? "sequence of " : "",
                      type.dtype, type.rank == Type::Rank::kKnown ? ToString(type.shape) : "[...]");
}

}  // namespace limber
