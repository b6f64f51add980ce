#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "formats/ports.h"
#include "vm/tensor.h"

// A model's inputs and outputs in files. Reading does not check a value against its port, which is
// the run's job. The values that it gives must not be written to.
namespace limber::formats {

// A value for each port for which the files had one.
using FoundValues = std::vector<std::optional<OwnedValue>>;

// Reads a `.npy` or `.pb` file for `ports.list[position]`.
absl::StatusOr<OwnedValue> ReadValueFile(const std::filesystem::path& path, const Ports& ports,
                                         size_t position);

// A `.npz` file holds tensors by name. It cannot hold a sequence, and leaves out an absent value.
absl::StatusOr<FoundValues> ReadNpzValues(const std::filesystem::path& path, const Ports& ports);
absl::Status WriteNpzValues(const std::filesystem::path& path, const Ports& ports,
                            absl::Span<const OwnedValue> values);

// The contents of a `.pb` file for `ports.list[position]`. `path` is only for an error.
absl::StatusOr<std::string> EncodePbValue(const std::filesystem::path& path, const Ports& ports,
                                          size_t position, const OwnedValue& value);

}  // namespace limber::formats
