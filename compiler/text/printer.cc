#include "compiler/text/printer.h"

#include <variant>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/text/expr_printer.h"

namespace limber {
namespace {

using primitive::Call;

class GraphPrinter {
 public:
  explicit GraphPrinter(const PrintOptions& options)
      : anonymous_(options.anonymous), printer_(options.anonymous) {}

  std::string Print(const Graph& graph) {
    const Block& body = graph.body;
    for (size_t i = 0; i < body.parameters.size() && i < graph.input_names.size(); ++i) {
      printer_.NameInput(body.parameters[i], graph.input_names[i]);
    }
    Open(Cat("graph(", Declarations(body.parameters), ")"));
    for (const Node& node : body.nodes) PrintNode(node);
    std::string line = "return";
    for (size_t i = 0; i < body.results.size(); ++i) {
      line += Cat(i == 0 ? " " : ", ", body.results[i]);
      if (!anonymous_ && i < graph.output_names.size()) {
        line += Cat(" as ", text::Spell(graph.output_names[i]));
      }
    }
    Line(line);
    Close();
    return std::move(text_);
  }

 private:
  // Like absl::StrCat, for parts of the IR too. They are written, and so named, from left to right.
  template <typename... Parts>
  std::string Cat(const Parts&... parts) {
    std::string text;
    auto append = [&]<typename Part>(const Part& part) {
      if constexpr (std::convertible_to<Part, std::string_view>) {
        text += part;
      } else if constexpr (std::same_as<Part, Values>) {
        text +=
            absl::StrJoin(part, ", ", [&](std::string* out, Value value) { *out += Cat(value); });
      } else {
        text += printer_.Write(part);
      }
    };
    (append(parts), ...);
    return text;
  }

  std::string Declarations(const Values& values) {
    return absl::StrJoin(values, ", ", [&](std::string* out, Value value) {
      *out += Cat(value, ": ", value.type());
    });
  }

  void Line(std::string_view line) {
    const std::string indent(2 * depth_, ' ');
    for (const std::string& definition : printer_.TakeGlobalDefinitions()) {
      absl::StrAppend(&text_, indent, definition, "\n");
    }
    absl::StrAppend(&text_, indent, line, std::exchange(comment_, ""), "\n");
  }

  void Open(std::string_view head) {
    Line(absl::StrCat(head, " {"));
    ++depth_;
  }

  void Close() {
    --depth_;
    Line("}");
  }

  // `body` has just been written, and may need definitions.
  void LineWithBody(std::string_view head, std::string_view body) {
    const std::vector<std::string> definitions = printer_.TakeLocalDefinitions();
    if (definitions.empty()) return Line(absl::StrCat(head, " ", body));
    Open(head);
    for (const std::string& definition : definitions) Line(definition);
    Line(body);
    Close();
  }

  void Region(const Block& region, absl::FunctionRef<std::string()> after_results) {
    for (const Node& node : region.nodes) PrintNode(node);
    const std::string results = Cat(region.results.empty() ? "yield" : "yield ", region.results);
    Line(results + after_results());
  }
  void Region(const Block& region) {
    Region(region, [] { return std::string(); });
  }

  std::string Element(Expr element) { return printer_.Write(absl::MakeConstSpan(&element, 1))[0]; }

  void PrintUpdate(const std::string& head, const Node& node, const primitive::Update& update) {
    const std::string line = Cat(head, " update(", node.operands, ") over ", update.domain);
    std::vector<Expr> roots = update.position;
    roots.insert(roots.end(), {update.element, update.guard});
    const std::vector<std::string> texts = printer_.Write(absl::MakeConstSpan(roots));
    std::string store = Cat(node.result(), "[", absl::StrJoin(texts.begin(), texts.end() - 2, ", "),
                            "] = ", texts.end()[-2]);
    if (texts.back() != "true") store += Cat(" if ", texts.back());
    LineWithBody(line, store);
  }

  void PrintLoop(const std::string& head, const Node& node, const primitive::Loop& loop) {
    const Block& body = node.regions[0];
    Open(Cat(head, " loop(", node.operands, ") for ", loop.trip, " < ", loop.trips, " carrying (",
             Declarations(body.parameters), ")"));
    Region(body, [&] { return loop.proceed.proved() ? "" : Cat(" while ", loop.proceed); });
    Close();
  }

  void PrintArgument(const Call::Argument& argument) {
    const std::string name = argument.name + " = ";
    std::visit(
        Overloaded{
            [&](Dim size) { Line(Cat(name, "size ", size)); },
            [&](Value value) { Line(name + (value ? Cat("buffer ", value) : "buffer none")); },
            [&](const Call::Matrices& matrices) {
              const std::string head = Cat(name, "matrices ", matrices.buffer, " batches ",
                                           matrices.batches, " stride ", matrices.row_stride);
              LineWithBody(head + " at", Cat(matrices.offset));
            },
            [&](const Call::Hook& hook) {
              std::string head = Cat(name, "hook ", hook.domain);
              if (hook.target) head += Cat(" into ", hook.target);
              LineWithBody(head + " =", Element(hook.element));
            },
        },
        argument.value);
  }

