#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "vm/executable.h"
#include "vm/inputs.h"
#include "vm/instructions.h"
#include "vm/memories.h"
#include "vm/outputs.h"
#include "vm/session.h"
#include "vm/slot.h"
#include "vm/states.h"
#include "vm/thread_pool.h"
#include "vm/watchdog.h"

namespace limber::vm {

// All the state of a session. It is sized once, so that instructions need not allocate.
struct Frame {
  Frame(const Executable& program, const SessionOptions& session_options);

  Slot& operator[](Operand<Value> value) { return values[value.word]; }
  int64_t& operator[](Operand<Size> size) { return sizes[size.word]; }
  std::string_view operator[](OriginId origin) const { return contents.origins[origin.word]; }

  const Executable& executable;
  const format::ProgramT& contents;
  Memories memory;  // before all that holds its blocks
  ThreadTeam team;
  Inputs inputs;
  Outputs outputs;
  States states;
  Watchdog watchdog;
  const RunOptions* options = nullptr;              // null between runs
  std::vector<int64_t>* predicted_sizes = nullptr;  // set if the run is only a query for shapes

  const uint32_t* next = nullptr;  // the instruction after the one being executed
  std::vector<Slot> values;
  std::vector<int64_t> sizes;
  std::vector<int64_t> shape_slots;
  std::vector<void*> kernel_buffers;
  std::vector<int64_t> kernel_sizes;
  uint64_t repeatable_seeds_drawn = 0;
};

}  // namespace limber::vm
