#include "compiler/ir/strings.h"

#include <deque>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"

namespace limber {
namespace {

struct Table {
  std::deque<std::string> in_order = {""};
  absl::flat_hash_map<std::string_view, uint32_t> numbers = {{"", 0}};
};

Table& TheTable() {
  static absl::NoDestructor<Table> table;
  return *table;
}

}  // namespace

Scalar StringScalar(std::string_view text) {
  auto& [in_order, numbers] = TheTable();
  if (!numbers.contains(text)) {
    const size_t number = in_order.size();
    numbers.emplace(in_order.emplace_back(text), number);
  }
  return {DType::kString, numbers.at(text)};
}

std::string_view StringOf(Scalar string) { return TheTable().in_order.at(string.bits); }

Value StringConstant(Shape shape, absl::Span<const std::string> elements) {
  std::vector<Scalar> scalars;
  for (const std::string& element : elements) scalars.push_back(StringScalar(element));
  return Value::Constant(DType::kString, std::move(shape), scalars);
}

Value StringConstant(Shape shape, absl::Span<const std::byte> positions,
                     absl::Span<const std::string> strings) {
  std::vector<Scalar> scalars;
  for (size_t at = 0; at < positions.size(); at += sizeof(uint32_t))
    scalars.push_back(StringScalar(strings.at(Scalar::Read(DType::kUInt32, &positions[at]).bits)));
  return Value::Constant(DType::kString, std::move(shape), scalars);
}

std::vector<std::string> AllStrings() {
  return {TheTable().in_order.begin(), TheTable().in_order.end()};
}

}  // namespace limber
