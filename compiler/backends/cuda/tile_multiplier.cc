#include "compiler/backends/cuda/tile_multiplier.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/str_join.h"

namespace limber {
namespace {

using enum DType;
using Run = std::vector<Expr>;

constexpr int kRunLength = 4;
// Spreads the rows of a tile over the banks of shared memory.
constexpr int kRowPadding = 4;

// What both kinds share.
class Multiplier : public TileMultiplier {
 public:
  Multiplier(ThreadEmitter& thread, const GpuAttentionCall& call, Fragments fragments)
      : thread_(thread), call_(call), fragments_(fragments) {}

 protected:
  // Fills `rows` rows of `shared` with `runs` runs each, in the order of the threads.
  void Fill(Value shared, int rows, int runs, int pitch,
            absl::FunctionRef<Run(Dim row, Dim run)> fetch) {
    for (int first = 0; first < rows * runs; first += cuda::kBlockThreads) {
      const Dim position = first + fragments_.member;
      const Run run = fetch(position / runs, position % runs);
      thread_.When(position < rows * runs, [&] {
        for (size_t i = 0; i < run.size(); ++i)
          thread_.Store(shared, position / runs * pitch + position % runs * run.size() + i, run[i]);
      });
    }
  }

  ThreadEmitter& thread_;
  const GpuAttentionCall& call_;
  const Fragments fragments_;
  const int value_width_ = RoundUp(call_.value.domain[2].constant_term(), Fragments::kColumns);
};

class Float32Multiplier : public Multiplier {
 public:
  using Multiplier::Multiplier;

  int tile_keys() const override { return tile_keys_; }

  void FetchQueries(const AttentionPart& part, Dim first_query) override {
    thread_.Barrier();
    Fill(queries_, GpuAttentionCall::kTileQueries, key_runs_, key_pitch_, [&](Dim row, Dim run) {
      return part.FetchScaledQuery(first_query + row, run, kRunLength);
    });
  }

  void FetchTile(const AttentionPart& part, Dim first_key) override {
    Fill(keys_, tile_keys_, key_runs_, key_pitch_,
         [&](Dim row, Dim run) { return part.Fetch(call_.key, first_key + row, run, kRunLength); });
    Fill(values_, tile_keys_, value_width_ / kRunLength, value_width_, [&](Dim row, Dim run) {
      return part.Fetch(call_.value, first_key + row, run, kRunLength);
    });
  }

  Run QueriesTimesKeys() override {
    std::vector<ThreadEmitter::Variable> sums;
    while (std::ssize(sums) < tile_keys_ / 2) sums.emplace_back(thread_, Real(0));
    thread_.For(key_runs_, [&](Dim run) {
      auto read = [&](Value shared, Dim row) {
        return thread_.LetRun(
            kRunLength, [&](Dim i) { return shared[{row * key_pitch_ + run * kRunLength + i}]; });
      };
      const std::array queries = {read(queries_, fragments_.RowOfHalf(0)),
                                  read(queries_, fragments_.RowOfHalf(1))};
      for (size_t i = 0; i < sums.size(); ++i) {
        if (Fragments::HalfOf(i) != 0) continue;
        const Run key = read(keys_, fragments_.ColumnOf(i));
        for (int half = 0; half < 2; ++half) {
          Expr sum = sums[i + 2L * half].Get();
          for (int k = 0; k < kRunLength; ++k) sum = MultiplyAdd(queries[half][k], key[k], sum);
          sums[i + 2L * half].Set(sum);
        }
      }
    });
    Run products;
    for (const ThreadEmitter::Variable& sum : sums) products.push_back(sum.Get());
    return products;
  }

  Run TimesValues(const Run& weights) override {
    Run sums(value_width_ / 2, Real(0));
    for (int key = 0; key < tile_keys_; ++key) {
      const Dim owner = fragments_.line() * Fragments::kRowThreads + key % Fragments::kColumns / 2;
      const int element = key / Fragments::kColumns * 4 + key % 2;
      const std::array weight = {thread_.FromLane(owner, weights[element]),
                                 thread_.FromLane(owner, weights[element + 2])};
      for (size_t first = 0; first < sums.size(); first += 4) {
        const Run pair = thread_.LetRun(2, [&](Dim i) {
          return values_[{key * value_width_ + fragments_.ColumnOf(first) + i}];
        });
        for (size_t i = first; i < first + 4; ++i)
          sums[i] = thread_.Let(MultiplyAdd(weight[Fragments::HalfOf(i)], pair[i % 2], sums[i]));
      }
    }
    return sums;
  }

 private:
  int MostKeysThatFit() const {
    constexpr int kSharedFloats = (48 << 10) / sizeof(float);
    const int64_t room = kSharedFloats - GpuAttentionCall::kTileQueries * key_pitch_;
    return std::min<int>(32, std::bit_floor<uint64_t>(room / (key_pitch_ + value_width_)));
  }

  const int key_runs_ = RoundUp(call_.key.domain[2].constant_term(), kRunLength) / kRunLength;
  const int key_pitch_ = key_runs_ * kRunLength + kRowPadding;
  const int tile_keys_ = MostKeysThatFit();
  const Value queries_ = thread_.Shared(kFloat32, GpuAttentionCall::kTileQueries* key_pitch_);
  const Value keys_ = thread_.Shared(kFloat32, int64_t{tile_keys_} * key_pitch_);
  const Value values_ = thread_.Shared(kFloat32, int64_t{tile_keys_} * value_width_);
};

// Its factors are words that hold two floats of 16 bits, adjacent in the depth of their product.
// The queries and the weights never leave the registers.
class TensorCoreMultiplier : public Multiplier {
 public:
  using Multiplier::Multiplier;