  // Leaves out the fields that are absent, empty or 0.
  std::string OperationText(const auto& operation) {
    std::vector<std::string> fields;
    auto add = [&]<typename Field>(std::string_view name, const Field& field) {
      if (field != Field()) fields.push_back(Cat(name, " = ", field));
    };
    ForEachField(operation,
                 Overloaded{[&](std::string_view name, Value value) { add(name, value); },
                            [&](std::string_view name, const Shape& sizes) { add(name, sizes); },
                            [&](std::string_view name, const Axes& axes) {
                              add(name, Shape(axes.begin(), axes.end()));
                            },
                            [&](std::string_view name, Dim size) { add(name, size); },
                            [&](std::string_view name, Choice auto choice) {
                              add(name, Dim(static_cast<int64_t>(choice)));
                            }});
    return Cat(operation.kName, "(", absl::StrJoin(fields, ", "), ")");
  }

  void PrintNode(const Node& node) {
    if (!anonymous_ && node.origins != std::vector{Origin()} && !node.origins.empty()) {
      comment_ = "  # " + absl::StrJoin(node.origins, ", ", [](std::string* out, Origin origin) {
                   *out += absl::StrReplaceAll(absl::CEscape(origin.text()), {{"\\'", "'"}});
                 });
    }
    const std::string head = Declarations(node.results) + (node.results.empty() ? "=" : " =") +
                             (node.device == Device::kCuda ? " cuda" : "");
    auto plain = [&](std::string_view keyword, const auto&... more) {
      Line(Cat(head, " ", keyword, "(", node.operands, ")", more...));
    };
    using namespace primitive;  // NOLINT(google-build-using-namespace)
    std::visit(
        Overloaded{
            [&](const Generate& generate) {
              LineWithBody(head + (generate.allows_bytes ? " allowing_bytes" : ""),
                           Element(generate.element));
            },
            [&](const Update& update) { PrintUpdate(head, node, update); },
            [&](const Sort&) { plain("sort"); },
            [&](const Alias&) { plain("alias"); },
            [&](const Extend&) { plain("extend"); },
            [&](const Transfer&) { plain("transfer"); },
            [&](const Require& check) { Line(Cat("require ", check.condition, check.message)); },
            [&](const Read& read) {
              Line(Cat("read ", read.symbol, " = ",
                       text::kReadSources[static_cast<int>(read.source)], "(", node.operands, ")"));
            },
            [&](const primitive::If& branch) {
              Open(Cat(head, " if ", branch.condition));
              Region(node.regions[0]);
              --depth_;
              Open("} else");
              Region(node.regions[1]);
              Close();
            },
            [&](const Loop& loop) { PrintLoop(head, node, loop); },
            [&](const Composite& composite) {
              auto text = [&](const auto& operation) { return OperationText(operation); };
              Open(Cat(head, " composite ", std::visit(text, composite.operation)));
              Region(node.regions[0]);
              Close();
            },
            [&](const Call& call) {
              Open(Cat(head, " call(", node.operands, ") ", text::QuoteText(call.routine),
                       " flops ", call.flops));
              for (const Call::Argument& argument : call.arguments) PrintArgument(argument);
              Close();
            },
            [&](const Nothing&) { plain("nothing"); },
            [&](const NewSequence&) { plain("new_sequence"); },
            [&](const SequenceInsert& insert) { plain("insert", " at ", insert.position); },
            [&](const SequenceErase& erase) { plain("erase", " at ", erase.position); },
            [&](const SequenceAt& element) { plain("element", " at ", element.position); },
            [&](const Concatenate& join) {
              plain(join.new_axis ? "stack" : "concatenate", absl::StrCat(" axis ", join.axis));
            },
            [&](const StringCall& call) {
              std::string settings = absl::StrCat(" limit ", call.operation.limit);
              for (const std::string& pattern : call.operation.patterns)
                absl::StrAppend(&settings, " ", text::QuoteText(pattern));
              plain(absl::StrCat("string_", Name(call.operation.kind)), settings);
            },
        },
        node.primitive);
  }

  bool anonymous_;
  text::ExprPrinter printer_;
  std::string text_;
  std::string comment_;  // for the next line
  int depth_ = 0;
};

}  // namespace

std::string Print(const Graph& graph, const PrintOptions& options) {
  return GraphPrinter(options).Print(graph);
}

std::string Print(Expr expr) {
  text::ExprPrinter printer(/*anonymous=*/false);
  const std::string text = printer.Write(absl::MakeConstSpan(&expr, 1))[0];
  std::vector<std::string> lines = printer.TakeGlobalDefinitions();
  for (std::string& line : printer.TakeLocalDefinitions()) lines.push_back(std::move(line));
  lines.push_back(text);
  return absl::StrJoin(lines, "; ");
}

}  // namespace limber
