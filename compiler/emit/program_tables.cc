#include "compiler/emit/program_tables.h"

namespace limber {
namespace {

void DescribePort(format::PortT& port, const std::string& name, const Type& type) {
  port.name = name;
  port.dtype = static_cast<uint8_t>(type.dtype);
  port.is_sequence = type.is_sequence;
  port.is_optional = type.is_optional;
  port.has_rank = type.rank == Type::Rank::kKnown;
  for (Dim size : port.has_rank ? type.shape : Shape()) {
    format::AxisT& axis = AddRow(port.axes);
    axis.size = std::max(size.constant().value_or(kVaries), kVaries);
    if (!size.constant()) axis.name = ToString(size);
  }
}

}  // namespace

ProgramTables::ProgramTables(const Graph& graph) {
  absl::flat_hash_map<Dim, int> symbols;
  for (size_t i = 0; i < graph.body.parameters.size(); ++i) {
    const Type& type = graph.body.parameters[i].type();
    format::PortT& port = AddRow(contents().inputs);
    DescribePort(port,
                 i < graph.input_names.size() ? graph.input_names[i] : absl::StrCat("input_", i),
                 type);
    for (int axis = 0; axis < std::ssize(port.axes); ++axis) {
      if (type.shape[axis].constant()) continue;
      port.axes[axis]->symbol = symbols.try_emplace(type.shape[axis], symbols.size()).first->second;
    }
  }
  for (size_t i = 0; i < graph.body.results.size(); ++i) {
    DescribePort(AddRow(contents().outputs),
                 i < graph.output_names.size() ? graph.output_names[i] : absl::StrCat("output_", i),
                 graph.body.results[i].type());
  }
}

uint32_t ProgramTables::AddOrigin(Origin origin) {
  const auto [entry, is_new] = origins_.try_emplace(&origin.text(), origins_.size());
  if (is_new) contents().origins.push_back(origin.text());
  return entry->second;
}

uint32_t ProgramTables::AddMessage(Origin origin, const std::vector<std::string>& pieces) {
  format::MessageT& message = AddRow(contents().messages);
  message.origin = AddOrigin(origin);
  message.pieces = pieces;
  return contents().messages.size() - 1;
}

uint32_t ProgramTables::AddConstant(Value constant) {
  const auto [entry, is_new] = constants_.try_emplace(constant, constants_.size());
  if (is_new) {
    format::ConstantT& row = AddRow(contents().constants);
    row.dtype = static_cast<uint8_t>(constant.dtype());
    for (Dim size : constant.shape()) row.shape.push_back(size.constant_term());
    row.segment = AddSegment({constant.bytes(), constant.owner()});
  }
  return entry->second;
}

uint32_t ProgramTables::AddSegment(vm::Segment segment) {
  image_.segments.push_back(std::move(segment));
  return image_.segments.size() - 1;
}

}  // namespace limber
