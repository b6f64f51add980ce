#include "compiler/ops/kv_cache.h"

#include "compiler/ops/elementwise.h"

namespace limber {

Value AppendToCache(Builder& op, Value past, Value fresh, const CachePlaces& places) {
  ExpectSameType(past, fresh);
  Expect(past.rank() == 4, "expected a past of [batch, heads, tokens, depth], got ", past.type());
  for (const int axis : {0, 1, 3}) {
    op.Require(Eq(past.dim(axis), fresh.dim(axis)), "expected a past of shape ",
               fresh.shape().With(2, past.dim(2)), ", got ", past.shape());
  }
  const Dim kept_by_all = Min(Max(places.least_start, 0), past.dim(2));
  return op.Generate(fresh.dtype(), fresh.shape().With(2, places.length), [&](const Index& at) {
    const Expr token = at[2] - places.starts[{at[0]}];
    const Expr added = If(token < fresh.dim(2), fresh[at.With(2, token)], 0);
    // The first test is on sizes alone, and tells GrowInPlace what need not be written.
    return If(at[2] < kept_by_all, past[at], If(token < 0, past[at], added));
  });
}

Value CompactCache(Builder& op, Value cache, Value firsts, Value counts, Dim length) {
  return op.Generate(cache.dtype(), cache.shape().With(2, length), [&](const Index& at) {
    return If(at[2] < counts[{at[0]}], cache[at.With(2, at[2] + firsts[{at[0]}])], 0);
  });
}

}  // namespace limber
