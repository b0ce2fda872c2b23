// Threads for one call.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <exception>
#include <system_error>
#include <thread>

#include "buffer.h"

namespace kerastok {

// Takes threads for one call from the cores that no other call is using, and at least one.
class Cores {
 public:
  explicit Cores(size_t wanted) {
    int busy = busy_.fetch_add(1) + 1;
    count_ = wanted > 1 ? std::clamp<i64>(available() - busy + 1, 1, wanted) : 1;
    busy_ += count_ - 1;
  }
  ~Cores() { busy_ -= count_; }
  size_t count() const { return count_; }

 private:
  static int available() {
#if defined(__linux__)
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed)) return CPU_COUNT(&allowed);
#endif
    return std::thread::hardware_concurrency();
  }

  static inline std::atomic<int> busy_;
  static inline const int reset_in_child_ = pthread_atfork(nullptr, nullptr, [] { busy_ = 0; });
  int count_;
};

// Calls `job(0)` here and `job(1)` to `job(count - 1)` on threads, and passes an exception on.
template <class Job>
void run_in_parallel(size_t count, Job job) {
  if (count == 1) return job(0);
  std::vector<std::exception_ptr> failures(count);
  auto guarded = [&](size_t index) {
    try {
      job(index);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(count);
  try {
    for (size_t index = 1; index < count; ++index) threads.emplace_back(guarded, index);
  } catch (const std::system_error&) {
    for (size_t index = threads.size() + 1; index < count; ++index) guarded(index);
  }
  guarded(0);
  for (std::thread& thread : threads) thread.join();
  for (const auto& failure : failures)
    if (failure) std::rethrow_exception(failure);
}

}  // namespace kerastok
