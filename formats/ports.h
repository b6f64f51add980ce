#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "vm/program.h"

namespace limber::formats {

// The inputs or the outputs of a program.
struct Ports {
  static Ports InputsOf(const Program& program) { return {"input", program.inputs()}; }
  static Ports OutputsOf(const Program& program) { return {"output", program.outputs()}; }

  // The position of the port of that name. An error lists the names that there are.
  absl::StatusOr<size_t> Find(std::string_view name) const;

  std::string_view role;
  absl::Span<const Port> list;
};

}  // namespace limber::formats
