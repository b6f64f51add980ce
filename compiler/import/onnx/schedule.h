#pragma once

#include <vector>

#include "compiler/import/onnx/plan.h"

namespace limber::onnx_import {

// Drops the steps that no output needs, puts the others after what they read and otherwise in the
// file's order, lays each If out flat, and finds the captures. Its subgraphs must be scheduled.
void Schedule(Subgraph& graph);

// Records how long each slot of a scheduled graph and its subgraphs lives.
void NoteUses(const Subgraph& graph, std::vector<SlotInfo>& slots);

// A step that hands a value on, as part of `owner`.
Step Forward(const Step& owner, Slot from, Slot to);

}  // namespace limber::onnx_import
