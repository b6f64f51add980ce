#include "compiler/ops/ngrams.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"

namespace limber {
namespace {

using enum DType;

// Each length is a step of the program.
constexpr int64_t kLongestNGram = 256;

// The prefixes of one length, of all the n-grams. A prefix is the number of the one that it
// extends, times `radix`, plus its last word.
struct Level {
  int64_t NumberOf(int64_t prefix) {
    const auto [entry, is_new] = numbers.try_emplace(prefix, prefixes.size());
    if (is_new) {
      prefixes.push_back(prefix);
      columns.push_back(-1);
      weights.push_back(1);
    }
    return entry->second;
  }

  absl::flat_hash_map<int64_t, int64_t> numbers;
  std::vector<int64_t> prefixes;
  std::vector<int64_t> columns;  // -1 unless the prefix is an n-gram that counts
  std::vector<float> weights;
};

// A word is the first position of a token in the pool.
std::vector<Level> BuildTrie(const NGrams& grams, int64_t radix) {
  const int64_t size = grams.pool.dim(0).constant_term();
  std::vector<Level> levels(std::min(std::ssize(grams.starts), grams.longest));
  absl::flat_hash_map<uint64_t, int64_t> words;
  std::vector<int64_t> word_at;
  for (int64_t i = 0; i < size; ++i)
    word_at.push_back(words.try_emplace(grams.pool[{i}].constant()->bits, i).first->second);

  size_t gram = 0;
  for (int64_t length = 1; length <= std::ssize(levels); ++length) {
    const int64_t start = grams.starts[length - 1];
    const int64_t end = length < std::ssize(grams.starts) ? grams.starts[length] : size;
    Expect(0 <= start && start <= end && end <= size && (end - start) % length == 0, "positions ",
           start, " to ", end, " of the pool hold no whole ", length, "-grams");
    for (int64_t first = start; first < end; first += length, ++gram) {
      Expect(gram < grams.columns.size(), "expected an index for each n-gram");
      if (length < grams.shortest) continue;
      int64_t number = 0;
      for (int64_t i = 0; i < length; ++i)
        number = levels[i].NumberOf(number * radix + word_at[first + i]);
      int64_t& column = levels[length - 1].columns[number];
      Expect(column < 0, "the pool has a ", length, "-gram twice");
      column = grams.columns[gram];
      if (!grams.weights.empty()) levels[length - 1].weights[number] = grams.weights[gram];
    }
  }
  return levels;
}

}  // namespace

Value CountNGrams(Builder& op, Value tokens, const NGrams& grams) {
  Expect(tokens.rank() == 1 || tokens.rank() == 2, "expected a tensor of rank 1 or 2, got ",
         tokens.type());
  Expect(1 <= grams.shortest && grams.shortest <= grams.longest && grams.longest <= kLongestNGram,
         "expected lengths from 1 to ", kLongestNGram, ", got ", grams.shortest, " to ",
         grams.longest);
  Expect(grams.most_skipped >= 0, "cannot skip ", grams.most_skipped, " tokens");
  Expect(!grams.columns.empty() && std::ranges::min(grams.columns) >= 0 &&
             std::ranges::max(grams.columns) < INT32_MAX,
         "expected an index from 0 to 2^31 for each n-gram");
  const int64_t width = std::ranges::max(grams.columns) + 1;
  Expect(grams.weights.empty() || grams.weights.size() == grams.columns.size(), "expected ",
         grams.columns.size(), " weights, got ", grams.weights.size());

  const Dim rows = tokens.rank() == 2 ? tokens.dim(0) : 1;
  const Dim length = tokens.dim(-1);
  const Value words =
      PositionsAmong(op, Reshape(op, tokens, {rows, length}), grams.pool, Duplicate::kFirst);
  const int64_t radix = grams.pool.dim(0).constant_term() + 1;

  Value counts = Full(op, kFloat32, {rows, width}, 0);
  Value numbers;  // [rows, strides, length]: of the prefix that starts at each token
  int64_t last = 0;
  for (Level& level : BuildTrie(grams, radix)) {
    const Dim strides =
        last == 0 ? 1 : Min(length, std::min<int64_t>(grams.most_skipped, INT32_MAX) + 1);
    const Value prefixes = op.Generate(kInt64, {rows, strides, length}, [&](const Index& at) {
      if (last == 0) return words[{at[0], at[2]}];
      const Expr end = at[2] + last * (at[1] + 1);
      const Expr earlier = numbers[last == 1 ? at.With(1, 0) : at];
      return If(end < length, earlier * radix + words[{at[0], end}], -1);
    });
    numbers = PositionsAmong(op, prefixes, List(std::move(level.prefixes)), Duplicate::kFirst);
    if (++last < grams.shortest) continue;

    level.columns.push_back(-1);
    level.weights.push_back(0);
    const Value columns = List(std::move(level.columns));
    const Value weights = List(std::move(level.weights));
    counts = op.Update(counts, numbers.shape(), [&](const Index& at, Value current) {
      const Expr column = columns[{numbers[at]}];
      const Index position = {at[0], column};
      const Expr weight = weights[{numbers[at]}];
      return Builder::Store{position, grams.counts_once ? weight : current[position] + weight,
                            column >= 0};
    });
  }
  return Reshape(op, counts, tokens.shape().With(-1, width));
}

}  // namespace limber
