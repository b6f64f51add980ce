#include "tools/vmrun/trace.h"

#include <chrono>
#include <utility>

#include "base/atomic_file.h"
#include "nlohmann/json.hpp"

namespace limber::vmrun {

using Json = nlohmann::json;
using Microseconds = std::chrono::duration<double, std::micro>;

absl::Status WriteTrace(const std::string& path, absl::Span<const TracedRun> runs) {
  Json events = Json::array();
  const auto add_slice = [&](std::string_view name, std::string_view category,
                             Clock::time_point start, Microseconds duration, Json details) {
    events.push_back({{"name", name},
                      {"cat", category},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", Microseconds(start - runs.front().start).count()},
                      {"dur", duration.count()},
                      {"args", std::move(details)}});
  };
  for (const TracedRun& run : runs) {
    add_slice(run.label, "run", run.start, run.end - run.start, Json::object());
    for (const KernelEvent& kernel : run.kernels) {
      add_slice(kernel.name, "kernel", kernel.start, kernel.duration,
                {{"nodes", std::vector(kernel.origins.begin(), kernel.origins.end())},
                 {"flops", kernel.flops},
                 {"bytes", kernel.bytes}});
    }
  }
  const Json trace = {{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
  // A model's names need not be valid UTF-8.
  return WriteFileAtomically(path, trace.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace limber::vmrun
