#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "compiler/emit/code_generator.h"
#include "compiler/ir/graph.h"
#include "compiler/target.h"

namespace limber {

// Hears which routine a heavy node got, or why it got none.
using Explain = std::function<void(Origin node, std::string_view outcome)>;

// All that a target supplies. The passes know targets through this alone.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool Offers(Precision precision) const = 0;

  // Whether floats of 16 bits are only a way to store numbers, which are multiplied as float32.
  virtual bool WidensHalves() const = 0;

  // Whether an attention costs only what its queries' ranges of keys do.
  virtual bool SkipsMaskedKeys() const = 0;

  // Replaces each Composite by calls of routines, or else by its definition, and each Sort too.
  virtual void Lower(Graph& graph, const Explain& explain) const = 0;

  // Whether the routine can step through matrices of this shape where they lie.
  virtual bool CanRead(const primitive::Call& call, const primitive::Call::Matrices& matrices,
                       Dim rows, Dim columns) const = 0;

  // Whether the routine can do what `hook` says as it stores its result.
  virtual bool CanApply(const primitive::Call& call, const primitive::Call::Hook& hook) const = 0;

  // The last pass: gives each node its device, and adds the Transfers that this takes.
  virtual void Place(Graph& graph) const = 0;

  virtual std::unique_ptr<CodeGenerator> NewCodeGenerator() const = 0;

  // For what runs inside the compiler. Its results are the same on every machine.
  virtual std::unique_ptr<CodeGenerator> NewHostCodeGenerator() const = 0;
};

}  // namespace limber
