#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace limber::vm {

// What a process's control groups (v1 or v2) and their ancestors allow it.
struct ContainerLimits {
  std::optional<double> cores;
  std::optional<int64_t> memory;
};

// Looks for proc/ and sys/ under `root`.
ContainerLimits ReadContainerLimits(const std::string& root);

// The cores of the calling thread's affinity, within the container's quota.
int AvailableCores();

// The machine's memory in bytes, within the container's limit.
int64_t AvailableMemory();

}  // namespace limber::vm
