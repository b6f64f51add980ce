#pragma once

#include <string_view>

#include "compiler/ir/builder.h"

namespace limber {

// NumPy's einsum. The inputs are contracted in pairs, from left to right.
Value Einsum(Builder& op, std::string_view equation, const Values& inputs);

}  // namespace limber
