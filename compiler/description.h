#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/value.h"
#include "vm/program.h"

namespace limber {

// What a model says of itself. It travels in the program, and no pass depends on it.
struct Description {
  struct Declaration {
    std::optional<std::vector<Port::Axis>> axes;
    Value keys;  // a constant, if the rows stand for maps
  };

  Metadata metadata;
  absl::flat_hash_map<std::string, Declaration> ports;  // by name
};

}  // namespace limber
