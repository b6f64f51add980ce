#include "formats/ports.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace limber::formats {

absl::StatusOr<size_t> Ports::Find(std::string_view name) const {
  const auto port = std::ranges::find(list, name, &Port::name);
  if (port != list.end()) return port - list.begin();
  const auto quote = [](std::string* text, const Port& each) {
    absl::StrAppend(text, "'", each.name, "'");
  };
  return absl::InvalidArgumentError(
      absl::StrFormat("the model has no %s '%s'; it has %s", role, name,
                      list.empty() ? "none" : absl::StrJoin(list, ", ", quote)));
}

}  // namespace limber::formats
