#include "vm/frame.h"

#include <algorithm>

namespace limber::vm {

Frame::Frame(const Executable& program, int threads, const std::shared_ptr<MemoryBudget>& budget,
             std::atomic<uint64_t>& repeatable_seeds_drawn)
    : executable(program),
      contents(program.image.contents),
      memory(budget, watchdog, program.gpu_module.get()),
      team(threads, &watchdog),
      strings(program.strings, memory),
      inputs(program.inputs, program.states, strings),
      outputs(program.outputs, strings),
      written_inputs(program.inputs),
      states(program, memory),
      values(contents.main->value_registers),
      sizes(contents.main->size_registers),
      repeatable_seeds_drawn(repeatable_seeds_drawn) {
  auto make_room = [](auto& buffer, size_t count) {
    buffer.resize(std::max(buffer.size(), count));
  };
  for (const ShapeFunction& function : program.shape_functions) {
    make_room(shape_slots, function.slot_count());
  }
  auto make_room_for = [&](const auto& kernels) {
    for (const auto& kernel : kernels) {
      make_room(kernel_buffers, kernel->buffer_count);
      make_room(kernel_sizes, kernel->size_count);
    }
  };
  make_room_for(contents.kernels);
  if (contents.gpu != nullptr) make_room_for(contents.gpu->kernels);
}

}  // namespace limber::vm
