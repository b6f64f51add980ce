// Runs the quickstart's model through the C API, into a buffer of its own.

#include <stdio.h>
#include <stdlib.h>

#include "limber/limber_c.h"

enum { kBatch = 3, kLength = 20, kFeatures = 16 };

static void Check(LimberError* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", limber_error_message(error));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: classify classifier.vmb\n");
    return 2;
  }
  LimberProgram* program;
  LimberSession* session;
  LimberCall* call;
  Check(limber_program_load(argv[1], &program));
  Check(limber_session_create(program, /*threads=*/2, /*memory_limit=*/0, &session));
  Check(limber_call_create(session, &call));

  static float tokens[kBatch][kLength][kFeatures];
  int64_t input_shape[] = {kBatch, kLength, kFeatures};
  const DLDataType float32 = {kDLFloat, 32, 1};
  const DLTensor input = {tokens, {kDLCPU, 0}, 3, float32, input_shape};
  Check(limber_call_set_input(call, "tokens", &input));

  int64_t shape[LIMBER_MAX_RANK];
  int32_t rank;
  Check(limber_call_output_shape(call, "scores", shape, &rank));
  float* scores = malloc(shape[0] * shape[1] * sizeof(float));
  const DLTensor buffer = {scores, {kDLCPU, 0}, rank, float32, shape};
  Check(limber_call_set_output_buffer(call, "scores", &buffer, /*flags=*/0));
  Check(limber_call_run(call, /*timeout_seconds=*/10));

  printf("scores[%d, %d]", (int)shape[0], (int)shape[1]);
  for (int64_t i = 0; i < shape[0] * shape[1]; ++i) printf(" %g", scores[i]);
  printf("\n");

  free(scores);
  limber_call_free(call);
  limber_session_free(session);
  limber_program_free(program);
  return 0;
}
