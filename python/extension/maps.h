#pragma once

#include "python/extension/numpy.h"
#include "vm/program.h"

namespace limber::python {

// The keys of a port whose rows stand for maps, which are dicts in Python.
class MapKeys {
 public:
  explicit MapKeys(const Port& port);

  const nb::tuple& in_order() const { return in_order_; }

  // An array of one row. Keys that the model does not know are left out, and missing ones are
  // zeros.
  nb::object ToRow(const nb::dict& map) const;
  nb::list ToDicts(nb::handle rows) const;

 private:
  const Port* port_;
  nb::tuple in_order_;
  nb::dict columns_;  // by key, in sorted order, which is that of ONNX Runtime's dicts
};

}  // namespace limber::python
