// The `main` of a program of probes. It runs each in every scenario that it is fit for, and prints
//
//   RESULT PROBE SCENARIO HASH      for what the probe computed, or
//   FAIL: PROBE WHAT (SCENARIO)
//
// --expect SCENARIO:HASH   fail unless that scenario gives this hash; `:reference` may follow, as its origin
// --only SCENARIO,...      run no others than these and the usual one, with no limit on their time
// --small                  few and small scenarios in one process, for a sanitizer
// --time                   time the probes that are meant for it
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <farm/probe_scenario.cuh>

namespace farm {

enum class Trial { host_run, run, time };

struct NamedProbe {
  const char* name;
  void (*run)(Probe&);
  Trial trial;
  std::vector<long long> further_counts;
};

namespace detail {

constexpr long long usual_items = 100'003;
// Tiles are mostly a power of two, or 128 or 384 threads with an odd number of items each.
constexpr long long other_counts[] = {1, 33, 1023, 1024, 1025, 1920, 1921, 4095, 4096, 4097, 8448, 8449, 1'000'003};
constexpr long long small_counts[] = {1, 4097};
constexpr long long usual_small_items = 20'011;
constexpr long long most_small_items = 1 << 22;
constexpr unsigned seconds_for_a_scenario = 20;

// It outlives the process that runs the probes, so that a crash or a hang has a name, and the next process goes on.
struct Place {
  std::size_t probe;
  // How many of the probe's scenarios have been started.
  int started;
  std::optional<Hash> usual_hash;
  Habits habits;
  char scenario[64];
  bool has_failed;
};

class Runner {
 public:
  Runner(std::vector<std::string> arguments, std::vector<NamedProbe> probes) : probes(std::move(probes)) {
    const auto find = [&](const char* flag) { return std::find(arguments.begin(), arguments.end(), flag); };
    is_small = find("--small") != arguments.end();
    is_timing = find("--time") != arguments.end();
    if (arguments.end() - find("--expect") > 1) expected = find("--expect")[1];
    if (arguments.end() - find("--only") > 1) only = "," + find("--only")[1] + ",";
    void* shared = mmap(nullptr, sizeof(Place), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) skip("there is no memory to share");
    place = new (shared) Place{};
  }

  int run() {
    if (is_timing) {
      for (const NamedProbe& probe : probes) time(probe);
    } else if (is_small) {
      try_the_rest();
    } else {
      while (place->probe < probes.size()) try_the_rest_in_a_child();
    }
    return place->has_failed;
  }

 private:
  void try_the_rest_in_a_child() {
    const std::size_t probe_before = place->probe;
    const int started_before = place->started;
    const pid_t child = fork();
    if (child < 0) skip("no process can be started");
    if (child == 0) {
      try_the_rest();
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status == 0) return;
    // That is no doing of the probe, and the farm must see it.
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) raise(SIGKILL);
    const bool hangs = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    fail(hangs ? "hangs" : WIFSIGNALED(status) ? "crashes" : "ends the program");
    // One scenario's crash must not hide what the others do. More hangs would take the whole program's time.
    const bool is_stuck = place->probe == probe_before && place->started == started_before;
    if (hangs || is_stuck) go_to_the_next_probe();
  }

  void go_to_the_next_probe() {
    ++place->probe;
    place->started = 0;
    place->usual_hash.reset();
  }

  // Stops early once the device is lost, since only a new process gets it back.
  void try_the_rest() {
    while (place->probe < probes.size()) {
      try_probe();
      if (is_device_lost) return;
      go_to_the_next_probe();
    }
  }

