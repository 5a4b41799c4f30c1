#include "kernels/_runtime/memory/cache.h"

#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include "kernels/_runtime/integers.h"

namespace kernels {
namespace {

struct Cache {
  int64_t bytes;
  int cpus;  // that share it
};

struct Caches {
  Cache levels[3] = {{32 << 10, 1}, {1 << 20, 1}, {16 << 20, 8}};  // where the system does not say
};

std::string property(int index, const char* name) {
  const std::string path = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index) + "/" + name;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  char line[4096];
  return file && std::fgets(line, sizeof line, file.get()) ? line : "";
}

// Not `sysconf`, which adds up all the L3 caches of a socket and does not say who shares them.
Caches read_caches() {
  Caches caches;
  for (int index = 0, level; (level = std::atoi(property(index, "level").c_str())) > 0; ++index) {
    Cache cache{std::atoll(property(index, "size").c_str()) << 10, 0};
    for (const char digit : property(index, "shared_cpu_map")) {
      if (std::isxdigit(digit)) cache.cpus += __builtin_popcount(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    const bool holds_data = property(index, "type") != "Instruction\n";
    if (level <= 3 && holds_data && cache.bytes > 0 && cache.cpus > 0) caches.levels[level - 1] = cache;
  }
  return caches;
}

const Caches caches = read_caches();

}  // namespace

int64_t first_level_cache_bytes() { return caches.levels[0].bytes; }
int64_t second_level_cache_bytes() { return caches.levels[1].bytes; }

int64_t cached_bytes(int threads) {
  const Cache second = caches.levels[1], third = caches.levels[2];
  // No processor has this much for each core. A virtual machine that sees more is looking at a whole socket's
  // cache, most of which other guests are using.
  constexpr int64_t kMostForEachCpu = 16 << 20;
  const bool has_neighbours = third.bytes > third.cpus * kMostForEachCpu;
  const int64_t own = has_neighbours ? third.cpus * kMostForEachCpu / 2 : third.bytes;
  return second.bytes * ceil_div(threads, second.cpus) + own * ceil_div(threads, third.cpus);
}

}  // namespace kernels
