#include "vm/system_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace limber::vm {
namespace {

std::vector<std::string> ReadLines(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// A word of a one-line file. Both versions spell "no limit" as something else: "max" or -1.
std::optional<int64_t> ReadPositive(const std::string& path, size_t word = 0) {
  const std::vector<std::string> lines = ReadLines(path);
  if (lines.empty()) return std::nullopt;
  const std::vector<std::string_view> words = absl::StrSplit(lines[0], ' ');
  int64_t number = 0;
  if (word >= words.size() || !absl::SimpleAtoi(words[word], &number) || number <= 0) {
    return std::nullopt;
  }
  return number;
}

bool Lists(std::string_view list, std::string_view item) {
  return absl::c_linear_search(absl::StrSplit(list, ','), item);
}

// The folders of the process's group and of its ancestors, in each hierarchy with `controller`.
std::vector<std::string> GroupFolders(const std::string& root, std::string_view controller) {
  const std::vector<std::string> groups = ReadLines(root + "/proc/self/cgroup");
  std::vector<std::string> folders;
  // ID PARENT DEVICE MOUNTED-GROUP MOUNT-POINT ... - TYPE SOURCE OPTIONS
  for (const std::string& line : ReadLines(root + "/proc/self/mountinfo")) {
    const std::vector<std::string_view> mount = absl::StrSplit(line, ' ');
    if (mount.size() < 10) continue;
    const std::string_view type = mount[mount.size() - 3];
    const bool unified = type == "cgroup2";
    if (!unified && (type != "cgroup" || !Lists(mount.back(), controller))) continue;
    folders.push_back(absl::StrCat(root, mount[4]));

    for (const std::string& group_line : groups) {  // ID:CONTROLLERS:GROUP
      const std::vector<std::string_view> group =
          absl::StrSplit(group_line, absl::MaxSplits(':', 2));
      if (group.size() < 3 || !Lists(group[1], unified ? "" : controller)) continue;
      if (!group[2].starts_with(mount[3])) continue;
      for (std::string_view name :
           absl::StrSplit(group[2].substr(mount[3].size()), '/', absl::SkipEmpty())) {
        folders.push_back(absl::StrCat(folders.back(), "/", name));
      }
    }
  }
  return folders;
}

template <typename Number>
void Tighten(std::optional<Number>& limit, std::optional<Number> bound) {
  if (bound && (!limit || *bound < *limit)) limit = bound;
}

std::optional<double> Ratio(std::optional<int64_t> quota, std::optional<int64_t> period) {
  if (!quota || !period) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

const ContainerLimits& OwnLimits() {
  static const ContainerLimits limits = ReadContainerLimits("");
  return limits;
}

}  // namespace

ContainerLimits ReadContainerLimits(const std::string& root) {
  ContainerLimits limits;
  for (const std::string& folder : GroupFolders(root, "cpu")) {
    Tighten(limits.cores,
            Ratio(ReadPositive(folder + "/cpu.max"), ReadPositive(folder + "/cpu.max", 1)));
    Tighten(limits.cores, Ratio(ReadPositive(folder + "/cpu.cfs_quota_us"),
                                ReadPositive(folder + "/cpu.cfs_period_us")));
  }
  for (const std::string& folder : GroupFolders(root, "memory")) {
    Tighten(limits.memory, ReadPositive(folder + "/memory.max"));
    Tighten(limits.memory, ReadPositive(folder + "/memory.limit_in_bytes"));
  }
  return limits;
}

int AvailableCores() {
  std::array<cpu_set_t, 8> affinity{};  // Linux has at most 8,192 processors.
  sched_getaffinity(0, sizeof affinity, affinity.data());
  const double cores = CPU_COUNT_S(sizeof affinity, affinity.data());
  // Rounded down: spinning workers that overdraw a quota get the whole process throttled.
  return std::max(1, static_cast<int>(std::min(cores, OwnLimits().cores.value_or(cores))));
}

int64_t AvailableMemory() {
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, OwnLimits().memory.value_or(physical));
}

}  // namespace limber::vm
