#pragma once

#include <vector>

#include "shapefn/dim.h"

namespace limber::torch_import {

// What guards and assertions have already required of sizes. Where the tracer knew that table[:n]
// has n rows, these let the importer know it too.
class Facts {
 public:
  explicit Facts(bool enforces_guards) : enforces_guards_(enforces_guards) {}

  // Whether a run must meet what the tracer assumed of its sizes.
  bool enforces_guards() const { return enforces_guards_; }

  // The caller has made sure that a run gets no further unless it holds.
  void Assume(Condition condition);

  bool AtMost(Dim a, Dim b) const;

 private:
  bool enforces_guards_;
  std::vector<Dim> non_negative_;
};

}  // namespace limber::torch_import
