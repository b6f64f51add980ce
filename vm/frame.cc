#include "vm/frame.h"

#include <algorithm>

namespace limber::vm {

Frame::Frame(const Executable& program, const SessionOptions& session_options)
    : executable(program),
      contents(program.image.contents),
      memory(session_options.memory_limit, program.gpu_module.get()),
      team(session_options.threads),
      inputs(program.inputs, program.states),
      outputs(program.outputs),
      states(program, memory),
      values(contents.main->value_registers),
      sizes(contents.main->size_registers) {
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
