#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "formats/value_files.h"

// An ONNX data set is a folder with input_K.pb and output_K.pb, by position.
namespace limber::formats {

absl::StatusOr<FoundValues> ReadDataSet(const std::filesystem::path& folder, const Ports& ports);

// Which of a folder's files writing may replace. The files that it writes carry a mark.
enum class Replacing { kMarkedFiles, kAnyFiles };

// Creates the folder, and replaces nothing until every file is written. It removes the marked files
// of higher positions, and no others.
absl::Status WriteDataSet(const std::filesystem::path& folder, const Ports& ports,
                          absl::Span<const OwnedValue> values, Replacing replacing);

// The data sets directly inside `folder`, with "set_2" before "set_10"; or else `folder` itself.
absl::StatusOr<std::vector<std::filesystem::path>> FindDataSets(
    const std::filesystem::path& folder);

}  // namespace limber::formats
