#pragma once

#include <exception>
#include <string>

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/plan.h"

namespace limber::onnx_import {

// Thrown on reaching a step that has no operator.
class UnsupportedOperator : public std::exception {};

const OnnxOperator* OperatorOf(const Step& step);

// A message that names every operator which Limber lacks, with its nodes; empty if there is none.
std::string ListUnsupportedOperators(const Subgraph& graph);

}  // namespace limber::onnx_import
