#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

// Added to a query's score for a key.
using Bias = std::function<float(int64_t query, int64_t key)>;

struct Problem {
  int64_t batches;
  int64_t queries;
  int64_t keys;
  int64_t key_depth;
  int64_t value_depth;
  Bias bias = [](int64_t, int64_t) { return 0.0f; };
  ZeroedRows zeroed_rows = ZeroedRows::kNone;
  bool has_ranges = false;   // whether the routine is told which keys are masked
  bool shares_keys = false;  // among all the heads
  DType stored = DType::kFloat32;

  float Scale() const { return 4 / std::sqrt(static_cast<float>(key_depth + 1)); }
};

// The heads are interleaved, as a projection leaves them: [position, batch, depth].
std::vector<double> Reference(const Problem& p, const std::vector<float>& q,
                              const std::vector<float>& k, const std::vector<float>& v) {
  std::vector<double> out(p.queries * p.batches * p.value_depth);
  std::vector<double> scores(p.keys);
  for (int64_t row = 0; row < p.queries * p.batches; ++row) {
    const auto key_row = [&](int64_t key) {
      return key * p.batches + (p.shares_keys ? 0 : row % p.batches);
    };
    double greatest = -INFINITY;
    for (int64_t key = 0; key < p.keys; ++key) {
      double dot = 0;
      for (int64_t i = 0; i < p.key_depth; ++i) {
        dot += double{q[row * p.key_depth + i]} * k[key_row(key) * p.key_depth + i];
      }
      scores[key] = dot * p.Scale() + p.bias(row / p.batches, key);
      greatest = std::max(greatest, scores[key]);
    }
    if (p.zeroed_rows == ZeroedRows::kMasked && std::ranges::count(scores, -INFINITY) == p.keys)
      continue;
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - greatest);
    if (std::isnan(total) && p.zeroed_rows == ZeroedRows::kAll) continue;
    for (int64_t key = 0; key < p.keys; ++key) {
      for (int64_t i = 0; i < p.value_depth; ++i) {
        out[row * p.value_depth + i] += scores[key] / total * v[key_row(key) * p.value_depth + i];
      }
    }
  }
  return out;
}

// Numbers that `stored` holds exactly.
std::vector<float> RandomCache(int64_t count, DType stored) {
  std::vector<float> numbers = RandomFloats(count);
  if (stored == DType::kFloat32) return numbers;
  for (float& number : numbers) number = std::round(number * 128) / 128;
  return numbers;
}

constexpr int64_t kWorkspace = 1 << 14;

struct KeyRanges {
  explicit KeyRanges(const Problem& p)
      : firsts(p.batches * p.queries, p.keys), ends(firsts.size()) {
    for (int64_t row = 0; p.has_ranges && row < std::ssize(firsts); ++row) {
      for (int64_t key = 0; key < p.keys; ++key) {
        if (p.bias(row % p.queries, key) <= std::numeric_limits<float>::lowest()) continue;
        firsts[row] = std::min(firsts[row], key);
        ends[row] = key + 1;
      }
    }
  }

  std::vector<int64_t> firsts;
  std::vector<int64_t> ends;
};

class AttentionTest : public RoutineTest {
 protected:
  void Check(const Problem& p) {
    SCOPED_TRACE(testing::Message() << p.batches << " x " << p.queries << " x " << p.keys << " x "
                                    << p.key_depth << " x " << p.value_depth);
    const std::vector<float> q = RandomFloats(p.queries * p.batches * p.key_depth);
    const std::vector<float> k = RandomCache(p.keys * p.batches * p.key_depth, p.stored);
    const std::vector<float> v = RandomCache(p.keys * p.batches * p.value_depth, p.stored);
    const KeyRanges ranges(p);
    const std::vector<double> expected = Reference(p, q, k, v);
    const std::vector<float> got =
        OnAnyThreads(TiledName("attention", DType::kFloat32, p.stored), [&](Routine& routine) {
          const auto heads = [&](int slot, float* first, int64_t depth) {
            return routine.Strided(slot, first, depth, p.batches * depth);
          };
          const auto cache = [&](int slot, const std::vector<float>& numbers, int64_t depth) {
            const int64_t words = p.shares_keys ? 0 : depth * ByteSize(p.stored) / 4;
            return routine.Strided(slot, Guarded(Encode(p.stored, numbers)), words,
                                   p.batches * depth);
          };
          auto* out = Guarded<float>(std::ssize(expected));
          const float scale = 1;
          const AttentionArguments arguments = {p.batches,
                                                p.queries,
                                                p.keys,
                                                p.key_depth,
                                                p.value_depth,
                                                p.zeroed_rows,
                                                &scale,
                                                heads(0, Guarded(q), p.key_depth),
                                                cache(1, k, p.key_depth),
                                                cache(2, v, p.value_depth),
                                                heads(3, out, p.value_depth),
                                                Routine::hook(),
                                                p.has_ranges ? Guarded(ranges.firsts) : nullptr,
                                                p.has_ranges ? Guarded(ranges.ends) : nullptr,
                                                kWorkspace,
                                                Guarded<float>(kWorkspace)};
          routine.OnTile([&](const Tile& tile) {
            ASSERT_TRUE(tile.batch < p.batches && tile.row + tile.rows <= p.queries &&
                        tile.column + tile.columns <= p.keys);
            scored_ += tile.rows * tile.columns;
            for (int64_t r = 0; r < tile.rows; ++r) {
              for (int64_t c = 0; c < tile.columns; ++c) {
                float& score = tile.data[r * tile.row_stride + c];
                score = score * p.Scale() + p.bias(tile.row + r, tile.column + c);
              }
            }
          });
          routine.Run(&arguments);
          return std::vector<float>(out, out + expected.size());
        });
    EXPECT_TRUE(AllClose(got, expected, 3e-6));
  }

