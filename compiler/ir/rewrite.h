#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "compiler/ir/expr.h"

// Walking and rewriting expressions. Each shared part is visited once.
namespace limber {

// The same operation on other operands, simplified.
Expr Rebuild(Expr expr, std::vector<Expr> operands);

// Rebuilds from the leaves up. `rule` sees each part with its operands already rewritten.
Expr Rewrite(Expr expr, absl::FunctionRef<Expr(Expr part)> rule);

Expr Replace(Expr expr, Expr part, Expr replacement);

// Replaces loop variables, all at once. Entries of `variables` that are constants are skipped.
Expr Substitute(Expr expr, absl::Span<const Dim> variables, absl::Span<const Expr> values);

// The same reduction over `count` of its terms.
Expr PartOfReduction(Expr reduce, Expr first, Dim count);

// Visits operands before their users.
void ForEachPart(Expr expr, absl::FunctionRef<void(Expr part)> visit);

// Its distinct loads, operands first.
std::vector<Expr> Loads(Expr expr);

// Whether `variable` moves some load along the last axis of its tensor.
bool LoadsAlongRows(Expr expr, Dim variable);

// Roughly the vector instructions for one evaluation, not counting loads or loops.
int Cost(Expr expr);

}  // namespace limber
