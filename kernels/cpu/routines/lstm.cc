#include "kernels/abi.h"
#include "kernels/cpu/recurrent.h"
#include "kernels/cpu/routines/exponential.h"
#include "kernels/cpu/routines/recurrence.h"

namespace limber::cpu {
namespace {

enum Gate { kInput, kOutput, kForget, kCell };

struct Lstm {
  static constexpr int kGates = 4;
  static constexpr int kPhases = 1;
  static Range Gates(int /*phase*/) { return {0, kGates}; }

  LIMBER_INLINE Vector Advance(const Units& units) const {
    const Vector cell = MulAdd(Sigmoid(units.Sum(kForget)), units.Read(cells),
                               Sigmoid(units.Sum(kInput)) * Tanh(units.Sum(kCell)));
    units.Write(cell, cells);
    return Sigmoid(units.Sum(kOutput)) * Tanh(cell);
  }

  float* cells;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const RecurrentArguments* arguments) {
  Initialize(*arguments, arguments->initial_cell, arguments->final_cell);
  Recurrence(launch, *arguments, Lstm{arguments->final_cell}).Run();
}

}  // namespace limber::cpu
