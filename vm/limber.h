#pragma once

// The whole C++ API. What this includes is what gets installed.

#include "vm/inspect.h"
#include "vm/program.h"
#include "vm/session.h"
#include "vm/tensor.h"
