// Reads any bytes as each kind of file that holds tensors, and touches all that comes of it.

#include <numeric>

#include "formats/array_tensor.h"
#include "formats/npy.h"
#include "formats/value_files.h"
#include "formats/value_proto.h"
#include "tests/reliability/memory_file.h"

namespace limber {
namespace {

void Touch(const OwnedValue& value) {
  if (const auto* sequence = std::get_if<Sequence>(&value)) {
    for (const Tensor& element : *sequence) Touch(element);
  } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
    const auto* bytes = static_cast<const uint8_t*>(tensor->data());
    [[maybe_unused]] const volatile size_t sum =
        std::accumulate(bytes, bytes + tensor->byte_size(), size_t{0});
  }
}

void ReadAsEveryFormat(std::string_view file) {
  if (const auto array = formats::DecodeNpy(file, nullptr, DType::kBFloat16); array.ok()) {
    Touch(formats::AsTensor(*array));
  }
  const Port ports[] = {{.name = "x"}, {.is_sequence = true}, {.is_optional = true}};
  for (const Port& port : ports) {
    if (const auto value = formats::DecodeValueProto(file, port); value.ok()) Touch(*value);
  }
  if (!file.starts_with("PK")) return;
  const auto values = formats::ReadNpzValues(MemoryFile(file).path(), {"input", ports});
  if (values.ok()) Touch((*values)[0].value_or(OwnedValue()));
}

}  // namespace
}  // namespace limber

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  limber::ReadAsEveryFormat({data, size});
  return 0;
}
