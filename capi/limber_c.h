// Limber's C API. It is stable: later releases only add to it.
//
// A function that can fail returns null, or an error that the caller frees. Pointers must not be
// null unless a comment allows it; the free functions take null. A handle keeps alive the ones that
// it was made from, so they may be freed in any order.
#ifndef LIMBER_C_H_
#define LIMBER_C_H_

#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct LimberError LimberError;

typedef enum {
  LIMBER_ERROR_OTHER = 1,  // such as a file that cannot be loaded
  LIMBER_ERROR_INVALID_ARGUMENT = 2,
  LIMBER_ERROR_OUT_OF_MEMORY = 3,
  LIMBER_ERROR_DEADLINE = 4,
  LIMBER_ERROR_CANCELLED = 5,
} LimberErrorCode;

LimberErrorCode limber_error_code(const LimberError* error);
const char* limber_error_message(const LimberError* error);  // lives as long as the error
void limber_error_free(LimberError* error);

// A compiled model. Immutable, so any number of threads and sessions may share one.
typedef struct LimberProgram LimberProgram;

// The file holds machine code: load only files that you would run.
LimberError* limber_program_load(const char* path, LimberProgram** program);
// Maps the weights instead of reading them, so that processes share one copy. While the program
// lives, rewriting the file in place, as `cp` does, changes the results or kills the process.
LimberError* limber_program_map(const char* path, LimberProgram** program);
void limber_program_free(LimberProgram* program);

// One of an ONNX model's metadata_props, or null. It lives as long as the program.
const char* limber_program_property(const LimberProgram* program, const char* key);

// An input or output of a program, which it belongs to.
typedef struct LimberPort LimberPort;

// Null past the last one.
const LimberPort* limber_program_input(const LimberProgram* program, size_t position);
const LimberPort* limber_program_output(const LimberProgram* program, size_t position);

const char* limber_port_name(const LimberPort* port);
DLDataType limber_port_dtype(const LimberPort* port);  // all zeros for strings, 4 or 2 bits
int limber_port_is_string(const LimberPort* port);
int limber_port_is_sequence(const LimberPort* port);
int limber_port_is_optional(const LimberPort* port);
// Whether it is an input that the model updates in place, as a PyTorch program may.
int limber_port_is_written(const LimberPort* port);
int32_t limber_port_rank(const LimberPort* port);                // -1 if it varies
int64_t limber_port_size(const LimberPort* port, int32_t axis);  // -1 unless it is fixed

// Working memory for running a program. Any threads may share one, each with a call of its own.
typedef struct LimberSession LimberSession;

// The memory limit is for all the session's runs and states together. 0 gives the default: the
// threads that the process's affinity and CPU quota allow, and three quarters of its memory.
LimberError* limber_session_create(const LimberProgram* program, int32_t threads,
                                   int64_t memory_limit, LimberSession** session);
void limber_session_free(LimberSession* session);

// What one request keeps from run to run, for a model with state. It may pass from thread to
// thread, but a call that finds it in use is refused. An error leaves it as it was.
typedef struct LimberState LimberState;

LimberError* limber_state_create(LimberSession* session, LimberState** state);
void limber_state_free(LimberState* state);

int64_t limber_state_length(const LimberState* state);
LimberError* limber_state_reset(LimberState* state);
LimberError* limber_state_truncate(LimberState* state, int64_t length);
// Entry i of the new batch continues entry batches[i] of the old one.
LimberError* limber_state_reorder(LimberState* state, const int64_t* batches, size_t count);

// The same for the session's own state. That belongs to the first thread to change it, until a
// reset; meanwhile, other threads' runs and changes are refused.
int64_t limber_session_state_length(LimberSession* session);
LimberError* limber_session_reset_state(LimberSession* session);
LimberError* limber_session_truncate_state(LimberSession* session, int64_t length);
LimberError* limber_session_reorder_state(LimberSession* session, const int64_t* batches,
                                          size_t count);

// The arguments and results of a run. It may be run again. One thread at a time, except to cancel.
typedef struct LimberCall LimberCall;

LimberError* limber_call_create(LimberSession* session, LimberCall** call);
void limber_call_free(LimberCall* call);

// Runs use this state, which must be of the call's session. Null means the session's own.
void limber_call_set_state(LimberCall* call, LimberState* state);

// These borrow the DLTensors and all that they point to, for as long as the call is run with them.
// Inputs are copied only if they are not contiguous, which on the GPU they must be. So must those
// that limber_port_is_written marks, which are the only ones that a run writes, if it succeeds.
LimberError* limber_call_set_input(LimberCall* call, const char* name, const DLTensor* tensor);
LimberError* limber_call_set_input_sequence(LimberCall* call, const char* name,
                                            const DLTensor* tensors, size_t count);
// Copies a tensor's UTF-8 strings, in row-major order. If `lengths` is null, each ends at a NUL.
LimberError* limber_call_set_input_strings(LimberCall* call, const char* name, const int64_t* shape,
                                           int32_t rank, const char* const* strings,
                                           const size_t* lengths);
// The run writes the output there. `flags` are those of its DLManagedTensorVersioned, or 0.
LimberError* limber_call_set_output_buffer(LimberCall* call, const char* name,
                                           const DLTensor* buffer, uint64_t flags);

// Where the outputs without a buffer go: kDLCPU, the default, or kDLCUDA for a model that was
// compiled for it. The GPU's work is done when a run returns. Work on the inputs must be ordered
// before the run, as all is that CUDA's legacy default stream waits for.
LimberError* limber_call_set_output_device(LimberCall* call, DLDevice device);

#define LIMBER_MAX_RANK 32

// The shape that a run would give an output, with -1 for a size that depends on data. `rank` is -1
// unless it is sure to be a tensor of one rank. The inputs' data may be null.
LimberError* limber_call_output_shape(LimberCall* call, const char* name,
                                      int64_t shape[LIMBER_MAX_RANK], int32_t* rank);

// A negative timeout is none. After an error the session still works.
LimberError* limber_call_run(LimberCall* call, double timeout_seconds);
// From any thread or a signal handler: stops this call's run, and any later one.
void limber_call_cancel(LimberCall* call);

// How many tensors the last run gave an output: 1, the length of a sequence, or 0 if it is absent.
LimberError* limber_call_output_count(const LimberCall* call, const char* name, size_t* count);
// Shares one of them, without a copy. It stays valid until its deleter is called, on any thread,
// even after later runs and after every handle is freed.
LimberError* limber_call_get_output(const LimberCall* call, const char* name, size_t index,
                                    DLManagedTensorVersioned** tensor);
// The elements of a string tensor come as uint32 numbers, and this gives the text of one. That ends
// in a NUL, and lives until the call is run again or freed. `length` may be null.
LimberError* limber_call_get_output_string(const LimberCall* call, const char* name, size_t index,
                                           uint32_t number, const char** text, size_t* length);

#ifdef __cplusplus
}
#endif

#endif  // LIMBER_C_H_
