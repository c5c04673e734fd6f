// Runs one probe in one scenario.
#pragma once

#include <farm/probe_memory.cuh>
#include <farm/timing.cuh>
#include <list>
#include <optional>
#include <stdexcept>
#include <string>

namespace farm::detail {

enum class Twist { none, unaligned, busy_stream, graph, timed };

struct Scenario {
  // For a timed one, the name of its row.
  std::string name;
  long long items;
  Twist twist = Twist::none;
};

// What a probe has asked for, which tells what other scenarios it is fit for.
struct Habits {
  bool has_a_count = false;
  bool takes_a_stream = false;
  bool queues = false;
  bool has_reals = false;
  bool allows_unaligned = true;
  long long most_items = (std::numeric_limits<long long>::max)();
  // Of the buffers that have an element for each item.
  std::size_t widest_input = 0;
  std::size_t widest_output = 0;
  std::size_t bytes_for_an_item = 0;

  std::size_t width() const { return widest_input ? widest_input : widest_output; }
};

struct Ending {
  Habits habits;
  // Both are absent if there was no room for the probe's own buffers.
  std::optional<Hash> hash;
  std::optional<std::string> failure;
};

struct Setting {
  bool on_host;
  // A sanitizer has guard zones of its own, and wants to see what is read before it is written.
  bool is_sanitized;
};

class Attempt final : public Probe {
 public:
  Attempt(const Scenario& scenario, Setting setting) : scenario(scenario), setting(setting) {
    if (scenario.twist == Twist::busy_stream || scenario.twist == Twist::graph) {
      FARM_CUDA(cudaStreamCreateWithFlags(&own_stream, cudaStreamNonBlocking));
    }
  }
  ~Attempt() {
    if (own_stream) cudaStreamDestroy(own_stream);
  }

  Ending run(void (*probe)(Probe&)) {
    Ending ending;
    try {
      probe(*this);
      ending.hash = judge();
    } catch (const Failure& failure) {
      ending.failure = failure.what;
    } catch (const NoRoomForBuffers&) {
      // That is the machine's lack.
    } catch (const std::bad_alloc&) {
      ending.failure = "asks for more memory than there is";
    } catch (const std::exception& error) {
      ending.failure = std::string("throws ") + error.what();
    }
    if (!setting.on_host) cudaGetLastError();
    habits.allows_unaligned = allows_unaligned;
    ending.habits = habits;
    return ending;
  }

  cudaStream_t stream() override {
    habits.takes_a_stream = true;
    return own_stream;
  }

  cudaStream_t blocking_stream() override {
    must_have_finished = true;
    return stream();
  }

  void expect(bool holds, const char* otherwise) override {
    if (!holds) throw Failure{otherwise};
  }

  void require(cudaError_t status) override {
    if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
    if (status != cudaSuccess) throw Failure{std::string("ends in ") + cudaGetErrorName(status)};
  }

 private:
  struct Failure {
    std::string what;
  };

  struct NoRoomForBuffers {};

  static constexpr std::size_t guard_bytes = 4096;
  static constexpr float milliseconds_for_a_row = 20;
  // About 15 ms, which is far longer than a call takes to return.
  static constexpr long long busy_cycles = 30'000'000;

  long long items(long long limit) override {
    habits.has_a_count = true;
    habits.most_items = std::min(habits.most_items, limit);
    return scenario.items;
  }

  void* buffer(Element element, Data data, long long count) override {
    habits.has_reals |= element.is_real;
    if (habits.has_a_count && count >= scenario.items && scenario.items > 0) {
      std::size_t& widest = data == Data::blank ? habits.widest_output : habits.widest_input;
      widest = std::max(widest, element.size);
      habits.bytes_for_an_item += element.size * (count / scenario.items);
    }
    const Contents contents{nullptr, count, element, data, unsigned(buffers.size()), scenario.items};
    try {
      buffers.emplace_back(contents, placement(element.alignment)).fill(nullptr);
    } catch (const std::bad_alloc&) {
      throw NoRoomForBuffers{};
    }
    stage();
    return buffers.back().start();
  }

  void* scratch(std::size_t bytes) override {
    const Contents contents{nullptr, (long long)bytes, {1, 1, false}, Data::blank, 0, 0};
    scratches.emplace_back(contents, placement(1));
    if (!setting.is_sanitized) scratches.back().make_stale();
    stage();
    return scratches.back().start();
  }

  Placement placement(std::size_t alignment) const {
    const std::size_t offset = scenario.twist == Twist::unaligned ? alignment : 0;
    return {setting.on_host, setting.is_sanitized ? 0 : guard_bytes, offset};
  }

  // On a busy stream the buffers get their contents late, so work on any other stream finds them stale.
  void stage() {
    if (!own_stream) return;
    if (scenario.twist == Twist::busy_stream) {
      FARM_CUDA(cudaStreamSynchronize(own_stream));
      for (const GuardedBuffer& buffer : buffers) buffer.make_stale();
    }
    FARM_CUDA(cudaDeviceSynchronize());
    if (scenario.twist == Twist::busy_stream) {
      hold<<<1, 1, 0, own_stream>>>(busy_cycles);
      for (const GuardedBuffer& buffer : buffers) buffer.fill(own_stream);
    }
  }

  void launch(cudaError_t (*call)(void*), void* work) override {
    habits.queues = true;
    if (scenario.twist == Twist::graph) return launch_in_a_graph(call, work);
    require(call(work));
    if (scenario.twist == Twist::timed) {
      require(cudaDeviceSynchronize());
      measure(scenario.name, [&] { call(work); }, milliseconds_for_a_row);
    }
  }

  void launch_in_a_graph(cudaError_t (*call)(void*), void* work) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    FARM_CUDA(cudaStreamBeginCapture(own_stream, cudaStreamCaptureModeGlobal));
    const cudaError_t of_call = call(work);
    const cudaError_t of_capture = cudaStreamEndCapture(own_stream, &graph);
    require(of_call);
    require(of_capture);
    require(cudaGraphInstantiate(&executable, graph, 0));
    require(cudaGraphLaunch(executable, own_stream));
    require(cudaStreamSynchronize(own_stream));
    FARM_CUDA(cudaGraphExecDestroy(executable));
    FARM_CUDA(cudaGraphDestroy(graph));
  }

  void add_result(const void* value, std::size_t bytes) override {
    for (std::size_t i = 0; i < bytes; ++i) returned = mix(returned + static_cast<const unsigned char*>(value)[i]);
  }

  Hash judge() {
    if (!setting.on_host) {
      const bool is_early = must_have_finished && own_stream && cudaStreamQuery(own_stream) == cudaErrorNotReady;
      require(cudaDeviceSynchronize());
      expect(!is_early, "returns before its work has finished");
      require(cudaGetLastError());
    }
    for (const GuardedBuffer& memory : scratches) expect(memory.guards_are_whole(), "writes outside its scratch memory");
    Hash hash = returned;
    for (const GuardedBuffer& buffer : buffers) {
      expect(buffer.guards_are_whole(), "writes outside a buffer");
      if (scenario.twist != Twist::timed) hash = mix(hash + buffer.hash(judged_items, is_ordered));
    }
    return hash;
  }

  const Scenario scenario;
  const Setting setting;
  cudaStream_t own_stream = nullptr;
  bool must_have_finished = false;
  std::list<GuardedBuffer> buffers;
  std::list<GuardedBuffer> scratches;
  Hash returned = 0;
  Habits habits;
};

}  // namespace farm::detail
