#pragma once

#include <cstdint>

// All that is frozen between a `.vmb` file's machine code and the runtime. Saved programs depend on
// these layouts: append fields and rows, never move one.
namespace limber::abi {

// The C library's functions that kernels may call. Each takes and returns doubles.
#define LIMBER_MATH_FUNCTIONS(X) \
  X(exp, 1)                      \
  X(expm1, 1)                    \
  X(log, 1)                      \
  X(log1p, 1)                    \
  X(erf, 1)                      \
  X(sin, 1)                      \
  X(cos, 1)                      \
  X(tan, 1)                      \
  X(asin, 1)                     \
  X(acos, 1)                     \
  X(atan, 1)                     \
  X(sinh, 1)                     \
  X(cosh, 1)                     \
  X(tanh, 1)                     \
  X(asinh, 1)                    \
  X(acosh, 1)                    \
  X(atanh, 1)                    \
  X(pow, 2)                      \
  X(fmod, 2)                     \
  X(atan2, 2)

using MathFunction1 = double (*)(double);
using MathFunction2 = double (*)(double, double);

struct MathTable {
#define LIMBER_MATH_FUNCTION(name, arity) MathFunction##arity name;
  LIMBER_MATH_FUNCTIONS(LIMBER_MATH_FUNCTION)
#undef LIMBER_MATH_FUNCTION
};

// Every tensor that the VM allocates, every constant and every scratch area starts on this
// boundary. A caller's tensor is only aligned to its element.
inline constexpr int64_t kAlignment = 64;

inline constexpr int64_t kScratchBytes = int64_t{4} << 20;

// `scratch` is kScratchBytes that no other running task uses.
using Task = void (*)(const void* closure, int64_t task, void* scratch);

struct Runtime {
  int64_t threads;
  // Runs tasks 0 to count - 1 and returns when all are done. Tasks must not wait for each other:
  // any of them may run on the calling thread, one after the other. Thread t of n prefers the t-th
  // of n equal runs of tasks, so that successive calls find their data in the same cache.
  void (*parallel_for)(const Runtime* runtime, int64_t count, Task task, const void* closure);
  const MathTable* math;
  // From format version 2. A long kernel asks this every so often, from any of its threads. On a
  // yes it may return at once with its results unfinished, since the run then fails.
  bool (*should_stop)(const Runtime* runtime);
  // From format version 2. Whether a core adds vectors of 512 bits while its multipliers are busy.
  bool has_separate_adders;
};

inline constexpr int kFaultValues = 4;

// How a kernel reports bad data. The first thread to change `site` from 0 fills `values`. The
// kernel then runs to its end on a harmless substitute.
struct Fault {
  int64_t site;  // 1 + the number of the failed check within the kernel
  int64_t values[kFaultValues];
};

// A kernel's arguments. Buffers are dense and row-major, and an empty one may be null.
struct Launch {
  void* const* buffers;
  const int64_t* sizes;
  const Runtime* runtime;
  Fault* fault;
};

using Kernel = void (*)(const Launch* launch);

}  // namespace limber::abi
