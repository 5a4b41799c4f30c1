#include "kernels/_runtime/memory/buffer_pool.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#include "kernels/_runtime/integers.h"

namespace kernels {
namespace {

constexpr size_t kPageBytes = 64 << 10;  // a multiple of every system's page size
constexpr size_t kHugePageBytes = 2 << 20;
constexpr size_t kLargestBytes = size_t{1} << 56;
#if defined(__SANITIZE_ADDRESS__)
constexpr size_t kSmallestPooledBytes = kLargestBytes;  // the sanitizer only guards what malloc returns
#else
constexpr size_t kSmallestPooledBytes = 128 << 10;  // malloc reuses smaller blocks by itself
#endif

struct Block {
  void* data;
  size_t capacity;
};

struct Shelf {
  std::mutex mutex;
  std::vector<Block> blocks;  // oldest first
  size_t bytes = 0;
  size_t limit = 0;

  void shrink_to(size_t target) {
    auto kept = blocks.begin();
    for (; bytes > target; ++kept) {
      munmap(kept->data, kept->capacity);
      bytes -= kept->capacity;
    }
    blocks.erase(blocks.begin(), kept);
  }
};

// Never destroyed: arrays may be freed after static destructors have run.
Shelf& shelf = *new Shelf;
void unlock_shelf() { shelf.mutex.unlock(); }
[[maybe_unused]] const int fork_handler = pthread_atfork([] { shelf.mutex.lock(); }, unlock_shelf, unlock_shelf);

// The newest block that holds `bytes` and wastes at most an eighth more.
Block take_from_shelf(size_t bytes) {
  std::lock_guard<std::mutex> lock(shelf.mutex);
  for (size_t i = shelf.blocks.size(); i-- > 0;) {
    const Block block = shelf.blocks[i];
    if (block.capacity < bytes || block.capacity > bytes + bytes / 8) continue;
    shelf.blocks.erase(shelf.blocks.begin() + i);
    shelf.bytes -= block.capacity;
    return block;
  }
  return {nullptr, 0};
}

void* map_on_huge_pages(size_t bytes) {
  const size_t slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  void* mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;
  const size_t head = -reinterpret_cast<uintptr_t>(mapped) % kHugePageBytes;
  char* aligned = static_cast<char*>(mapped) + head;
  if (head > 0) munmap(mapped, head);
  munmap(aligned + bytes, slack - head);
#if defined(MADV_HUGEPAGE)
  madvise(aligned, bytes, MADV_HUGEPAGE);
#endif
  return aligned;
}

}  // namespace

Buffer::Buffer(size_t bytes) : data_(nullptr), capacity_(bytes) {
  if (bytes >= kLargestBytes) throw std::bad_alloc();
  if (bytes < kSmallestPooledBytes) {
    if (posix_memalign(&data_, 64, bytes ? bytes : 1) != 0) throw std::bad_alloc();
    return;
  }
  capacity_ = round_up(bytes, kPageBytes);
  if (const Block block = take_from_shelf(capacity_); block.data) {
    data_ = block.data;
    capacity_ = block.capacity;
    return;
  }
  if ((data_ = map_on_huge_pages(capacity_))) return;
  release_pooled_buffers();
  if (!(data_ = map_on_huge_pages(capacity_))) throw std::bad_alloc();
}

Buffer::~Buffer() {
  if (capacity_ < kSmallestPooledBytes) {
    std::free(data_);
    return;
  }
  std::lock_guard<std::mutex> lock(shelf.mutex);
  if (capacity_ > shelf.limit) {
    munmap(data_, capacity_);
    return;
  }
  shelf.shrink_to(shelf.limit - capacity_);
  shelf.blocks.push_back({data_, capacity_});
  shelf.bytes += capacity_;
}

void set_buffer_pool_limit(size_t bytes) {
  std::lock_guard<std::mutex> lock(shelf.mutex);
  shelf.limit = bytes;
  shelf.shrink_to(bytes);
}

size_t pooled_bytes() {
  std::lock_guard<std::mutex> lock(shelf.mutex);
  return shelf.bytes;
}

void release_pooled_buffers() {
  std::lock_guard<std::mutex> lock(shelf.mutex);
  shelf.shrink_to(0);
}

}  // namespace kernels
