#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "vm/format_generated.h"
#include "vm/program.h"

namespace limber::vm {

// Bytes that `owner` keeps alive.
struct Segment {
  absl::Span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  bool is_lookup_table = false;  // A run reads only a few rows of it.
};

// A compiled program in memory, as the compiler hands it over.
struct ProgramImage {
  format::ProgramT contents;
  std::vector<Segment> segments;
};

// Writes a `.vmb` file, atomically and reproducibly.
absl::Status WriteProgramFile(const ProgramImage& image, const std::string& path);

// Verifies a program and makes it ready to run. Constants stay where they are, and need only be
// aligned to their elements; its kernels must then expect no more.
absl::StatusOr<std::shared_ptr<const Program>> LoadProgram(ProgramImage image);

}  // namespace limber::vm
