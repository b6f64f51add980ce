#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "compiler/import/keras/models.h"
#include "compiler/import/options.h"

namespace limber::keras_import {

// A parameter for each input, with a symbol of its own for each None.
Values DeclareInputs(const ModelPorts& ports, absl::Span<const ShapeOverride> overrides);

// Each is named after its layer, with a counter where that name is taken: "lstm", "lstm_1".
std::vector<std::string> NameOutputs(const ModelPorts& ports, size_t count);

}  // namespace limber::keras_import
