#pragma once

#include <string>
#include <string_view>

#include "compiler/passes/passes.h"
#include "compiler/text/test_matchers.h"

namespace limber {

template <void (*kPass)(Graph&, const Target&), Target kTarget = {}>
void For(Graph& graph) {
  kPass(graph, kTarget);
}

// As in the pipeline, what the pass leaves dead is removed.
inline std::string After(void (*pass)(Graph&), std::string_view text) {
  return RunOnText(
      [&](Graph& graph) {
        pass(graph);
        RemoveDeadNodes(graph);
      },
      text);
}

inline void ExpectUnchanged(void (*pass)(Graph&), std::string_view text) {
  EXPECT_THAT(After(pass, text), IsGraph(text));
}

}  // namespace limber
