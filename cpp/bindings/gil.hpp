// Releasing and taking the GIL, in a way that is safe for daemon threads when Python exits.
//
// Before 3.14, an exiting Python ends any other thread that asks for the GIL, with pthread_exit.
// That unwinds the C++ stack, which aborts the process at the first destructor or noexcept
// function that it leaves. pybind11's guards do not prevent this, so the bindings use these.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <utility>

namespace dbl::bindings {

/// Returns call(), which uses only Python's C API and so throws nothing of its own. If Python ends
/// the thread in there, it sleeps until the process is gone, as it would in Python 3.14.
template <class Call>
auto call_python(const Call& call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

/// This thread's Python state while it has released the GIL, and null while it holds it.
inline thread_local PyThreadState* released_state = nullptr;

inline void release_gil() { released_state = PyEval_SaveThread(); }

inline void take_gil() {
  call_python([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
}

/// A scope in which this thread does without the GIL.
class WithoutGil {
 public:
  WithoutGil() { release_gil(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { take_gil(); }
};

/// A scope in which this thread holds the GIL. It is for the thread that Python called, and never
/// for a helper.
class WithGil {
 public:
  WithGil() {
    if (was_released_) take_gil();
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() {
    if (was_released_) release_gil();
  }

 private:
  bool was_released_ = released_state != nullptr;
};

}  // namespace dbl::bindings
