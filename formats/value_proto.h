#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "vm/program.h"
#include "vm/tensor.h"

// A `.pb` file does not say which message it holds. The port does: an OptionalProto if it is
// optional, else a SequenceProto if it is a sequence, else a TensorProto.
namespace limber::formats {

absl::StatusOr<OwnedValue> DecodeValueProto(std::string_view file, const Port& port);

absl::StatusOr<std::string> EncodeValueProto(const OwnedValue& value, const Port& port);

}  // namespace limber::formats
