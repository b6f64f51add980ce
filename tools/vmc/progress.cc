#include "tools/vmc/progress.h"

#include <cstdio>

namespace limber {

void Progress::Report(std::string_view stage, size_t done, size_t total) {
  constexpr std::chrono::seconds kInterval{1};
  const Clock::time_point now = Clock::now();
  if (quiet_ || now - (stage == last_stage_ ? last_report_ : start_) < kInterval) return;
  last_report_ = now;
  last_stage_ = stage;
  std::fprintf(stderr, "vmc: %5.1f s  %.*s", std::chrono::duration<double>(now - start_).count(),
               static_cast<int>(stage.size()), stage.data());
  if (total != 0) std::fprintf(stderr, " (%zu of %zu)", done, total);
  std::fputc('\n', stderr);
}

}  // namespace limber
