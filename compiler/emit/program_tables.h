#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/constant_content.h"
#include "compiler/ir/graph.h"
#include "vm/program_image.h"

namespace limber {

// The tables that bytecode refers to by number.
class ProgramTables {
 public:
  // The signature is the graph's.
  explicit ProgramTables(const Graph& graph);

  uint32_t AddOrigin(Origin origin);
  uint32_t AddMessage(Origin origin, const std::vector<std::string>& pieces);
  uint32_t AddConstant(Value constant, Device device = Device::kCpu);
  // Whether this use of a constant only looks up rows by data. If all do, it is a lookup table.
  void NoteUse(Value constant, bool looks_up);
  uint32_t AddStringOperation(const strings::Operation& operation);
  uint32_t AddSegment(vm::Segment segment);

  format::ProgramT& contents() { return image_.contents; }
  vm::ProgramImage TakeImage();

 private:
  void AdmitGeneralVersion(const Graph& graph);
  void Describe(const Description& description);

  vm::ProgramImage image_;
  absl::flat_hash_map<const std::string*, uint32_t> origins_;
  absl::flat_hash_map<std::pair<Value, Device>, uint32_t> constants_;
  absl::flat_hash_map<Value, uint32_t, ContentHash, SameContent> segments_;
  absl::flat_hash_map<uint32_t, bool> only_looked_up_;  // by segment
};

// Appends a new row to one of the flatbuffer's tables.
template <typename Row>
Row& AddRow(std::vector<std::unique_ptr<Row>>& table) {
  return *table.emplace_back(std::make_unique<Row>());
}

}  // namespace limber
