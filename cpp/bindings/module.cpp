// The extension module, and what it reports of its own build.
#include <unistd.h>

#include <exception>
#include <thread>

#include "common.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::bindings {
namespace {

py::dict build_info() {
  py::list offered;
  for (const simd::Level level : simd::supported_levels()) offered.append(simd::name(level));
  py::dict info;
  info["compiler"] = __VERSION__;
  info["simd"] = simd::name(simd::active_level());
  info["simd_offered"] = offered;
#ifdef _OPENMP
  info["openmp"] = true;
#else
  info["openmp"] = false;
#endif

  return info;
}

/// Extends the protection of gil.hpp to the libraries that a fit calls. np.unique, for one, takes
/// the GIL in a destructor, so a daemon thread that Python ends there reaches std::terminate, with
/// no exception. That thread now sleeps instead. Call this on the exiting thread, as Python exits.
void outlast_daemon_threads() {
  static const std::thread::id exiting_thread = std::this_thread::get_id();
  static const std::terminate_handler previous = std::set_terminate([] {
    const bool is_ended_by_python = Py_IsInitialized() == 0 && !std::current_exception() &&
                                    std::this_thread::get_id() != exiting_thread;
    if (!is_ended_by_python) previous();
    for (;;) pause();
  });
}

}  // namespace
}  // namespace dbl::bindings

PYBIND11_MODULE(_core, module) {
  using namespace dbl::bindings;
  // pybind11 looks NumPy up on first use, under a lock and with its own guards for the GIL. Doing
  // that now keeps it from meeting a fork or Python's exit in another thread.
  py::dtype::of<double>();
  py::module_::import("atexit").attr("register")(py::cpp_function(&outlast_daemon_threads));
  module.attr("max_points") = dbl::max_points;
  module.def("build_info", &build_info);
  module.def("thread_count",
             [](std::size_t threads) { return dbl::Execution{threads, {}}.thread_count(); });
  bind_index(module);
  bind_model(module);
  bind_learn(module);
  bind_encode(module);
  bind_committee(module);
  bind_calibration(module);
  bind_packing(module);
  bind_projection(module);
  bind_hashes(module);
  bind_election(module);
}
