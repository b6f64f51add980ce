#include "base/status_macros.h"
#include "capi/handles.h"
#include "formats/dlpack.h"

namespace {

using limber::Port;

const LimberPort* HandleAt(absl::Span<const Port> ports, size_t position) {
  return position < ports.size() ? reinterpret_cast<const LimberPort*>(&ports[position]) : nullptr;
}

const Port& PortOf(const LimberPort* handle) { return *reinterpret_cast<const Port*>(handle); }

LimberError* Load(const char* path, const limber::LoadOptions& options, LimberProgram** program) {
  *program = nullptr;
  return limber::capi::Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(auto loaded, limber::Program::Load(path, options));
    *program = new LimberProgram{std::move(loaded)};
    return absl::OkStatus();
  });
}

}  // namespace

LimberError* limber_program_load(const char* path, LimberProgram** program) {
  return Load(path, {}, program);
}

LimberError* limber_program_map(const char* path, LimberProgram** program) {
  return Load(path, {.map_file = true}, program);
}

void limber_program_free(LimberProgram* program) { delete program; }

const char* limber_program_property(const LimberProgram* program, const char* key) {
  for (const auto& [name, value] : program->program->metadata().properties) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}

const LimberPort* limber_program_input(const LimberProgram* program, size_t position) {
  return HandleAt(program->program->inputs(), position);
}

const LimberPort* limber_program_output(const LimberProgram* program, size_t position) {
  return HandleAt(program->program->outputs(), position);
}

const char* limber_port_name(const LimberPort* port) { return PortOf(port).name.c_str(); }

DLDataType limber_port_dtype(const LimberPort* port) {
  return limber::formats::ToDlpack(PortOf(port).dtype).value_or(DLDataType{});
}

int limber_port_is_string(const LimberPort* port) {
  return PortOf(port).dtype == limber::DType::kString;
}

int limber_port_is_sequence(const LimberPort* port) { return PortOf(port).is_sequence; }

int limber_port_is_optional(const LimberPort* port) { return PortOf(port).is_optional; }

int limber_port_is_written(const LimberPort* port) { return PortOf(port).is_written; }

int32_t limber_port_rank(const LimberPort* port) {
  return PortOf(port).has_rank ? static_cast<int32_t>(PortOf(port).axes.size()) : -1;
}

int64_t limber_port_size(const LimberPort* port, int32_t axis) {
  return axis >= 0 && axis < limber_port_rank(port) ? PortOf(port).axes[axis].size : -1;
}
