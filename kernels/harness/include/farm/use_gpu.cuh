// Runs a use of a library with a GPU.
#pragma once

#include <farm/use.h>

#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <initializer_list>
#include <string>

namespace farm {

template <class Use>
__global__ void run_in_a_kernel(Use use, Seen* seen) { use(*seen); }

// Ends the program if the kernel fails, since the device is then lost. `label` names the use.
template <class Use>
Seen seen_in_a_kernel(const Use& use, const std::string& label) {
  static Seen* on_the_device = nullptr;
  Seen seen;
  if (!on_the_device) cudaMalloc(&on_the_device, sizeof seen);
  cudaMemcpy(on_the_device, &seen, sizeof seen, cudaMemcpyHostToDevice);
  run_in_a_kernel<<<1, 1>>>(use, on_the_device);
  cudaError_t error = cudaMemcpy(&seen, on_the_device, sizeof seen, cudaMemcpyDeviceToHost);
  if (error == cudaSuccess) return seen;
  std::printf("FAIL: %s gives %s in a kernel\n", label.c_str(), cudaGetErrorName(error));
  std::exit(1);
}

// False, with a line that says so, if `are_alike` refuses what the use computes in a kernel and on the host.
template <class Use, class Comparison>
bool compare_with_the_host(Use use, const std::string& label, Comparison are_alike) {
  Seen on_the_host;
  use(on_the_host);
  const Seen in_a_kernel = seen_in_a_kernel(use, label);
  if (are_alike(in_a_kernel, on_the_host)) return true;
  const std::string expected = on_the_host.text();
  std::printf("FAIL: %s gives %s in a kernel, and %s on the host\n", label.c_str(), in_a_kernel.text(), expected.c_str());
  return false;
}

template <class Use>
bool is_the_same_in_a_kernel(const char* number, const char* name) {
  const auto are_alike = [](const Seen& own, const Seen& other) { return own.is(std::string(other.text()).c_str()); };
  return compare_with_the_host(Use{}, std::string(name) + " (" + number + ")", are_alike);
}

// Numbers that the compiler does not know, and so cannot fold.
class Inputs {
 public:
  Inputs(const char* text = "") {
    for (int i = 0; i < most && *text; ++i) {
      char* end = nullptr;
      integers[i] = std::strtoull(text, nullptr, 10);
      reals[i] = std::strtod(text, &end);
      text = end;
    }
  }

  template <class T>
  __host__ __device__ T at(int place) const {
    return std::is_floating_point<T>::value ? T(reals[place]) : T(integers[place]);
  }

 private:
  static constexpr int most = 16;
  long long integers[most] = {};
  double reals[most] = {};
};

// `tolerance` is for floats, as a share of the result's largest part.
template <class Use>
bool agrees_with_the_host(const char* number, const char* name, double tolerance, std::initializer_list<const char*> rounds) {
  bool has_compared = false;
  const auto are_alike = [&](const Seen& own, const Seen& other) {
    // nvcc drops the code that follows a call of a function for the host alone.
    if (own.is_empty()) return true;
    has_compared = true;
    return own.is_about(other, tolerance);
  };
  int round = 0;
  for (const char* inputs : rounds) {
    const std::string label = std::string(name) + " (" + number + ", round " + std::to_string(round++) + ")";
    if (!compare_with_the_host(Use{inputs}, label, are_alike)) return false;
  }
  if (has_compared) std::printf("RESULT %s agrees %d\n", number, round);
  return true;
}

// The use's objects and arrays lie on its stack. That is pinned memory here, so kernels can reach them.
template <class Use>
bool run_on_a_pinned_stack(Seen& seen) {
  static Seen* own;
  own = &seen;
  ucontext_t outer, inner;
  getcontext(&inner);
  inner.uc_link = &outer;
  inner.uc_stack.ss_size = 8 << 20;
  if (cudaMallocHost(&inner.uc_stack.ss_sp, inner.uc_stack.ss_size) != cudaSuccess) return false;
  makecontext(&inner, [] { Use{}(*own); }, 0);
  swapcontext(&outer, &inner);
  return cudaDeviceSynchronize() == cudaSuccess;
}

// For a use that calls CUDA, in a process of its own. Real numbers are cut to four digits, to hide their rounding.
template <class Use>
bool print_result(const char* number, const char* name) {
  std::fflush(stdout);
  if (fork() == 0) {
    alarm(7);
    Seen seen;
    if (!run_on_a_pinned_stack<Use>(seen)) _exit(1);
    unsigned long long hash = 0;
    for (const char* at = seen.text(4); *at; ++at) hash = 131 * hash + *at;
    std::printf("%s gives %s\nRESULT %s usual %llu\n", name, seen.text(4), number, hash);
    std::fflush(stdout);
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (status != 0) std::printf("FAIL: %s (%s) does not run to its end\n", name, number);
  return status == 0;
}

}  // namespace farm
