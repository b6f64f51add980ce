#include "vm/frame.h"

#include <algorithm>

namespace limber::vm {

Frame::Frame(const Executable& program, const SessionOptions& session_options)
    : executable(program),
      contents(program.image.contents),
      allocator(session_options.memory_limit, GuardPagesFromEnvironment()),
      team(session_options.threads),
      inputs(program.inputs, program.states),
      outputs(program.outputs),
      states(program, allocator),
      values(contents.main->value_registers),
      sizes(contents.main->size_registers) {
  auto make_room = [](auto& buffer, size_t count) {
    buffer.resize(std::max(buffer.size(), count));
  };
  for (const ShapeFunction& function : program.shape_functions) {
    make_room(shape_slots, function.slot_count());
  }
  for (const auto& kernel : contents.kernels) {
    make_room(kernel_buffers, kernel->buffer_count);
    make_room(kernel_sizes, kernel->size_count);
  }
}

}  // namespace limber::vm
