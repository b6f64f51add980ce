#include "compiler/text/parser.h"

#include <algorithm>

#include "compiler/text/expr_parser.h"
#include "compiler/text/lexer.h"

namespace limber {
namespace {

using primitive::Call;
using text::Token;
using enum Token::Kind;

struct Declaration {
  Token name;
  Type type;
};

class GraphParser {
 public:
  explicit GraphParser(text::Lexer& lexer) : lexer_(lexer), parser_(lexer) {}

  Graph Parse() {
    Graph graph;
    ParseDefinitions();
    lexer_.Skip("graph");
    for (const Declaration& input : ParseParameters(graph.body)) {
      graph.input_names.push_back(input.name.Unquoted());
    }
    ParseNodes(graph.body, "return");
    ParseResults(graph.body, [&] {
      graph.output_names.push_back(lexer_.Accept("as")
                                       ? lexer_.Take(kName, "a name").Unquoted()
                                       : absl::StrCat("output", graph.output_names.size()));
    });
    Close();
    lexer_.SkipLineEnds();
    lexer_.Take(kEnd, "the end");
    return graph;
  }

 private:
  void Close() {
    lexer_.SkipLineEnds();
    lexer_.Skip("}");
  }

  void ParseDefinitions() {
    for (lexer_.SkipLineEnds(); lexer_.Accept("let"); lexer_.SkipLineEnds()) {
      parser_.ParseDefinition();
    }
  }

  std::vector<Declaration> ParseDeclarations(std::string_view close) {
    std::vector<Declaration> declarations;
    lexer_.List(close, [&] {
      const Token name = lexer_.Take(kName, "a name");
      lexer_.Skip(":");
      declarations.push_back({name, parser_.ParseType()});
    });
    return declarations;
  }

  Values Define(absl::Span<const Declaration> declarations) {
    Values values;
    for (const Declaration& declaration : declarations) {
      parser_.Define(declaration.name.spelling, values.emplace_back(declaration.type));
    }
    return values;
  }

  std::vector<Declaration> ParseParameters(Block& block) {
    lexer_.Skip("(");
    std::vector<Declaration> declarations = ParseDeclarations(")");
    block.parameters = Define(declarations);
    return declarations;
  }

  Values ParseOperands() {
    Values operands;
    lexer_.Skip("(");
    lexer_.List(")", [&] { operands.push_back(parser_.ParseValue()); });
    return operands;
  }

  Dim SizeAfter(std::string_view keyword) {
    lexer_.Skip(keyword);
    return parser_.ParseSize();
  }

  void ParseResults(Block& block, absl::FunctionRef<void()> after_each) {
    if (lexer_.Peek().kind != kName || lexer_.At("while")) return;
    do {
      block.results.push_back(parser_.ParseValue());
      after_each();
    } while (lexer_.Accept(","));
  }

  void ParseNodes(Block& block, std::string_view terminator) {
    lexer_.Skip("{");
    for (ParseDefinitions(); !lexer_.Accept(terminator); ParseDefinitions()) ParseStatement(block);
  }

  // Gives the condition after `while`.
  Condition ParseRegion(Block& region) {
    ParseNodes(region, "yield");
    ParseResults(region, [] {});
    const Condition proceed = lexer_.Accept("while") ? parser_.ParseCondition() : Condition(true);
    Close();
    return proceed;
  }

  // A line over the loop variables of `domain`, perhaps in braces after its definitions.
  void ParseBody(const Shape& domain, absl::FunctionRef<void()> parse_line) {
    parser_.EnterLoops(domain);
    lexer_.SkipLineEnds();
    const bool braced = lexer_.Accept("{");
    if (braced) ParseDefinitions();
    parse_line();
    if (braced) Close();
    parser_.LeaveLoops();
  }

  Expr ParseElement(Value result) {
    const Expr element = parser_.ParseExpr();
    if (element.is_literal()) return Cast(result.dtype(), element);
    Expect(element.dtype() == result.dtype(), "expected an element of ", result.type(), ", got ",
           element.dtype());
    return element;
  }

  Value ParseConstant(const Type& type) {
    std::vector<Scalar> elements;
    if (lexer_.Accept("{")) {
      lexer_.List("}", [&] { elements.push_back(parser_.ParseNumber(type.dtype)); });
    } else {
      const int64_t count = Product(type.shape).constant().value_or(0);
      for (int64_t i = 0; i < count; ++i) {
        elements.push_back(Scalar::FromInteger(type.dtype, i % 7 + 1));
      }
    }
    return Value::Constant(type.dtype, type.shape, elements);
  }

