// The threads that help with a large call. They are kept, since starting one takes as long as
// tokenizing 20 kB.
#pragma once

#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <system_error>
#include <thread>

#include "buffer.h"
#include "fork.h"

namespace kerastok {

// Takes threads for one call from the cores that no other call is using, and at least one.
class Cores {
 public:
  explicit Cores(size_t wanted) {
    int busy = busy_.fetch_add(1) + 1;
    count_ = wanted > 1 ? std::clamp<i64>(available() - busy + 1, 1, wanted) : 1;
    if (count_ > 1) busy_ += count_ - 1;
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

// A thread that runs one caller's job at a time. It is never destroyed.
class Helper {
 public:
  using Job = std::function<void(size_t)>;

  // Null if the system has no more threads to give.
  static Helper* take() {
    if (ProcessLock lock; idle_) return std::exchange(idle_, idle_->next_idle_);
    try {
      return new Helper;
    } catch (const std::exception&) {
      return nullptr;
    }
  }

  void offer(const Job& job, size_t index) {
    job_ = &job, index_ = index;
    announce(kOffered);
  }

  // If the thread has not even woken up by now, the caller does the job sooner itself.
  void finish_and_give_back() {
    if (claim(kIdle)) (*job_)(index_);
    else wait_for(kIdle);
    ProcessLock lock;
    next_idle_ = std::exchange(idle_, this);
  }

 private:
  enum State { kIdle, kOffered, kRunning };

  Helper() { std::thread(&Helper::serve, this).detach(); }

  void serve() {
    for (;;) {
      wait_for(kOffered);
      if (claim(kRunning)) (*job_)(index_), announce(kIdle);
    }
  }

  bool claim(State next) {
    State offered = kOffered;
    return state_.compare_exchange_strong(offered, next);
  }

  void announce(State state) {
    std::lock_guard lock(mutex_);
    state_ = state;
    changed_.notify_all();
  }

  // It stays awake for a moment, since a call's second job follows its first at once.
  void wait_for(State wanted) {
    using Clock = std::chrono::steady_clock;
    auto reached = [&] { return state_ == wanted; };
    for (auto end = Clock::now() + std::chrono::microseconds(200); Clock::now() < end;) {
      if (reached()) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    changed_.wait(lock, reached);
  }

  static inline Helper* idle_;
  static inline const int forget_in_child_ = pthread_atfork(nullptr, nullptr, [] { idle_ = {}; });
  Helper* next_idle_ = nullptr;
  const Job* job_ = nullptr;
  size_t index_ = 0;
  std::atomic<State> state_{kIdle};
  std::mutex mutex_;
  std::condition_variable changed_;
};

// Calls `job(0)` here and offers `job(1)` to `job(count - 1)` to helpers. Passes an exception on.
template <class Job>
void run_in_parallel(size_t count, Job job) {
  if (count == 1) return job(0);
  std::vector<std::exception_ptr> failures(count);
  std::vector<Helper*> helpers(count);
  const Helper::Job guarded = [&](size_t index) {
    try {
      job(index);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  };
  for (size_t index = 1; index < count; ++index)
    if ((helpers[index] = Helper::take())) helpers[index]->offer(guarded, index);
  guarded(0);
  // In reverse, so that the next call gives each helper the same index, whose data it has at hand.
  for (size_t index = count; --index;) {
    if (helpers[index]) helpers[index]->finish_and_give_back();
    else guarded(index);
  }
  for (const auto& failure : failures)
    if (failure) std::rethrow_exception(failure);
}

}  // namespace kerastok
