#pragma once

#include <xmmintrin.h>

namespace limber::vm {

// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (differs()) _mm_setcsr(kDefault);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(previous_);
  }

 private:
  static constexpr unsigned kDefault = _MM_MASK_MASK;

  bool differs() const { return (previous_ & ~_MM_EXCEPT_MASK) != kDefault; }

  unsigned previous_ = _mm_getcsr();
};

}  // namespace limber::vm
