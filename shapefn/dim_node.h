#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shapefn/dim.h"

// How a Dim is stored, for the files that implement the algebra.
namespace limber {

struct DimNode {
  // What identifies it.
  Dim::Kind kind = Dim::Kind::kPolynomial;
  ShapeOpcode opcode{};
  int64_t number = 0;  // a polynomial's constant term, or an index's number
  std::vector<Dim> operands;
  std::vector<Term> terms;  // greatest first; an atom's one term is itself

  // What follows from that.
  uint32_t id = 0;
  Range range;
  std::vector<Dim> indices;
  std::string name;
  mutable std::optional<bool> proved_non_negative;
};

// These build exactly what they are told, without simplifying.
Dim MakeOperation(ShapeOpcode opcode, std::vector<Dim> operands);
Dim MakeBroadcast(std::vector<Dim> operands);

// Sorts and gathers like terms. Gives nothing if a coefficient overflows.
std::optional<Dim> MakePolynomial(int64_t constant, std::vector<Term> terms);

// The order of the factors within a term.
bool AtomBefore(Dim a, Dim b);

// The s with dim = s * atom + (terms without atom as a factor), if there is one.
std::optional<Dim> Coefficient(Dim dim, Dim atom);

// True only if a <= b, or a < b, for all values of the variables.
bool ProveAtMost(Dim a, Dim b);
bool ProveLess(Dim a, Dim b);

}  // namespace limber