  primitive::Require ParseRequire() {
    primitive::Require check{parser_.ParseCondition()};
    const Message<Expr> message = parser_.ParseMessage();
    check.message.pieces = message.pieces;
    for (Expr value : message.values) {
      Expect(value.size().has_value(), "a requirement can only quote sizes");
      check.message.values.push_back(value.size().value_or(0));
    }
    return check;
  }

  primitive::Read ParseRead(Node& node) {
    const Dim symbol = parser_.ParseNewSymbol();
    lexer_.Skip("=");
    const std::string_view name = lexer_.Take(kName, "what to read").spelling;
    const auto* source = std::ranges::find(text::kReadSources, name);
    Expect(source != std::end(text::kReadSources), "cannot read '", name, "'");
    node.operands = ParseOperands();
    return {static_cast<primitive::Read::Source>(source - text::kReadSources), symbol};
  }

  primitive::Update ParseUpdate(Value result) {
    lexer_.Skip("over");
    primitive::Update update{parser_.ParseShape(), Condition(true)};
    ParseBody(update.domain, [&] {
      Expect(parser_.ParseValue() == result, "expected a store to the update's result");
      update.position = IndexOf(result[parser_.ParseIndex()]);
      lexer_.Skip("=");
      update.element = ParseElement(result);
      if (lexer_.Accept("if")) update.guard = parser_.ParseExpr();
    });
    return update;
  }

  primitive::If ParseIf(Node& node) {
    const Condition condition = parser_.ParseCondition();
    node.regions.resize(2);
    ParseRegion(node.regions[0]);
    lexer_.Skip("else");
    ParseRegion(node.regions[1]);
    return {condition};
  }

  primitive::Loop ParseLoop(Block& body) {
    lexer_.Skip("for");
    const Dim trip = parser_.ParseNewSymbol();
    const Dim trips = SizeAfter("<");
    lexer_.Skip("carrying");
    ParseParameters(body);
    return {trips, trip, ParseRegion(body)};
  }

  void ParseField(auto& operation) {
    const std::string_view wanted = lexer_.Take(kName, "a field").spelling;
    lexer_.Skip("=");
    const Overloaded parse = {[&](Value& value) { value = parser_.ParseValue(); },
                              [&](Shape& sizes) { sizes = parser_.ParseShape(); },
                              [&](Axes& axes) {
                                for (Dim axis : parser_.ParseShape())
                                  axes.push_back(axis.constant_term());
                              },
                              [&](Dim& size) { size = parser_.ParseSize(); },
                              [&]<Choice Field>(Field& choice) {
                                choice = static_cast<Field>(parser_.ParseSize().constant_term());
                              }};
    bool is_known = false;
    ForEachField(operation, [&](std::string_view name, auto& field) -> decltype(parse(field)) {
      if (name == wanted) parse(field);
      is_known |= name == wanted;
    });
    Expect(is_known, operation.kName, " has no field '", wanted, "'");
  }

  template <size_t kAlternative = 0>
  composite::Operation ParseOperation() {
    if constexpr (kAlternative == std::variant_size_v<composite::Operation>) {
      Refuse("expected the name of a composite");
    } else {
      std::variant_alternative_t<kAlternative, composite::Operation> operation;
      if (!lexer_.Accept(operation.kName)) return ParseOperation<kAlternative + 1>();
      lexer_.Skip("(");
      lexer_.List(")", [&] { ParseField(operation); });
      return operation;
    }
  }

  primitive::Composite ParseComposite(Block& definition) {
    primitive::Composite composite{ParseOperation()};
    ParseRegion(definition);
    return composite;
  }

  decltype(Call::Argument::value) ParseArgument() {
    if (lexer_.Accept("size")) return parser_.ParseSize();
    if (lexer_.Accept("buffer")) return lexer_.Accept("none") ? Value() : parser_.ParseValue();
    if (lexer_.Accept("matrices")) {
      Call::Matrices matrices{parser_.ParseValue(), SizeAfter("batches"), 0, SizeAfter("stride")};
      lexer_.Skip("at");
      ParseBody({matrices.batches}, [&] { matrices.offset = parser_.ParseSize(); });
      return matrices;
    }
    lexer_.Skip("hook");
    Call::Hook hook{parser_.ParseShape()};
    if (lexer_.Accept("into")) hook.target = parser_.ParseValue();
    lexer_.Skip("=");
    ParseBody(hook.domain, [&] { hook.element = parser_.ParseExpr(); });
    return hook;
  }

