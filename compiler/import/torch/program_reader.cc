#include "compiler/import/torch/program_reader.h"

#include <cstdlib>

#include "absl/strings/strip.h"
#include "compiler/ir/model_error.h"
#include "nlohmann/json.hpp"

namespace limber::torch_import {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

constexpr int kSchemaMajor = 8;
constexpr int kMaxDepth = 32;  // of graphs, lists and containers of inputs
constexpr int kStridedLayout = 7;
constexpr int kComplex64 = 10;

constexpr std::pair<int, DType> kDTypeCodes[] = {
    {1, DType::kUInt8},           {2, DType::kInt8},
    {3, DType::kInt16},           {4, DType::kInt32},
    {5, DType::kInt64},           {6, DType::kFloat16},
    {7, DType::kFloat32},         {8, DType::kFloat64},
    {12, DType::kBool},           {13, DType::kBFloat16},
    {28, DType::kUInt16},         {29, DType::kFloat8E4M3FN},
    {30, DType::kFloat8E5M2},     {31, DType::kFloat8E4M3FNUZ},
    {32, DType::kFloat8E5M2FNUZ}, {33, DType::kFloat8E8M0},
    {34, DType::kUInt32},         {35, DType::kUInt64},
    {kComplex64, kPackedComplex},
};

int Deeper(int depth) {
  Expect(depth < kMaxDepth, "it is nested more than ", kMaxDepth, " deep");
  return depth + 1;
}

// A union is an object with one member.
std::pair<std::string, const Json&> Choice(const Json& json) {
  Expect(json.is_object() && json.size() == 1, "it is damaged: expected an object with one member");
  return {json.begin().key(), json.begin().value()};
}

const Json& Optional(const Json& json, const char* key) {
  static const Json kNull;
  return json.contains(key) ? json.at(key) : kNull;
}

const Json::array_t& Array(const Json& json) { return json.get_ref<const Json::array_t&>(); }
const Json::object_t& Object(const Json& json) { return json.get_ref<const Json::object_t&>(); }
std::string Text(const Json& json) { return json.get<std::string>(); }

std::optional<int64_t> OptionalInteger(const Json& json) {
  return json.is_number_integer() ? std::optional(json.get<int64_t>()) : std::nullopt;
}

RecordedSize ReadSize(const Json& json) {
  const auto& [kind, value] = Choice(json);
  if (kind == "as_int") return {std::to_string(value.get<int64_t>()), value.get<int64_t>()};
  return {Text(value.at("expr_str")), OptionalInteger(Optional(Optional(value, "hint"), "as_int"))};
}

TensorRecord ReadRecord(const Json& json) {
  TensorRecord record{.offset = ReadSize(json.at("storage_offset"))};
  for (const Json& size : Array(json.at("sizes"))) record.sizes.push_back(ReadSize(size));
  for (const Json& stride : Array(json.at("strides"))) record.strides.push_back(ReadSize(stride));
  const int code = json.at("dtype");
  record.is_complex = code == kComplex64;
  const auto* known = std::ranges::find(kDTypeCodes, code, &std::pair<int, DType>::first);
  record.dtype = known == std::end(kDTypeCodes) ? DType::kUInt8 : known->second;
  if (known == std::end(kDTypeCodes)) {
    record.unsupported = code == 9 || code == 11 ? "complex tensors other than complex64"
                                                 : absl::StrCat("tensors of dtype code ", code);
  } else if (json.at("layout").get<int>() != kStridedLayout) {
    record.unsupported = "sparse tensors";
  } else {
    Expect(record.sizes.size() == record.strides.size(),
           "it is damaged: expected a stride for each size");
  }
  return record;
}

Argument Number(Scalar number) { return {.kind = Kind::kNumber, .number = number}; }

// JSON has no numbers for "Infinity", "-Infinity" and "NaN".
double ReadReal(const Json& json) {
  return json.is_string() ? std::strtod(Text(json).c_str(), nullptr) : json.get<double>();
}

FxGraph ReadGraph(const Json& json, int depth);

// `kind` is the name of a member of the schema's Argument, or of a union within it.
Argument ReadArgument(std::string_view kind, const Json& json, int depth) {
  depth = Deeper(depth);
  auto of_union = [&] {
    const auto& [inner_kind, inner] = Choice(json);
    return ReadArgument(inner_kind, inner, depth);
  };
  if (json.is_array()) {
    // A list is named for its items, as in "as_ints" and "as_int_lists".
    if (!absl::ConsumeSuffix(&kind, "_lists")) absl::ConsumeSuffix(&kind, "s");
    absl::ConsumePrefix(&kind, "as_nested_");
    Argument list{.kind = Kind::kList};
    for (const Json& item : json) list.items.push_back(ReadArgument(kind, item, depth));
    return list;
  }
  absl::ConsumePrefix(&kind, "as_");
  if (kind == "none") return {};
  if (kind == "name") return {Kind::kName, Text(json)};
  if (kind == "tensor") return {Kind::kName, Text(json.at("name"))};
  if (kind == "string") return {Kind::kText, Text(json)};
  if (kind == "operator") return {Kind::kOther, Text(json)};
  if (kind == "int") return Number(Scalar::FromInteger(DType::kInt64, json.get<int64_t>()));
  if (kind == "bool") return Number(Scalar::FromInteger(DType::kBool, json.get<bool>() ? 1 : 0));
  if (kind == "float") return Number(Scalar::FromReal(DType::kFloat64, ReadReal(json)));
  if (kind == "complex") {
    auto bits = [&](const char* part) {
      return Scalar::FromReal(DType::kFloat32, ReadReal(json.at(part))).bits;
    };
    return Number({kPackedComplex, bits("real") | bits("imag") << Info(DType::kFloat32).bits});
  }
  if (kind == "graph") {
    return {.kind = Kind::kGraph,
            .graph = std::make_shared<FxGraph>(ReadGraph(json.at("graph"), depth))};
  }
  if (kind.empty() || kind.starts_with("sym_") || kind == "optional_tensor" || kind == "tuple") {
    return of_union();
  }
  return {Kind::kOther, std::string(kind)};
}

std::vector<Argument> ReadArguments(const Json& json, int depth) {
  return Array(json).empty() ? std::vector<Argument>() : ReadArgument("", json, depth).items;
}

void AddNames(const Argument& output, std::vector<std::string>& names) {
  if (output.kind != Kind::kList) names.push_back(output.kind == Kind::kName ? output.text : "");
  for (const Argument& item : output.items) AddNames(item, names);
}

FxNode ReadNode(const Json& json, int depth) {
  FxNode node{.target = Text(json.at("target"))};
  if (std::string_view name = node.target; absl::ConsumePrefix(&name, "torch.ops.")) {
    const size_t dot = name.find('.', name.find('.') + 1);
    if (dot != name.npos) node.overload = name.substr(dot + 1);
    node.target = std::string(name.substr(0, dot));
  }
  for (const Json& input : Array(json.at("inputs"))) {
    node.arguments.emplace_back(Text(input.at("name")), ReadArgument("", input.at("arg"), depth));
  }
  for (const Argument& output : ReadArguments(json.at("outputs"), depth)) {
    AddNames(output, node.outputs);
  }
  return node;
}

FxGraph ReadGraph(const Json& json, int depth) {
  FxGraph graph{.inputs = ReadArguments(json.at("inputs"), depth),
                .outputs = ReadArguments(json.at("outputs"), depth)};
  for (const Json& node : Array(json.at("nodes"))) graph.nodes.push_back(ReadNode(node, depth));
  for (const auto& [name, record] : Object(json.at("tensor_values"))) {
    graph.tensors[name] = ReadRecord(record);
  }
  for (const auto& [name, size] : Object(json.at("sym_int_values"))) {
    graph.integers[name] = ReadSize(size);
  }
  return graph;
}

Port ReadPort(const Json& json) {
  const auto& [kind, spec] = Choice(json);
  if (kind == "user_input" || kind == "constant_input" || kind == "user_output" ||
      kind == "loss_output") {
    return {Port::Kind::kUser};
  }
  if (kind == "user_input_mutation")
    return {Port::Kind::kWritten, Text(spec.at("user_input_name"))};
  if (kind == "token") return {Port::Kind::kIgnored};
  if (kind == "custom_obj") return {Port::Kind::kUnsupported, "custom objects"};
  if (kind.starts_with("gradient")) return {Port::Kind::kUnsupported, "gradients"};
  for (const char* key : {"parameter_name", "buffer_name", "tensor_constant_name"}) {
    if (spec.contains(key)) return {Port::Kind::kStored, Text(spec.at(key))};
  }
  return {Port::Kind::kUnsupported, absl::StrCat("inputs or outputs of kind ", kind)};
}

// The keys of the children of a node of a pytree, if they are not just their positions.
Json KeysOf(const Json& tree, const Json& named_tuples) {
  const Json& context = tree.at("context");
  if (!context.is_string()) return {};
  const Json& named_tuple = Optional(named_tuples, Text(context).c_str());
  if (!named_tuple.is_null()) return named_tuple.at("field_names").get<std::vector<std::string>>();
  Json keys = Json::parse(Text(context), nullptr, /*allow_exceptions=*/false);
  // A dataclass lists its fields, and then those that are None.
  return keys.is_array() && !keys.empty() && keys[0].is_array() ? std::move(keys[0])
                                                                : std::move(keys);
}

void AddPaths(const Json& tree, const Json& named_tuples, const InputPath& path,
              std::vector<InputPath>& paths) {
  Deeper(static_cast<int>(path.size()));
  if (tree.at("type").is_null()) return paths.push_back(path);
  const Json keys = KeysOf(tree, named_tuples);
  const Json::array_t& children = Array(tree.at("children_spec"));
  for (size_t i = 0; i < children.size(); ++i) {
    InputPath inner = path;
    const bool is_keyed = keys.is_array() && i < keys.size() && keys[i].is_primitive();
    inner.push_back(!is_keyed             ? std::to_string(i)
                    : keys[i].is_string() ? Text(keys[i])
                                          : keys[i].dump());
    AddPaths(children[i], named_tuples, inner, paths);
  }
}

std::vector<InputPath> ReadInputPaths(const Json& module) {
  const Json::array_t& calls = Array(module.at("module_call_graph"));
  if (calls.empty() || Optional(calls[0], "signature").is_null()) return {};
  const Json& signature = calls[0].at("signature");
  const Json spec = Json::parse(Text(signature.at("in_spec")));
  const Json& named_tuples = Optional(module, "treespec_namedtuple_fields");
  const Json& names = Optional(signature, "forward_arg_names");

  // The tree is (args, kwargs).
  const Json& halves = spec.at(1).at("children_spec");
  const Json::array_t& positional = Array(halves.at(0).at("children_spec"));
  std::vector<InputPath> paths;
  for (size_t i = 0; i < positional.size(); ++i) {
    AddPaths(positional[i], named_tuples, {i < names.size() ? Text(names.at(i)) : ""}, paths);
  }
  AddPaths(halves.at(1), named_tuples, {}, paths);
  return paths;
}

void ReadStored(Archive& archive, const std::string& kind, Program& program) {
  const std::string folder = absl::StrCat("data/", kind, "/");
  const std::string config = absl::StrCat(folder, archive.model(), "_", kind, "_config.json");
  Expect(archive.Has(config) || !archive.Has(folder + archive.model() + ".pt"),
         "its weights are pickled, as PyTorch 2.8 wrote them; export it again with 2.10 or newer");
  const Json json = Json::parse(*archive.Read(config));
  for (const auto& [name, payload] : Object(json.at("config"))) {
    StoredTensor& stored = program.stored[name];
    stored.entry = folder + Text(payload.at("path_name"));
    stored.is_pickled = payload.at("use_pickle");
    if (!stored.is_pickled) stored.record = ReadRecord(payload.at("tensor_meta"));
  }
}

}  // namespace

