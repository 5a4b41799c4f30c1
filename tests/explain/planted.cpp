// Functions that take longer when they are told to.
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>

#define APART __attribute__((noipa))

namespace planted {

__attribute__((always_inline)) inline void count_to(long last) {
  for (volatile long count = 0; count < last; count = count + 1) {
  }
}

APART static void steady(long size) { count_to(size); }
APART static void serial_part(long size) { count_to(size); }
APART static void nap(long microseconds) { usleep(microseconds); }
APART static void* errand(void* size) { return count_to(reinterpret_cast<long>(size)), nullptr; }

std::atomic<long> task{0};
std::atomic<bool> has_pool{false};

APART static void spin_until(bool has_task) {
  while ((task != 0) != has_task) sched_yield();
}

template <typename Number>
APART static void pooled_part(Number size) { count_to(size); }

static void* serve(void*) {
  for (;; task = 0) {
    spin_until(true);
    task > 0 ? pooled_part(task.load()) : nap(-task);
  }
}

}  // namespace planted

using namespace planted;

extern "C" void with_pool(long serial, long pooled) {
  if (pthread_t thread; !has_pool.exchange(true)) pthread_create(&thread, nullptr, serve, nullptr);
  serial_part(serial);
  task = pooled;
  steady(100'000);
  spin_until(false);
}

extern "C" void with_new_thread(long size) {
  pthread_t thread;
  pthread_create(&thread, nullptr, errand, reinterpret_cast<void*>(size));
  pthread_join(thread, nullptr);
}

extern "C" void with_nap(long microseconds) { nap(microseconds); }
