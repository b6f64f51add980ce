#include "compiler/backends/cpu/tiled_nest.h"

#include <algorithm>
#include <array>

#include "compiler/backends/cpu/nest_writer.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

constexpr int kSquare = Transposition::kSquare;
using Square = std::array<LlvmValue, kSquare>;

// The patches of all staged loads share the first-level cache.
constexpr int kPatchBytes = 16 << 10;
constexpr int kPatchColumns = 64;
constexpr size_t kMostStagedLoads = 4;

// The three rounds are x86's unpacking of elements and of pairs within halves, and then of halves.
Square Transposed(LlvmFunction& code, Square rows) {
  auto exchange = [&](int distance, auto source) {
    for (int i = 0; i < kSquare; ++i) {
      if ((i & distance) != 0) continue;
      auto half = [&](int upper) {
        return code.Shuffle(rows[i], rows[i + distance], kSquare,
                            [&](int lane) { return source(lane, upper); });
      };
      std::tie(rows[i], rows[i + distance]) = std::pair(half(0), half(1));
    }
  };
  exchange(1, [](int lane, int upper) {
    return lane % 2 * kSquare + lane / 4 * 4 + upper * 2 + lane % 4 / 2;
  });
  exchange(2, [](int lane, int upper) {
    return lane / 2 % 2 * kSquare + lane / 4 * 4 + upper * 2 + lane % 2;
  });
  exchange(4, [](int lane, int upper) { return lane / 4 * kSquare + upper * 4 + lane % 4; });
  std::swap(rows[1], rows[2]);
  std::swap(rows[5], rows[6]);
  return rows;
}

// A patch's rows run along the loop in which the loads are adjacent, and its columns along the
// innermost one.
class TiledWriter {
 public:
  TiledWriter(LlvmFunction& code, ExprEmitter& emitter, const LoopNest& nest,
              const Transposition& transposition, const std::vector<LoopBounds>& box)
      : code_(code), emitter_(emitter), nest_(nest), box_(box), row_axis_(transposition.axis) {
    int64_t bytes = 0;
    for (Expr load : absl::MakeSpan(transposition.loads).subspan(0, kMostStagedLoads)) {
      staged_.push_back({load, Value(Type{load.dtype(), {Range::kHighest}})});
      bytes += ByteSize(load.dtype());
    }
    patch_rows_ = std::max<int>(kPatchBytes / kPatchColumns / bytes / kSquare, 1) * kSquare;
    for (Staged& staged : staged_) {
      const LlvmType vector = LlvmType::Stored(staged.load.dtype(), kSquare);
      staged.address = code_.Allocate(vector, patch_rows_ * kPatchColumns / kSquare).address;
      emitter_.SetLocal(staged.patch, staged.address);
    }
  }

  void Write(int axis = 0) {
    if (axis == row_axis_) {
      InPieces(box_[axis], patch_rows_, [&](const LoopBounds& rows) {
        rows_ = rows;
        Write(axis + 1);
      });
    } else if (axis < nest_.variables.rank() - 1) {
      emitter_.ScalarLoop(nest_.variables[axis], box_[axis], [&] { Write(axis + 1); });
    } else {
      InPieces(box_[axis], kPatchColumns, [&](const LoopBounds& columns) { WritePatch(columns); });
    }
  }

 private:
  struct Staged {
    Expr load;
    Value patch;
    LlvmValue address;
  };

  // The last piece starts early if it would be shorter than a square.
  void InPieces(const LoopBounds& bounds, int length,
                absl::FunctionRef<void(const LoopBounds&)> piece) {
    code_.ForStrided(bounds.begin, bounds.end, I64(length), [&](const LlvmValue& begin) {
      piece({code_.Intrinsic("smin", {begin, code_.Binary("sub", bounds.end, I64(kSquare))}),
             code_.Intrinsic("smin", {code_.Binary("add", begin, I64(length)), bounds.end}),
             LoopBounds::kRagged});
    });
  }

