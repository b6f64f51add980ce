#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/verifier.h"
#include "compiler/passes/passes.h"
#include "compiler/text/test_matchers.h"

namespace limber {

using PassUnderTest = absl::FunctionRef<void(Graph&)>;

// As in the pipeline, what the pass leaves dead is removed. The rest must be valid.
inline std::string After(PassUnderTest pass, std::string_view text) {
  return RunOnText(
      [&](Graph& graph) {
        pass(graph);
        RemoveDeadNodes(graph);
        EXPECT_EQ(Verify(graph), absl::OkStatus());
      },
      text);
}

inline void ExpectUnchanged(PassUnderTest pass, std::string_view text) {
  EXPECT_THAT(After(pass, text), IsGraph(text));
}

// Its routines can read and apply anything, or else nothing.
class UniformBackend : public Backend {
 public:
  explicit UniformBackend(bool can) : can_(can) {}

  bool Offers(Precision) const override { return true; }
  bool WidensHalves() const override { return true; }
  bool SkipsMaskedKeys() const override { return true; }
  void Lower(Graph&, const Explain&) const override {}
  bool CanRead(const primitive::Call&, const primitive::Call::Matrices&, Dim, Dim) const override {
    return can_;
  }
  bool CanApply(const primitive::Call&, const primitive::Call::Hook&) const override {
    return can_;
  }
  void Place(Graph&) const override {}
  std::unique_ptr<CodeGenerator> NewCodeGenerator() const override { return nullptr; }
  std::unique_ptr<CodeGenerator> NewHostCodeGenerator() const override { return nullptr; }

 private:
  bool can_;
};

template <void (*kPass)(Graph&, const Backend&), bool kCan = true>
void For(Graph& graph) {
  kPass(graph, UniformBackend(kCan));
}

}  // namespace limber
