#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "vm/program.h"
#include "vm/tensor.h"

namespace limber::vmrun {

// The inputs of one run, in the program's order.
struct Feed {
  std::string label;  // tells it from the other feeds of the same command
  std::vector<OwnedValue> inputs;
  std::vector<std::filesystem::path> files;  // that --input named
  bool resets_state = false;
};

// Reads what the --input flags name: one feed, or one for each of a folder's data sets.
absl::StatusOr<std::vector<Feed>> ReadFeeds(const Program& program,
                                            absl::Span<const std::string> arguments);

absl::StatusOr<Feed> ReadDataSetFeed(const Program& program, const std::filesystem::path& folder);

// The last part of the path, whether or not a slash follows it.
std::string FolderName(const std::filesystem::path& folder);

// The feed's inputs, with a copy of each one that the program writes to.
absl::StatusOr<std::vector<OwnedValue>> InputsForRun(const Program& program, const Feed& feed);

}  // namespace limber::vmrun
