// tests/released/README.md describes the programs.

#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "limber/limber_c.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr DLDataType kInt64 = {kDLInt, 64, 1};
constexpr DLDataType kFloat32 = {kDLFloat, 32, 1};

std::string Message(LimberError* error) {
  std::string message = error == nullptr ? "ok" : limber_error_message(error);
  limber_error_free(error);
  return message;
}

LimberErrorCode Code(LimberError* error) {
  const LimberErrorCode code = limber_error_code(error);
  limber_error_free(error);
  return code;
}

#define ASSERT_OK(call) ASSERT_EQ(Message(call), "ok")

DLTensor Describe(void* data, DLDataType dtype, std::vector<int64_t>& shape) {
  return {data, {kDLCPU, 0}, static_cast<int32_t>(shape.size()), dtype, shape.data()};
}

class CApiTest : public testing::Test {
 protected:
  void Open(const std::string& name, const std::string& version = "1") {
    ASSERT_OK(
        limber_program_load(("tests/released/" + version + "/" + name + ".vmb").c_str(), &program));
    ASSERT_OK(limber_session_create(program, 2, 0, &session));
    ASSERT_OK(limber_call_create(session, &call));
  }

  void Close() {
    limber_program_free(std::exchange(program, nullptr));
    limber_session_free(std::exchange(session, nullptr));
    limber_call_free(std::exchange(call, nullptr));
  }

  ~CApiTest() override { Close(); }

  LimberProgram* program = nullptr;
  LimberSession* session = nullptr;
  LimberCall* call = nullptr;
};

class ScorerTest : public CApiTest {
 protected:
  void SetUp() override {
    Open("scorer");
    ASSERT_OK(limber_call_set_input(call, "ids", &input));
  }

  int64_t ids[3] = {2, 0, 1};
  std::vector<int64_t> length = {3};
  DLTensor input = Describe(ids, kInt64, length);
};

TEST_F(CApiTest, SaysWhyAFileDoesNotLoad) {
  EXPECT_THAT(Message(limber_program_load("absent.vmb", &program)), HasSubstr("absent.vmb"));
  EXPECT_EQ(program, nullptr);
}

TEST_F(CApiTest, PassesStringsAndMetadata) {
  Open("labeler", "2");
  EXPECT_STREQ(limber_program_property(program, "k"), "v");
  EXPECT_EQ(limber_program_property(program, "other"), nullptr);
  EXPECT_TRUE(limber_port_is_string(limber_program_input(program, 0)));
  const char* const texts[] = {"free FREE", "free free"};
  const size_t lengths[] = {9, 4};
  const int64_t count = 2;
  ASSERT_OK(limber_call_set_input_strings(call, "texts", &count, 1, texts, lengths));
  ASSERT_OK(limber_call_run(call, -1));

  DLManagedTensorVersioned* numbers = nullptr;
  ASSERT_OK(limber_call_get_output(call, "label", 0, &numbers));
  std::vector<std::string> labels;
  const char* text = nullptr;
  for (int64_t i = 0; i < numbers->dl_tensor.shape[0]; ++i) {
    const uint32_t number = static_cast<const uint32_t*>(numbers->dl_tensor.data)[i];
    ASSERT_OK(limber_call_get_output_string(call, "label", 0, number, &text, nullptr));
    labels.emplace_back(text);
  }
  numbers->deleter(numbers);
  EXPECT_THAT(labels, ElementsAre("spam", "ham"));
  EXPECT_THAT(Message(limber_call_get_output_string(call, "label", 0, 2, &text, nullptr)),
              HasSubstr("has no string 2"));
}

TEST_F(ScorerTest, DescribesItsPorts) {
  const LimberPort* scores = limber_program_output(program, 0);
  EXPECT_STREQ(limber_port_name(scores), "scores");
  EXPECT_EQ(limber_port_dtype(scores).code, kDLFloat);
  EXPECT_EQ(limber_port_rank(scores), 2);
  EXPECT_EQ(limber_port_size(scores, 0), -1);
  EXPECT_EQ(limber_port_size(scores, 1), 16);
  EXPECT_FALSE(limber_port_is_sequence(scores) || limber_port_is_optional(scores));
  EXPECT_EQ(limber_program_input(program, 1), nullptr);
}

TEST_F(ScorerTest, OutputsOutliveLaterRunsAndEveryHandle) {
  DLManagedTensorVersioned* scores;
  EXPECT_THAT(Message(limber_call_get_output(call, "scores", 0, &scores)), HasSubstr("no results"));
  ASSERT_OK(limber_call_run(call, -1));
  ASSERT_OK(limber_call_get_output(call, "scores", 0, &scores));
  ids[0] = 5;
  ASSERT_OK(limber_call_run(call, -1));
  Close();
  const DLTensor& tensor = scores->dl_tensor;
  EXPECT_THAT(std::vector(tensor.shape, tensor.shape + tensor.ndim), ElementsAre(3, 16));
  EXPECT_THAT(std::vector(tensor.strides, tensor.strides + tensor.ndim), ElementsAre(16, 1));
  EXPECT_EQ(static_cast<float*>(tensor.data)[1], 64 * 2 + 28);
  scores->deleter(scores);
}

TEST_F(ScorerTest, PredictsShapesWithoutData) {
  input.data = nullptr;
  int64_t shape[LIMBER_MAX_RANK];
  int32_t rank;
  ASSERT_OK(limber_call_output_shape(call, "scores", shape, &rank));
  EXPECT_THAT(std::vector(shape, shape + rank), ElementsAre(3, 16));
  ASSERT_OK(limber_call_output_shape(call, "nonzero", shape, &rank));
  EXPECT_THAT(std::vector(shape, shape + rank), ElementsAre(1, -1));
  EXPECT_THAT(Message(limber_call_run(call, -1)), HasSubstr("null pointer"));
}