  // `place` is the square's offset in the patch.
  void StageSquare(const Staged& staged, const LlvmValue& row, const LlvmValue& column,
                   const LlvmValue& place) {
    Square square;
    emitter_.At(nest_.variables[row_axis_], row, [&] {
      for (int i = 0; i < kSquare; ++i) {
        emitter_.At(nest_.variables[-1], code_.Binary("add", column, I64(i)),
                    [&] { square[i] = emitter_.EmitRun(staged.load, kSquare); });
      }
    });
    square = Transposed(code_, square);
    const DType dtype = staged.load.dtype();
    for (int i = 0; i < kSquare; ++i) {
      StoreAdjacent(code_, {staged.address, dtype, false, static_cast<int>(ByteSize(dtype))},
                    code_.Binary("add", place, I64(i * kPatchColumns)), square[i], {kSquare});
    }
  }

  // A patch reads too many runs for the processor to see what comes next. A cache line spans two
  // squares, so each square fetches half of its columns' lines in the next patch.
  void PrefetchNextPatch(const Staged& staged, const LlvmValue& row, const LlvmValue& column) {
    const Expr offset = staged.load.operand(0);
    if (!offset.size()) return;
    const Shape variables = nest_.variables.Pick({row_axis_, -1});
    const bool is_one_patch_wide = (variables[1].extent() <= kPatchColumns).proved();
    const Dim y = emitter_.Name(row);
    const Dim x = emitter_.Name(column) + y / kSquare % 2 * (kSquare / 2);
    for (int i = 0; i < kSquare / 2; ++i) {
      const Shape next =
          is_one_patch_wide ? Shape{y + patch_rows_, x + i} : Shape{y, x + i + kPatchColumns};
      emitter_.Prefetch(staged.load.tensor(), Substitute(offset, variables, ToIndex(next)));
    }
  }

  void WritePatch(const LoopBounds& columns) {
    InPieces(columns, kSquare, [&](const LoopBounds& across) {
      InPieces(rows_, kSquare, [&](const LoopBounds& down) {
        const LlvmValue place = code_.Binary(
            "add",
            code_.Binary("mul", code_.Binary("sub", down.begin, rows_.begin), I64(kPatchColumns)),
            code_.Binary("sub", across.begin, columns.begin));
        for (const Staged& staged : staged_) {
          StageSquare(staged, down.begin, across.begin, place);
          PrefetchNextPatch(staged, down.begin, across.begin);
        }
      });
    });

    LoopNest patch = nest_;
    patch.variables = nest_.variables.Pick({row_axis_, -1});
    const Dim place = (patch.variables[0] - emitter_.Name(rows_.begin)) * kPatchColumns +
                      patch.variables[1] - emitter_.Name(columns.begin);
    // A load goes before those that its index holds.
    for (auto staged = staged_.rbegin(); staged != staged_.rend(); ++staged)
      patch.element = Replace(patch.element, staged->load, staged->patch[{place}]);
    WriteNest(code_, emitter_, patch, {rows_, columns});
  }

  LlvmFunction& code_;
  ExprEmitter& emitter_;
  const LoopNest& nest_;
  const std::vector<LoopBounds>& box_;
  int row_axis_;
  int patch_rows_;
  std::vector<Staged> staged_;
  LoopBounds rows_;
};

}  // namespace

void WriteTiledNest(LlvmFunction& code, ExprEmitter& emitter, const LoopNest& nest,
                    const Transposition& transposition, const std::vector<LoopBounds>& box) {
  auto holds_a_square = [&](const LoopBounds& bounds) {
    return code.Compare("icmp sge", code.Binary("sub", bounds.end, bounds.begin), I64(kSquare));
  };
  emitter.Branch(
      code.Binary("and", holds_a_square(box[transposition.axis]), holds_a_square(box.back())),
      [&] { TiledWriter(code, emitter, nest, transposition, box).Write(); },
      [&] { WriteNest(code, emitter, nest, box); });
}

}  // namespace limber
