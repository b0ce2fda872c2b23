// What keeps the kernel working in a forked child, which has only the thread that forked.
#pragma once

#include <pthread.h>

#include <mutex>

namespace kerastok {

// The kernel's only shared lock. A fork waits for it, so the child never finds it held by a thread
// that is gone, nor what it guards half changed. Hold it briefly, and never twice.
class ProcessLock {
 public:
  ProcessLock() { mutex_.lock(); }
  ~ProcessLock() { mutex_.unlock(); }
  ProcessLock(const ProcessLock&) = delete;

 private:
  static void lock() { mutex_.lock(); }
  static void unlock() { mutex_.unlock(); }

  static inline std::mutex mutex_;
  static inline const int registered_ = pthread_atfork(lock, unlock, unlock);
};

}  // namespace kerastok
