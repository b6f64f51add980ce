#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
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
#include "vm/string_table.h"
#include "vm/thread_pool.h"
#include "vm/watchdog.h"
#include "vm/written_inputs.h"

namespace limber::vm {

// All that a run works in. It is sized once, so that instructions need not allocate.
struct Frame {
  Frame(const Executable& program, int threads, const std::shared_ptr<MemoryBudget>& budget,
        std::atomic<uint64_t>& repeatable_seeds_drawn);

  Slot& operator[](Operand<Value> value) { return values[value.word]; }
  int64_t& operator[](Operand<Size> size) { return sizes[size.word]; }
  std::string_view operator[](OriginId origin) const { return contents.origins[origin.word]; }

  const Executable& executable;
  const format::ProgramT& contents;
  Watchdog watchdog;
  Memories memory;  // before all that holds its blocks
  ThreadTeam team;
  StringTable strings;
  Inputs inputs;
  Outputs outputs;
  WrittenInputs written_inputs;
  States states;
  std::atomic<bool> is_running = false;
  const RunOptions* options = nullptr;              // null between runs
  std::vector<int64_t>* predicted_sizes = nullptr;  // set if the run is only a query for shapes

  const uint32_t* next = nullptr;  // the instruction after the one being executed
  std::vector<Slot> values;
  std::vector<int64_t> sizes;
  std::vector<int64_t> shape_slots;
  std::vector<void*> kernel_buffers;
  std::vector<int64_t> kernel_sizes;
  std::atomic<uint64_t>& repeatable_seeds_drawn;  // by the whole session
};

}  // namespace limber::vm