TEST_F(ScorerTest, ReadsAStridedInputIntoTheCallersBuffer) {
  int64_t backwards = -1;
  input.strides = &backwards;
  input.byte_offset = 2 * sizeof(int64_t);
  float memory[3][16];
  std::vector<int64_t> shape = {3, 16};
  const DLTensor buffer = Describe(memory, kFloat32, shape);
  ASSERT_OK(limber_call_set_output_buffer(call, "scores", &buffer, 0));
  ASSERT_OK(limber_call_run(call, -1));
  EXPECT_EQ(memory[0][1], 64 * 1 + 28);
  DLManagedTensorVersioned* scores;
  ASSERT_OK(limber_call_get_output(call, "scores", 0, &scores));
  EXPECT_EQ(scores->dl_tensor.data, memory);
  scores->deleter(scores);
}

TEST_F(ScorerTest, RefusesWhatDoesNotFit) {
  EXPECT_THAT(Message(limber_call_set_input(call, "id", &input)), HasSubstr("no input 'id'"));
  EXPECT_THAT(
      Message(limber_call_set_output_buffer(call, "scores", &input, DLPACK_FLAG_BITMASK_READ_ONLY)),
      HasSubstr("read-only"));
  ids[1] = 32;
  EXPECT_EQ(Code(limber_call_run(call, -1)), LIMBER_ERROR_INVALID_ARGUMENT);
  input.dtype = kFloat32;
  EXPECT_EQ(Message(limber_call_run(call, -1)), "input 'ids': expected int64[n], got float32[3]");
  input.dtype.lanes = 4;
  EXPECT_THAT(Message(limber_call_run(call, -1)), HasSubstr("DLPack type"));
}

class AppenderTest : public CApiTest {
 protected:
  void SetUp() override {
    Open("appender");
    ASSERT_OK(limber_call_set_input(call, "x", &x));
    ASSERT_OK(limber_call_set_input(call, "trips", &trips_tensor));
  }

  float elements[2] = {1, 2};
  std::vector<int64_t> shape = {2, 1};
  std::vector<int64_t> scalar;
  int64_t trips = 3;
  DLTensor x = Describe(elements, kFloat32, shape);
  DLTensor trips_tensor = Describe(&trips, kInt64, scalar);
};

TEST_F(AppenderTest, KeepsStateAndGivesSequences) {
  for (int run = 0; run < 3; ++run) ASSERT_OK(limber_call_run(call, -1));
  EXPECT_EQ(limber_session_state_length(session), 3);
  ASSERT_OK(limber_session_truncate_state(session, 2));
  const int64_t swapped[] = {1, 0};
  ASSERT_OK(limber_session_reorder_state(session, swapped, 2));
  ASSERT_OK(limber_call_run(call, -1));
  size_t count;
  ASSERT_OK(limber_call_output_count(call, "multiples", &count));
  EXPECT_EQ(count, 3);
  DLManagedTensorVersioned* total;
  ASSERT_OK(limber_call_get_output(call, "total", 0, &total));
  const auto* sums = static_cast<float*>(total->dl_tensor.data);
  EXPECT_THAT(std::vector(sums, sums + 2), ElementsAre(2 + 2 + 1, 1 + 1 + 2));
  total->deleter(total);
  ASSERT_OK(limber_session_reset_state(session));
  EXPECT_EQ(limber_session_state_length(session), 0);
}

TEST_F(AppenderTest, KeepsAStateForEachRequest) {
  LimberState* states[2];
  for (LimberState*& state : states) ASSERT_OK(limber_state_create(session, &state));
  for (LimberState* state : {states[0], states[1], states[0], states[0]}) {
    limber_call_set_state(call, state);
    ASSERT_OK(limber_call_run(call, -1));
  }
  EXPECT_EQ(limber_state_length(states[1]), 1);
  EXPECT_EQ(limber_session_state_length(session), 0);
  ASSERT_OK(limber_state_truncate(states[0], 2));
  const int64_t swapped[] = {1, 0};
  ASSERT_OK(limber_state_reorder(states[0], swapped, 2));
  ASSERT_OK(limber_state_reset(states[1]));
  EXPECT_EQ(limber_state_length(states[1]), 0);
  for (LimberState* state : states) limber_state_free(state);

  // The call still holds the first.
  ASSERT_OK(limber_call_run(call, -1));
  DLManagedTensorVersioned* total;
  ASSERT_OK(limber_call_get_output(call, "total", 0, &total));
  EXPECT_EQ(*static_cast<float*>(total->dl_tensor.data), 2 + 2 + 1);
  total->deleter(total);
}

TEST_F(CApiTest, MapsAFileIfAskedTo) {
  ASSERT_OK(limber_program_map("tests/released/1/scorer.vmb", &program));
  EXPECT_FALSE(limber_port_is_written(limber_program_input(program, 0)));
}

TEST_F(AppenderTest, ADeadlineOrAnotherThreadStopsARunAndLeavesTheState) {
  ASSERT_OK(limber_call_run(call, -1));
  trips = INT64_MAX;
  EXPECT_EQ(Code(limber_call_run(call, 0.01)), LIMBER_ERROR_DEADLINE);
  const std::jthread canceller(limber_call_cancel, call);
  EXPECT_EQ(Code(limber_call_run(call, -1)), LIMBER_ERROR_CANCELLED);
  EXPECT_EQ(limber_session_state_length(session), 1);
}

}  // namespace
