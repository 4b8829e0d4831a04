#include <pthread.h>

#include <chrono>

#include "bindings/arrays.hpp"

namespace specinit::bindings {
namespace {

// Signals reach only the main thread. Other threads may name a threading.Event to stop on, which
// they keep alive until they name None.
thread_local py::handle stop_event;

// Taking the GIL can mean waiting for another Python thread, so it is not taken often.
void check_signals() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next;
  if (omp_in_parallel() || Clock::now() < next) return;
  const Locked locked;
  next = Clock::now() + std::chrono::milliseconds(100);
  if (stop_event && stop_event.attr("is_set")().cast<bool>())
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  if (PyErr_Occurred() || PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// The variants that this CPU can run, slowest first.
std::vector<std::string> supported_instruction_sets() {
  std::vector<std::string> names{"baseline"};
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
  if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))) return names;
  names.push_back("avx2");
  if (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    names.push_back("avx512");
#undef HAS
#endif
  return names;
}

// Empty unless OMP_PROC_BIND or OMP_PLACES binds threads.
std::vector<int> processors_in_places() {
  std::vector<int> processors;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const std::size_t known = processors.size();
    processors.resize(known + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, processors.data() + known);
  }
  return omp_get_proc_bind() == omp_proc_bind_false ? std::vector<int>() : processors;
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  check_interrupt = check_signals;
#if !defined(KMP_VERSION_MAJOR)
  // A forked child would wait for libgomp's threads, which it does not inherit. LLVM's runtime
  // handles this itself.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
  module.def("supported_instruction_sets", supported_instruction_sets);
  module.def("processors_in_places", processors_in_places);
  module.def("max_threads", omp_get_max_threads);
  module.def("set_max_threads", omp_set_num_threads, "threads"_a);
  module.def(
      "stop_on", [](py::handle event) { stop_event = event.is_none() ? py::handle() : event; },
      "event"_a);
  bind_elementwise(module);
  bind_random(module);
  bind_designs(module);
  bind_eigen(module);
  bind_descent(module);
  bind_blocks(module);
  bind_completion(module);
}

}  // namespace specinit::bindings
