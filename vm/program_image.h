#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "vm/format_generated.h"

namespace limber::vm {

// Bytes that `owner` keeps alive.
struct Segment {
  absl::Span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

// A compiled program in memory, as the compiler hands it over.
struct ProgramImage {
  format::ProgramT contents;
  std::vector<Segment> segments;
};

// Writes a `.vmb` file, atomically and reproducibly.
absl::Status WriteProgramFile(const ProgramImage& image, const std::string& path);

}  // namespace limber::vm