  int tile_keys() const override { return kTileKeys; }

  void FetchQueries(const AttentionPart& part, Dim first_query) override {
    for (int step = 0; step < key_words_ / kStepWords; ++step) {
      for (int i = 0; i < 4; ++i) {
        const Run pair = part.FetchScaledQuery(first_query + fragments_.RowOfHalf(i % 2),
                                               WordOf(step, i / 2), 2);
        queries_.push_back(Word(pair[0], pair[1]));
      }
    }
  }

  void FetchTile(const AttentionPart& part, Dim first_key) override {
    Fill(keys_, kTileKeys, key_words_ / 2, key_pitch_, [&](Dim row, Dim run) {
      const Run key = part.Fetch(call_.key, first_key + row, run, kRunLength);
      return Run{Word(key[0], key[1]), Word(key[2], key[3])};
    });
    Fill(values_, kTileKeys / 2, value_width_ / kRunLength, value_pitch_, [&](Dim row, Dim run) {
      Run words = part.Fetch(call_.value, first_key + 2 * row, run, kRunLength);
      const Run next = part.Fetch(call_.value, first_key + 2 * row + 1, run, kRunLength);
      for (int i = 0; i < kRunLength; ++i) words[i] = Word(words[i], next[i]);
      return words;
    });
  }

  Run QueriesTimesKeys() override {
    return Multiply(queries_, kTileKeys,
                    [&](Dim word, Dim key) { return keys_[{key * key_pitch_ + word}]; });
  }

  Run TimesValues(const Run& weights) override {
    Run words;
    for (size_t i = 0; i < weights.size(); i += 2)
      words.push_back(Word(weights[i], weights[i + 1]));
    return Multiply(words, value_width_, [&](Dim word, Dim feature) {
      return values_[{word * value_pitch_ + feature}];
    });
  }

 private:
  static constexpr int kTileKeys = 64;
  static constexpr int kStepWords = 8;

  // The thread's word in one half of a step of the depth.
  Dim WordOf(size_t step, int half) const {
    return step * kStepWords + half * kStepWords / 2 + fragments_.pair();
  }

  // `left` has four words for each step.
  Run Multiply(const Run& left, int columns, absl::FunctionRef<Expr(Dim word, Dim column)> right) {
    Run products;
    for (int first = 0; first < columns; first += Fragments::kColumns) {
      Run sums(4, Real(0));
      for (size_t step = 0; step < left.size() / 4; ++step) {
        Run operands(&left[4 * step], &left[4 * step] + 4);
        for (int half = 0; half < 2; ++half)
          operands.push_back(right(WordOf(step, half), first + fragments_.line()));
        operands.insert(operands.end(), sums.begin(), sums.end());
        sums = MultiplyAndAdd(operands);
      }
      products.insert(products.end(), sums.begin(), sums.end());
    }
    return products;
  }

  Run MultiplyAndAdd(const Run& operands) {
    std::vector<LlvmValue> values;
    for (Expr operand : operands) values.push_back(thread_.Emit(operand));
    constexpr LlvmType kFour{"{float, float, float, float}"};
    LlvmFunction& code = thread_.code();
    const LlvmValue result = code.Compute(
        kFour, "call ", kFour, " asm sideeffect \"mma.sync.aligned.m16n8k16.row.col.f32.",
        PtxType(), ".", PtxType(),
        ".f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};\", "
        "\"=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f\"(",
        absl::StrJoin(values, ", "), ") convergent");
    Run sums;
    for (int i = 0; i < 4; ++i)
      sums.push_back(
          thread_.Hold(code.Compute({"float"}, "extractvalue ", result, ", ", i), kFloat32));
    return sums;
  }

  Expr Word(Expr low, Expr high) {
    const std::array halves = {thread_.Emit(high), thread_.Emit(low)};
    return thread_.Hold(thread_.code().Compute({"i32"}, "call i32 asm \"cvt.rn.", PtxType(),
                                               "x2.f32 $0, $1, $2;\", \"=r,f,f\"(",
                                               absl::StrJoin(halves, ", "), ")"),
                        kUInt32);
  }

  std::string_view PtxType() const { return Info(call_.factor_type).short_name; }

  const int key_words_ = RoundUp(call_.key.domain[2].constant_term(), 2 * kStepWords) / 2;
  const int key_pitch_ = key_words_ + kRowPadding;
  const int value_pitch_ = RoundUp(value_width_, cuda::kWarpThreads) + Fragments::kColumns;
  const Value keys_ = thread_.Shared(kUInt32, int64_t{kTileKeys} * key_pitch_);
  const Value values_ = thread_.Shared(kUInt32, int64_t{kTileKeys / 2} * value_pitch_);
  Run queries_;
};

}  // namespace

std::unique_ptr<TileMultiplier> TileMultiplier::For(ThreadEmitter& thread,
                                                    const GpuAttentionCall& call,
                                                    Fragments fragments) {
  if (call.factor_type == kFloat32)
    return std::make_unique<Float32Multiplier>(thread, call, fragments);
  return std::make_unique<TensorCoreMultiplier>(thread, call, fragments);
}

}  // namespace limber