  // With few queries and with many, over one block of keys and over several.
  void CheckBias(const Bias& bias) {
    for (const int64_t queries : {2, 41}) {
      for (const int64_t keys : {21, 601}) {
        for (const ZeroedRows zeroed : {ZeroedRows::kNone, ZeroedRows::kMasked, ZeroedRows::kAll}) {
          for (const bool has_ranges : {false, true})
            Check({2, queries, keys, 8, 19, bias, zeroed, has_ranges});
        }
      }
    }
  }

  int64_t scored_ = 0;
};

TEST_P(AttentionTest, AwkwardSizes) {
  for (const int64_t queries : {1, 3, 5, 13}) {
    for (const int64_t keys : {1, 9, 16, 257}) {
      Check({3, queries, keys, 32, 64});
      Check({2, queries, keys, 7, 117});
      Check({1, queries, keys, 29, 1});
    }
  }
}

TEST_P(AttentionTest, EmptySizes) {
  for (const int64_t queries : {0, 1, 9}) {
    Check({0, queries, 4, 8, 8});
    Check({2, queries, 0, 8, 9});
    Check({2, queries, 4, 0, 8});
    Check({2, queries, 4, 8, 0});
  }
}

TEST_P(AttentionTest, LargeSizes) {
  Check({1, 601, 300, 16, 16});
  Check({1, 1, 100000, 4, 4});
  Check({1, 4, 100000, 4, 4});
  Check({1, 288, 70, 1024, 1024});
  Check({1, 7, 20, 5000, 3000});
}

TEST_P(AttentionTest, Masks) {
  for (const float masked : {-INFINITY, std::numeric_limits<float>::lowest()}) {
    CheckBias([=](int64_t query, int64_t key) { return key > 9 * query ? masked : 0; });
    CheckBias([=](int64_t query, int64_t key) { return key < 14 * query + 19 ? masked : 0; });
    CheckBias([=](int64_t query, int64_t) { return query % 2 == 1 ? masked : 0; });
  }
}

TEST_P(AttentionTest, GroupsOfHeadsAndNarrowCaches) {
  for (const DType stored : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    for (const int64_t queries : {1, 2, 13}) {
      for (const int64_t heads : {2, 7}) {
        for (const bool shares_keys : {false, true}) {
          Check({.batches = heads,
                 .queries = queries,
                 .keys = 531,
                 .key_depth = 22,
                 .value_depth = 110,
                 .shares_keys = shares_keys,
                 .stored = stored});
        }
      }
    }
  }
}

TEST_P(AttentionTest, MaskedKeysAreNeverScored) {
  constexpr int64_t kWindow = 17000;
  const Bias window = [](int64_t query, int64_t key) {
    const int64_t first = 16001 + 90 * query;
    return key >= first && key < first + kWindow ? 0 : -INFINITY;
  };
  for (const int64_t queries : {1, 13}) {
    scored_ = 0;
    Check({.batches = 1,
           .queries = queries,
           .keys = 60000,
           .key_depth = 4,
           .value_depth = 4,
           .bias = window,
           .has_ranges = true});
    EXPECT_LT(scored_, 3 * queries * (kWindow + 500));  // in three runs
  }
}

TEST_P(AttentionTest, ScoresThatAreNotFiniteSpoilOnlyTheirRow) {
  for (const float bad : {INFINITY, NAN}) {
    for (const float rest : {0.0f, -INFINITY}) {
      for (const int64_t where : {0, 20, 600}) {
        CheckBias([=](int64_t query, int64_t key) {
          return query != 1 ? 0 : key == where ? bad : rest;
        });
      }
    }
  }
}

LIMBER_ROUTINE_TEST_SUITE(AttentionTest);

}  // namespace
}  // namespace limber::cpu