Program ReadProgram(Archive& archive) try {
  const Json json = Json::parse(*archive.Read(absl::StrCat("models/", archive.model(), ".json")));
  const int major = json.at("schema_version").at("major");
  Expect(major == kSchemaMajor, "expected version ", kSchemaMajor, " of PyTorch's schema, got ",
         major);

  const Json& module = json.at("graph_module");
  Program program{.graph = ReadGraph(module.at("graph"), 0), .input_paths = ReadInputPaths(module)};
  for (const Json& spec : Array(module.at("signature").at("input_specs"))) {
    program.inputs.push_back(ReadPort(spec));
  }
  for (const Json& spec : Array(module.at("signature").at("output_specs"))) {
    program.outputs.push_back(ReadPort(spec));
  }
  Expect(program.inputs.size() == program.graph.inputs.size() &&
             program.outputs.size() == program.graph.outputs.size(),
         "it is damaged: its signature does not fit its graph");

  for (const auto& [formula, range] : Object(json.at("range_constraints"))) {
    program.ranges.push_back(
        {formula, OptionalInteger(range.at("min_val")), OptionalInteger(range.at("max_val"))});
  }
  for (const Json& guard : Optional(json, "guards_code")) program.guards.push_back(Text(guard));
  ReadStored(archive, "weights", program);
  ReadStored(archive, "constants", program);
  return program;
} catch (const Json::exception& error) {
  Refuse("it is damaged: ", error.what());
}

}  // namespace limber::torch_import
