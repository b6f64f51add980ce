#include "tools/vmrun/profile.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "tools/command_line.h"
#include "tools/vmrun/trace.h"

namespace limber::vmrun {
namespace {

constexpr size_t kOriginsShown = 3;
constexpr size_t kMaxTracedKernels = 100'000;  // of one run; a loop can call any number

struct Totals {
  std::string_view name;
  absl::Span<const std::string_view> origins;
  double calls = 0;
  double flops = 0;
  double bytes = 0;
  Seconds time{};

  void Add(const KernelEvent& event) {
    name = event.name;
    origins = event.origins;
    calls += 1;
    flops += static_cast<double>(event.flops);
    bytes += static_cast<double>(event.bytes);
    time += event.duration;
  }
};

struct Measurements {
  std::map<int, Totals> by_call_site;
  std::map<std::string_view, Totals> by_kernel;
  double runs = 0;
  Seconds time{};
};

absl::StatusOr<Measurements> Measure(Runner& runner, absl::Span<const Feed> feeds,
                                     Seconds duration) {
  Measurements measured;
  RunOptions options;
  options.observer = [&](const KernelEvent& event) {
    measured.by_call_site[event.call_site].Add(event);
    measured.by_kernel[event.name].Add(event);
  };
  const Clock::time_point start = Clock::now();
  do {
    for (const Feed& feed : feeds) LIMBER_RETURN_IF_ERROR(runner.Run(feed, options).status());
    measured.runs += static_cast<double>(feeds.size());
    measured.time = Clock::now() - start;
  } while (measured.time < duration);
  return measured;
}

std::string DescribeOrigins(absl::Span<const std::string_view> origins) {
  std::string text = absl::StrJoin(origins.subspan(0, kOriginsShown), ", ");
  if (origins.size() > kOriginsShown) {
    absl::StrAppend(&text, " and ", origins.size() - kOriginsShown, " more");
  }
  return text;
}

template <typename Key>
void PrintTable(const std::map<Key, Totals>& groups, const Measurements& measured,
                bool with_origins) {
  std::vector<Totals> rows;
  rows.reserve(groups.size());
  for (const auto& [key, totals] : groups) rows.push_back(totals);
  std::ranges::stable_sort(rows, std::greater(), &Totals::time);

  absl::PrintF("\n%6s %10s %7s %8s %7s  %s\n", "share", "time", "calls", "GFLOP/s", "GB/s",
               with_origins ? "call of a kernel: its nodes" : "kernel");
  for (const Totals& row : rows) {
    const double nanoseconds = std::max(row.time.count() * 1e9, 1.0);
    const std::string what = with_origins
                                 ? absl::StrCat(row.name, ": ", DescribeOrigins(row.origins))
                                 : std::string(row.name);
    absl::PrintF("%5.1f%% %10s %7.4g %8.1f %7.1f  %s\n", 100 * (row.time / measured.time),
                 FormatTime(row.time / measured.runs), row.calls / measured.runs,
                 row.flops / nanoseconds, row.bytes / nanoseconds, Printable(what));
  }
}

absl::StatusOr<TracedRun> Trace(Runner& runner, const Feed& feed) {
  TracedRun run{feed.label};
  RunOptions options;
  options.observer = [&](const KernelEvent& event) {
    if (run.kernels.size() < kMaxTracedKernels) run.kernels.push_back(event);
  };
  run.start = Clock::now();
  LIMBER_RETURN_IF_ERROR(runner.Run(feed, options).status());
  run.end = Clock::now();
  return run;
}

}  // namespace

absl::Status Profile(Runner& runner, absl::Span<const Feed> feeds, Seconds duration,
                     const std::string& trace_path) {
  for (const Feed& feed : feeds) LIMBER_RETURN_IF_ERROR(runner.Run(feed).status());
  LIMBER_ASSIGN_OR_RETURN(const Measurements measured, Measure(runner, feeds, duration));

  Seconds in_kernels{};
  for (const auto& [name, totals] : measured.by_kernel) in_kernels += totals.time;
  absl::PrintF("A run takes %s, the mean of %.0f; %.1f%% of that is in kernels.\n",
               FormatTime(measured.time / measured.runs), measured.runs,
               100 * (in_kernels / measured.time));
  PrintTable(measured.by_kernel, measured, /*with_origins=*/false);
  PrintTable(measured.by_call_site, measured, /*with_origins=*/true);

  std::vector<TracedRun> runs;
  for (const Feed& feed : feeds) {
    LIMBER_ASSIGN_OR_RETURN(runs.emplace_back(), Trace(runner, feed));
  }
  LIMBER_RETURN_IF_ERROR(WriteTrace(trace_path, runs));
  absl::PrintF("\nWrote a trace for Perfetto to '%s'.\n", Printable(trace_path));
  return absl::OkStatus();
}

}  // namespace limber::vmrun
