#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>

// Writes as much of the C++ name as fits, or the symbol itself if it has none.
extern "C" __attribute__((visibility("default"))) void demangle(const char* symbol, char* name, size_t size) {
  char* found = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
  std::snprintf(name, size, "%s", found ? found : symbol);
  std::free(found);
}