  void try_probe() {
    const long long items = is_small ? usual_small_items : usual_items;
    scenarios_passed_by = 0;
    if (const Ending usual = attempt({"usual", items}); usual.hash) {
      place->usual_hash = usual.hash;
      place->habits = usual.habits;
    }
    if (!place->usual_hash) return;
    const Habits& habits = place->habits;
    const auto with_count = [&](long long count) {
      if (habits.has_a_count && count <= habits.most_items) attempt({std::to_string(count) + "-items", count});
    };
    const auto twisted = [&](const char* name, Twist twist) {
      const std::optional<Hash> hash = attempt({name, items, twist}).hash;
      if (hash && hash != place->usual_hash) fail("gives another result than usual");
    };
    if (habits.allows_unaligned) twisted("unaligned", Twist::unaligned);
    for (long long count : current().further_counts) {
      if ((is_small && count > most_small_items) || !habits.has_a_count || count > habits.most_items) continue;
      with_count(count);
      if (habits.allows_unaligned) attempt({std::to_string(count) + "-unaligned", count, Twist::unaligned});
    }
    if (is_small) return void(std::for_each(std::begin(small_counts), std::end(small_counts), with_count));
    std::for_each(std::begin(other_counts), std::end(other_counts), with_count);
    if (!is_on_host() || !only.empty()) {
      if (habits.takes_a_stream) twisted("busy-stream", Twist::busy_stream);
      if (habits.takes_a_stream && habits.queues) twisted("graph", Twist::graph);
      try_past(2, habits);
      try_past(4, habits);
    }
    // Last, since it is the likeliest to crash on both sides.
    with_count(0);
  }

  // A long sum of reals depends on its order.
  void try_past(long long gibibytes, const Habits& habits) {
    if (habits.width() == 0 || habits.has_reals || is_device_lost) return;
    const long long items = (gibibytes << 30) / habits.width() + usual_items;
    std::size_t free = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), total = 0;
    if (!is_on_host()) FARM_CUDA(cudaMemGetInfo(&free, &total));
    const bool leaves_room_for_scratch = items * habits.bytes_for_an_item < free / 3;
    if (items <= habits.most_items && leaves_room_for_scratch) {
      attempt({"past-" + std::to_string(gibibytes) + "-GiB", items});
    }
  }

  Ending attempt(const Scenario& scenario) {
    const bool is_wanted = only.empty() || scenario.name == "usual" || only.find("," + scenario.name + ",") != only.npos;
    if (is_device_lost || !is_wanted || scenarios_passed_by++ < place->started) return {};
    ++place->started;
    std::snprintf(place->scenario, sizeof place->scenario, "%s", scenario.name.c_str());
    if (!is_small && only.empty()) alarm(seconds_for_a_scenario);
    const Ending ending = Attempt(scenario, {is_on_host(), is_small}).run(current().run);
    // It is there if the program's lines are traced.
    if (void* claim = dlsym(RTLD_DEFAULT, "farm_claim_marks")) reinterpret_cast<void (*)(const char*)>(claim)(current().name);
    if (ending.failure) {
      fail(*ending.failure);
      is_device_lost = !is_on_host() && cudaDeviceSynchronize() != cudaSuccess;
    } else if (ending.hash) {
      const std::string hash = std::to_string(*ending.hash);
      std::printf("RESULT %s %s %s\n", current().name, scenario.name.c_str(), hash.c_str());
      const bool is_expected = expected.rfind(scenario.name + ":", 0) == 0;
      if (is_expected && (expected + ":").rfind(scenario.name + ":" + hash + ":", 0) != 0) {
        const bool is_of_the_reference = expected.find(":reference") != expected.npos;
        fail(is_of_the_reference ? "gives another result than its reference" : "gives another result than before");
      }
    }
    return ending;
  }

  // A probe that fails here has no rows. Running it tells why.
  static void time(const NamedProbe& probe) {
    const std::string small = std::string(probe.name) + "/2^16", large = std::string(probe.name) + "/256MiB";
    if (probe.trial != Trial::time || !(wanted(small) || wanted(large))) return;
    const Ending ending = Attempt({small, 1 << 16, Twist::timed}, {false, false}).run(probe.run);
    if (ending.hash && ending.habits.width() > 0 && wanted(large)) {
      Attempt({large, (256ll << 20) / (long long)ending.habits.width(), Twist::timed}, {false, false}).run(probe.run);
    }
  }

  void fail(const std::string& what) {
    std::printf("FAIL: %s %s (%s)\n", current().name, what.c_str(), place->scenario);
    place->has_failed = true;
  }

  const NamedProbe& current() const { return probes[place->probe]; }
  bool is_on_host() const { return current().trial == Trial::host_run; }

  const std::vector<NamedProbe> probes;
  Place* place;
  std::string expected;
  std::string only;
  bool is_small;
  bool is_timing;
  int scenarios_passed_by = 0;
  bool is_device_lost = false;
};

}  // namespace detail

inline int try_probes(int argc, char** argv, std::vector<NamedProbe> probes) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return detail::Runner({argv + 1, argv + argc}, std::move(probes)).run();
}

}  // namespace farm
