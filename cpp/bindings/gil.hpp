// Releasing and taking the GIL, in a way that is safe while the interpreter exits.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>
#include <utility>

namespace specinit::bindings {

// Runs a call of Python's C API that may wait for the GIL. Once the interpreter is exiting, Python
// before 3.14 ends such a thread by unwinding its stack, which aborts in C++ destructors. The
// thread sleeps here instead, as it does in later versions.
template <class Call>
auto sleeping_at_exit(Call&& call) {
  try {
    return call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

// This thread's Python state while it is without the GIL, and otherwise null.
inline thread_local PyThreadState* released = nullptr;

inline void take_gil() {
  sleeping_at_exit([] { PyEval_RestoreThread(std::exchange(released, nullptr)); });
}

// Releases the GIL for a scope.
struct Unlocked {
  Unlocked() { released = PyEval_SaveThread(); }
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() { take_gil(); }
};

// Holds the GIL for a scope, whether or not an Unlocked encloses it.
class Locked {
 public:
  Locked() {
    if (was_released_) take_gil();
  }
  Locked(const Locked&) = delete;
  ~Locked() {
    if (was_released_) released = PyEval_SaveThread();
  }

 private:
  const bool was_released_ = released != nullptr;
};

}  // namespace specinit::bindings
