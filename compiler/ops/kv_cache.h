#pragma once

#include "compiler/ir/builder.h"

// KV caches of [batch, heads, tokens, depth], whose sequences may differ in length.
namespace limber {

// Where a step's tokens go. The caller makes sure that each start is within the past.
struct CachePlaces {
  Value starts;     // int64 [batch]: how many tokens of the past each sequence keeps
  Dim least_start;  // or any less
  Dim length;       // of the result
};

// For each sequence, the tokens that it keeps, then the fresh ones, then zeros. If all keep the
// whole past, a state appends this in place.
Value AppendToCache(Builder& op, Value past, Value fresh, const CachePlaces& places);

// For each sequence, `counts` tokens of `cache` from `firsts` on, and then zeros up to `length`.
// Both are int64 [batch], and the caller makes sure that those tokens exist.
Value CompactCache(Builder& op, Value cache, Value firsts, Value counts, Dim length);

}  // namespace limber
