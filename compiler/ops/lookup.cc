#include "compiler/ops/lookup.h"

#include <algorithm>
#include <ranges>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/searching.h"
#include "compiler/ops/selection.h"
#include "compiler/ops/table.h"

namespace limber {
namespace {

// An int64 that is equal for equal elements only.
Expr Code(Expr x) { return SortKey(x.dtype() == DType::kString ? Bitcast(DType::kInt32, x) : x); }

// Codes in ascending order, each with its position. Of equal ones, the first counts.
using Entries = std::vector<std::pair<int64_t, int64_t>>;

// As labels and the numbers of strings tend to be.
bool AreDense(const Entries& entries) {
  constexpr uint64_t kMostSlotsPerKey = 8;
  return !entries.empty() && static_cast<uint64_t>(entries.back().first) - entries.front().first <
                                 kMostSlotsPerKey * entries.size();
}

Value IndexByCode(Builder& op, Value codes, const Entries& entries) {
  const int64_t least = entries.front().first;
  const int64_t greatest = entries.back().first;
  std::vector<int64_t> positions(greatest - least + 1, std::ssize(entries));
  for (const auto [code, position] : entries | std::views::reverse)
    positions[code - least] = position;
  const Value table = List(std::move(positions));
  return Map(op, codes, [&](Expr code) {
    return If(code >= least && code <= greatest, table[{code - least}], entries.size());
  });
}

Value SearchByCode(Builder& op, Value wanted, const Entries& entries) {
  std::vector<int64_t> codes;
  std::vector<int64_t> positions;
  for (const auto [code, position] : entries) {
    codes.push_back(code);
    positions.push_back(position);
  }
  // With this, every search ends at an entry.
  codes.push_back(INT64_MAX);
  positions.push_back(std::ssize(entries));
  const Value sorted = List(std::move(codes));
  const Value originals = List(std::move(positions));
  return Map(op, wanted, SearchSorted(op, sorted, wanted, /*after_equals=*/false),
             [&](Expr code, Expr entry) {
               return Select(Eq(sorted[{entry}], code), originals[{entry}], entries.size());
             });
}

}  // namespace

Value PositionsAmong(Builder& op, Value x, Value keys, Duplicate winner) {
  Expect(x.dtype() == keys.dtype(), "expected an input of the keys' type, ", keys.dtype(), ", got ",
         x.type());
  const int64_t count = keys.dim(0).constant_term();
  Entries entries;
  for (int64_t position = 0; position < count; ++position)
    entries.emplace_back(Code(keys[{position}]).constant()->integer(), position);
  if (winner == Duplicate::kLast) std::ranges::reverse(entries);
  std::ranges::stable_sort(entries, {}, &std::pair<int64_t, int64_t>::first);
  const Value codes = Map(op, x, Code, DType::kInt64);
  return AreDense(entries) ? IndexByCode(op, codes, entries) : SearchByCode(op, codes, entries);
}

Value LookUp(Builder& op, Value x, Value keys, Value values, Scalar otherwise, Duplicate winner) {
  Expect(keys.shape() == values.shape(), "expected as many values as keys, got ", values.type(),
         " and ", keys.type());
  std::vector<std::byte> bytes(values.bytes().begin(), values.bytes().end());
  bytes.resize(bytes.size() + ByteSize(values.dtype()));
  otherwise.Write(&bytes[values.bytes().size()]);
  const Value results = Table(values.dtype(), {values.dim(0) + 1}, std::move(bytes));
  return Map(
      op, PositionsAmong(op, x, keys, winner), [&](Expr position) { return results[{position}]; },
      values.dtype());
}

}  // namespace limber
