#include "compiler/emit/program_tables.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/description.h"
#include "compiler/ir/branches.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/strings.h"
#include "vm/context_state.h"

namespace limber {
namespace {

constexpr size_t kLongestFormula = 48;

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

using SymbolNumbers = absl::flat_hash_map<Dim, int>;

// A formula helps only if it is short, and in the inputs' sizes alone.
void DropUnreadableNames(format::PortT& output, const Shape& shape, const SymbolNumbers& inputs) {
  auto is_input_size = [&](Dim symbol) { return inputs.contains(symbol); };
  for (int axis = 0; axis < std::ssize(output.axes); ++axis) {
    std::string& name = output.axes[axis]->name;
    if (is_input_size(shape[axis])) continue;
    if (name.size() > kLongestFormula || !std::ranges::all_of(Symbols(shape[axis]), is_input_size))
      name.clear();
  }
}

// The model's own names serve for the axes that have none.
void Declare(format::PortT& port, const std::vector<Port::Axis>& declared) {
  port.declared = std::make_unique<format::ShapeT>();
  for (size_t i = 0; i < declared.size(); ++i) {
    format::AxisT& axis = AddRow(port.declared->axes);
    axis.size = declared[i].size;
    axis.name = declared[i].name;
    if (declared.size() != port.axes.size()) continue;
    if (format::AxisT& actual = *port.axes[i];
        actual.size < 0 && actual.name.empty() && actual.symbol < 0)
      actual.name = axis.name;
  }
}

void NumberSymbols(format::PortT& port, const Shape& shape, SymbolNumbers& symbols) {
  for (int axis = 0; axis < std::ssize(port.axes); ++axis) {
    if (shape[axis].constant()) continue;
    port.axes[axis]->symbol = symbols.try_emplace(shape[axis], symbols.size()).first->second;
  }
}

// The length is what is appended to, or else the one size that no input gives. The batch is the
// first size that an input does give, or else what was the first axis of a cache.
void FindAxes(format::StateT& row, const StateTensor& state, int input_symbols) {
  Axes unknown, given;
  for (int axis = state.appended_axis < 0 ? 0 : 1; axis < state.shape.rank(); ++axis) {
    const int symbol = row.port->axes[axis]->symbol;
    if (symbol >= 0) (symbol < input_symbols ? given : unknown).push_back(axis);
  }
  if (state.appended_axis >= 0) unknown = {0};
  if (state.appended_axis > 0) given.push_back(1);
  row.length_axis = unknown.size() == 1 ? unknown[0] : -1;
  row.batch_axis = given.empty() ? -1 : given[0];
}

// Adds to `values` all that is computed from them.
void AddDependents(const Block& block, absl::flat_hash_set<Value>& values) {
  auto is_among = [&](Value value) { return values.contains(value); };
  for (const Node& node : block.nodes) {
    for (const Block& region : node.regions) AddDependents(region, values);
    if (std::ranges::any_of(Uses(node), is_among))
      values.insert(node.results.begin(), node.results.end());
  }
}

Value WithoutTransfers(Value value) {
  while (value.producer() != nullptr && value.producer()->As<primitive::Transfer>())
    value = value.producer()->operands[0];
  return value;
}

// Whether one branch keeps the state as it is, and the other starts a new sequence: none of its
// results depends on any state.
bool IsContext(Value past, Value next, const absl::flat_hash_set<Value>& from_states) {
  next = WithoutTransfers(next);
  auto keeps = [&](Value given) { return WithoutTransfers(given) == past; };
  auto starts = [&](const Block& branch) {
    return std::ranges::none_of(branch.results,
                                [&](Value result) { return from_states.contains(result); });
  };
  return std::ranges::any_of(BranchResults(next), keeps) &&
         std::ranges::any_of(next.producer()->regions, starts);
}

}  // namespace

ProgramTables::ProgramTables(const Graph& graph) {
  SymbolNumbers symbols;
  for (size_t i = 0; i < graph.input_count(); ++i) {
    const Type& type = graph.body.parameters[i].type();
    format::PortT& port = AddRow(contents().inputs);
    DescribePort(port,
                 i < graph.input_names.size() ? graph.input_names[i] : absl::StrCat("input_", i),
                 type);
    NumberSymbols(port, type.shape, symbols);
    port.is_written = std::ranges::count(graph.written_inputs, port.name) != 0;
  }
  for (size_t i = 0; i < graph.output_count(); ++i) {
    format::PortT& port = AddRow(contents().outputs);
    DescribePort(port,
                 i < graph.output_names.size() ? graph.output_names[i] : absl::StrCat("output_", i),
                 graph.body.results[i].type());
    DropUnreadableNames(port, graph.body.results[i].type().shape, symbols);
  }
  const int input_symbols = symbols.size();
  const auto pasts = absl::MakeSpan(graph.body.parameters).subspan(graph.input_count());
  absl::flat_hash_set<Value> from_states(pasts.begin(), pasts.end());
  if (!pasts.empty()) AddDependents(graph.body, from_states);
  for (size_t i = 0; i < graph.states.size(); ++i) {
    const StateTensor& state = graph.states[i];
    format::StateT& row = AddRow(contents().states);
    row.port = std::make_unique<format::PortT>();
    DescribePort(*row.port, state.name, {pasts[i].dtype(), state.shape});
    NumberSymbols(*row.port, state.shape, symbols);
    FindAxes(row, state, input_symbols);
    if (IsContext(pasts[i], graph.body.results[graph.first_state_result() + i], from_states))
      row.length_axis = vm::kContext;
    if (state.initial) row.initial = AddConstant(state.initial);
  }
  if (graph.general != nullptr) AdmitGeneralVersion(graph);
  if (graph.description != nullptr) Describe(*graph.description);
}

void ProgramTables::Describe(const Description& description) {
  for (const auto* ports : {&contents().inputs, &contents().outputs}) {
    for (const auto& port : *ports) {
      const Description::Declaration& declared = description.ports.at(port->name);
      if (declared.axes) Declare(*port, *declared.axes);
      if (declared.keys) port->keys = static_cast<int>(AddConstant(declared.keys));
    }
  }
  const Metadata& metadata = description.metadata;
  format::MetadataT& table = *(contents().metadata = std::make_unique<format::MetadataT>());
  table.producer_name = metadata.producer_name;
  table.domain = metadata.domain;
  table.description = metadata.description;
  table.graph_name = metadata.graph_name;
  table.graph_description = metadata.graph_description;
  table.version = metadata.version;
  for (const auto& [key, value] : metadata.properties)
    AddRow(table.properties) = {.key = key, .value = value};
}

vm::ProgramImage ProgramTables::TakeImage() {
  contents().strings = AllStrings();
  return std::move(image_);
}

void ProgramTables::AdmitGeneralVersion(const Graph& graph) {
  const Block& general = graph.general->body;
  std::vector<std::pair<format::AxisT*, Dim>> axes;  // with their sizes in the general version
  for (size_t i = 0; i < general.parameters.size(); ++i) {
    const size_t inputs = graph.input_count();
    format::PortT& port = i < inputs ? *contents().inputs[i] : *contents().states[i - inputs]->port;
    for (int axis = 0; axis < std::ssize(port.axes); ++axis)
      axes.emplace_back(port.axes[axis].get(), general.parameters[i].type().shape[axis]);
  }
  absl::flat_hash_map<int, absl::flat_hash_set<Dim>> sizes;  // by symbol
  for (const auto& [axis, size] : axes) sizes[axis->symbol].insert(size);
  for (const auto& [axis, size] : axes)
    axis->may_differ = axis->symbol >= 0 && sizes[axis->symbol].size() > 1;

  for (size_t i = 0; i < graph.output_count(); ++i) {
    format::PortT& port = *contents().outputs[i];
    const Type& type = general.results[i].type();
    if (type.rank == Type::Rank::kKnown && type.shape.size() == port.axes.size()) continue;
    port.has_rank = false;
    port.axes.clear();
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

uint32_t ProgramTables::AddConstant(Value constant, Device device) {
  const auto [entry, is_new] =
      constants_.try_emplace(std::pair(constant, device), constants_.size());
  if (is_new) {
    format::ConstantT& row = AddRow(contents().constants);
    row.dtype = static_cast<uint8_t>(constant.dtype());
    for (Dim size : constant.shape()) row.shape.push_back(size.constant_term());
    if (!segments_.contains(constant))
      segments_[constant] = AddSegment({constant.bytes(), constant.owner()});
    row.segment = segments_[constant];
    row.on_gpu = device == Device::kCuda;
  }
  return entry->second;
}

void ProgramTables::NoteUse(Value constant, bool looks_up) {
  const uint32_t number = AddConstant(constant);
  const uint32_t segment = contents().constants[number]->segment;
  image_.segments[segment].is_lookup_table =
      only_looked_up_.try_emplace(segment, true).first->second &= looks_up;
}

uint32_t ProgramTables::AddStringOperation(const strings::Operation& operation) {
  AddRow(contents().string_operations) = {.kind = static_cast<uint8_t>(operation.kind),
                                          .patterns = operation.patterns,
                                          .limit = operation.limit};
  return contents().string_operations.size() - 1;
}

uint32_t ProgramTables::AddSegment(vm::Segment segment) {
  image_.segments.push_back(std::move(segment));
  return image_.segments.size() - 1;
}

}  // namespace limber
