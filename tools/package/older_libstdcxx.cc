// liblimber.so and the Python extension run on the libstdc++ of the process that loads them, which
// may be as old as GCC 11's, and the wheel's tag promises the same of the programs. This defines
// the newer functions that GCC 14's headers call.

#include <string>

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);