  Call ParseCall() {
    Call call{lexer_.Take(kString, "a routine").Unquoted(), {}, SizeAfter("flops")};
    lexer_.Skip("{");
    for (ParseDefinitions(); !lexer_.Accept("}"); ParseDefinitions()) {
      if (lexer_.Peek(1).spelling == ":") {
        Block none;
        ParseStatement(none);
        Expect(none.nodes.empty(), "expected a constant or an argument");
      } else {
        const std::string name(lexer_.Take(kName, "an argument").spelling);
        lexer_.Skip("=");
        call.arguments.push_back({name, ParseArgument()});
      }
    }
    return call;
  }

  primitive::StringCall ParseStringCall(strings::Kind kind) {
    strings::Operation operation{.kind = kind, .limit = SizeAfter("limit").constant_term()};
    while (lexer_.Peek().kind == kString)
      operation.patterns.push_back(lexer_.Take(kString, "a pattern").Unquoted());
    return {operation};
  }

  Primitive ParsePrimitive(Node& node) {
    auto is = [&](std::string_view keyword) {
      if (!lexer_.Accept(keyword)) return false;
      node.operands = ParseOperands();
      return true;
    };
    auto axis = [&] { return static_cast<int>(SizeAfter("axis").constant_term()); };
    if (lexer_.Accept("cuda")) node.device = Device::kCuda;
    if (lexer_.Accept("if")) return ParseIf(node);
    if (is("loop")) return ParseLoop(node.regions.emplace_back());
    if (lexer_.Accept("composite")) return ParseComposite(node.regions.emplace_back());
    if (is("call")) return ParseCall();
    for (const auto& [kind, name] : strings::kKinds) {
      if (is(absl::StrCat("string_", name))) return ParseStringCall(kind);
    }

    Expect(node.results.size() == 1, "expected one result, got ", node.results.size());
    if (is("update")) return ParseUpdate(node.result());
    if (is("sort")) return primitive::Sort{};
    if (is("alias")) return primitive::Alias{};
    if (is("extend")) return primitive::Extend{};
    if (is("transfer")) return primitive::Transfer{};
    if (is("nothing")) return primitive::Nothing{};
    if (is("new_sequence")) return primitive::NewSequence{};
    if (is("insert")) return primitive::SequenceInsert{SizeAfter("at")};
    if (is("erase")) return primitive::SequenceErase{SizeAfter("at")};
    if (is("element")) return primitive::SequenceAt{SizeAfter("at")};
    if (is("concatenate")) return primitive::Concatenate{axis(), false};
    if (is("stack")) return primitive::Concatenate{axis(), true};
    primitive::Generate generate{.allows_bytes = lexer_.Accept("allowing_bytes")};
    ParseBody(node.result().shape(), [&] { generate.element = ParseElement(node.result()); });
    return generate;
  }

  void ParseStatement(Block& block) {
    auto add_node = [&]() -> Node& {
      return block.nodes.emplace_back(Node{.origins = {Origin()}});
    };
    if (lexer_.Accept("require")) {
      add_node().primitive = ParseRequire();
      return;
    }
    if (lexer_.Accept("read")) {
      Node& node = add_node();
      node.primitive = ParseRead(node);
      return;
    }
    const std::vector<Declaration> results = ParseDeclarations("=");
    if (results.size() == 1 && lexer_.Accept("const")) {
      return parser_.Define(results[0].name.spelling, ParseConstant(results[0].type));
    }
    Node& node = add_node();
    node.results = Define(results);
    for (Value result : node.results) result.set_producer(&node);
    node.primitive = ParsePrimitive(node);
  }

  text::Lexer& lexer_;
  text::ExprParser parser_;
};

}  // namespace

absl::StatusOr<Graph> ParseGraph(std::string_view text) {
  text::Lexer lexer(text);
  try {
    lexer.Scan();
    return GraphParser(lexer).Parse();
  } catch (const ModelError& error) {
    return absl::InvalidArgumentError(absl::StrCat("line ", lexer.line(), ": ", error.what()));
  }
}

}  // namespace limber
