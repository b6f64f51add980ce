#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tools/vmrun/feed.h"
#include "vm/program.h"

namespace limber::vmrun {

// One --dim flag.
struct DimSizes {
  std::string name;            // empty for every dynamic axis that no other flag names
  std::vector<int64_t> sizes;  // one for all the feeds, or one for each
};

// Parses [NAME=]N[,N]... and adds it to `dims`.
absl::Status ParseDim(std::string_view text, std::vector<DimSizes>& dims);

// Makes the same pseudo-random inputs every time. An axis with no size from `dims` gets 1.
absl::StatusOr<std::vector<Feed>> MakeSeededFeeds(const Program& program,
                                                  absl::Span<const DimSizes> dims,
                                                  int64_t memory_limit);

}  // namespace limber::vmrun
