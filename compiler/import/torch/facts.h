#pragma once

#include <vector>

#include "shapefn/dim.h"

namespace limber::torch_import {

// What guards and assertions have already required of sizes. Where the tracer knew that table[:n]
// has n rows, these let the importer know it too.
class Facts {
 public:
  // The caller has made sure that a run gets no further unless it holds.
  void Assume(Condition condition);

  bool AtMost(Dim a, Dim b) const;

 private:
  std::vector<Dim> non_negative_;
};

}  // namespace limber::torch_import
