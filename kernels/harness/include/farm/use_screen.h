// Runs many uses with many inputs, and writes their facts to the file `facts`. For clang, with its sanitizers.
//
// A line `F`, use, flags, type is what the compiler knows. A line `R`, use, round, inputs, and then what was seen or
// a `!` with the cause, is one run. A line `M`, use, marks tells which lines have run. Tabs part the fields.
#pragma once

#include <farm/use.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <limits>

namespace farm {

enum Domain { edges, small };

struct Screen {
  static inline int round;
  static inline unsigned long long random;
  // From the changed lines.
  static inline double numbers[64];
  static inline int number_count;
  static inline char inputs[2048];
  static inline char flags[32];
  static inline const char* type;
  static inline char seen[16384];
};

long long any_integer(long long usual, Domain domain, int bits, bool is_signed);
double any_real(double usual, Domain domain, bool is_double);
void write_down(Seen& seen);

// `usual` in a constant expression, and in the first round.
template <class T>
constexpr T any(int usual, Domain domain) {
  if (__builtin_is_constant_evaluated()) return T(usual);
  if constexpr (std::is_floating_point<T>::value) return T(any_real(usual, domain, sizeof(T) > 4));
  else if constexpr (std::is_same<T, bool>::value) return any_integer(usual, domain, 1, false);
  else if constexpr (std::is_integral<T>::value) return T(any_integer(usual, domain, 8 * sizeof(T), T(-1) < 0));
  else return T(int(any_integer(usual, small, 32, true)));
}

template <class T>
const char* name_of() { return __PRETTY_FUNCTION__; }

template <auto& use, int = use()>
constexpr bool is_constant(int) { return true; }
template <auto& use>
constexpr bool is_constant(...) { return false; }

template <class T>
void facts_of_call(bool is_noexcept, bool is_constant, bool needs_no_object) {
  Screen::type = name_of<T>();
  std::sprintf(Screen::flags, "%d%d%d", is_noexcept, is_constant, needs_no_object);
}

// In the order of the table `TRAITS` in the farm's source.
template <class T>
void facts_of_type() {
  Screen::type = name_of<T>();
  if constexpr (std::is_class<T>::value && is_complete<T>) {
    char* flag = Screen::flags;
    for (bool has : {std::is_default_constructible_v<T>, std::is_copy_constructible_v<T>, std::is_move_constructible_v<T>,
                     std::is_copy_assignable_v<T>, std::is_move_assignable_v<T>, std::is_trivially_copyable_v<T>,
                     std::is_trivially_destructible_v<T>, std::is_trivially_default_constructible_v<T>,
                     std::is_nothrow_default_constructible_v<T>, std::is_nothrow_copy_constructible_v<T>,
                     std::is_nothrow_move_constructible_v<T>, std::is_nothrow_move_assignable_v<T>,
                     std::is_standard_layout_v<T>, std::is_empty_v<T>, std::is_aggregate_v<T>}) {
      *flag++ = '0' + has;
    }
    *flag = 0;
  }
}

struct Use {
  int number;
  void (*run)(Seen&);
};
extern const Use uses[];

}  // namespace farm

#ifdef FARM_SCREEN_MAIN
#include <sanitizer/asan_interface.h>

namespace farm {

// More where the uses are few.
static int usual_rounds = 48;
// A use that has no input for the edges ends after the usual ones.
static int rounds;
static bool takes_edges;
constexpr int first_further_round = 192;
static sigjmp_buf after_a_signal;
static int facts;
// Shared with the parent, which goes on after a round that has ended its process.
static int* next_round;

static unsigned draw(unsigned count) {
  Screen::random = Screen::random * 6364136223846793005ull + 1442695040888963407ull;
  return (Screen::random >> 33) % count;
}

// Most inputs of a round are ordinary, so that one at an edge is not hidden by another that is refused.
static bool is_at_an_edge(Domain domain) {
  takes_edges |= domain == edges;
  bool is_such_a_round = Screen::round < 48 || Screen::round % 2 || Screen::round >= first_further_round;
  return domain == edges && Screen::round >= 16 && is_such_a_round && draw(3) > 0;
}

// Of any magnitude, or next to one of the numbers at which functions change their method.
static double rare_real(bool is_double) {
  double epsilon = is_double ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  int exponents = is_double ? 1023 : 127;
  double digits = 1 + draw(1024) / 1024.0;
  double choices[] = {std::ldexp(digits, int(draw(2 * exponents)) - exponents), std::ldexp(digits, int(draw(60)) - 30),
                      std::ldexp(digits, draw(11)), std::ldexp(3 * epsilon, 1 - exponents), 1 + epsilon, 1 - epsilon};
  return choices[draw(std::size(choices))];
}

long long any_integer(long long value, Domain domain, int bits, bool is_signed) {
  unsigned long long most = ~0ull >> (64 - (bits > 64 ? 64 : bits) + is_signed);
  if (is_at_an_edge(domain)) {
    unsigned long long power = 1ull << draw(bits > 64 ? 64 : bits);
    unsigned long long named = Screen::number_count ? (long long)Screen::numbers[draw(Screen::number_count)] : 0;
    unsigned long long choices[] = {0, ~0ull, most, most - 1, ~most, ~most + 1, power, power + draw(3) - 1, -power,
                                    named, named + 1, named - 1, Screen::random, draw(300), -1ull * draw(20)};
    value = choices[draw(std::size(choices))];
  } else if (Screen::round > 0) {
    value = domain == small ? draw(5) : draw(is_signed ? 24 : 17) - (is_signed ? 7ll : 0);
  }
  int spare = bits > 64 ? 0 : 64 - bits;
  unsigned long long high = (unsigned long long)value << spare;
  value = is_signed ? (long long)high >> spare : (long long)(high >> spare);
  std::sprintf(Screen::inputs + std::strlen(Screen::inputs), is_signed ? "%lld " : "%llu ", value);
  return value;
}

double any_real(double value, Domain domain, bool is_double) {
  if (is_at_an_edge(domain)) {
    double most = is_double ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    double least = is_double ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    double named = Screen::number_count ? Screen::numbers[draw(Screen::number_count)] : 2;
    double choices[] = {0, 0, 1, 0.5, most, least, std::sqrt(most) * 2, 1e-6, 1e6, named, named, draw(1000) / 999.0,
                        draw(100000) / 64.0, __builtin_inf(), __builtin_nan("")};
    value = Screen::round >= first_further_round && draw(2) ? rare_real(is_double) : choices[draw(std::size(choices))];
    value *= draw(2) ? 1 : -1;
  } else if (Screen::round > 0) {
    value = domain == small ? draw(5) : (draw(33) - 12.0) / (draw(2) ? 4 : 16);
  }
  value = is_double ? value : float(value);
  std::sprintf(Screen::inputs + std::strlen(Screen::inputs), is_double ? "%.17g " : "%.9g ", value);
  return value;
}

void write_down(Seen& seen) {
  std::size_t used = std::strlen(Screen::seen);
  std::snprintf(Screen::seen + used, sizeof Screen::seen - used, "\t%s", seen.text());
  seen.clear();
}

static void write_round(int use, const char* seen) {
  if (Screen::type && Screen::round < first_further_round) dprintf(facts, "F\t%d\t%s\t%s\n", use, Screen::flags, Screen::type);
  dprintf(facts, "R\t%d\t%d\t%s%s\n", use, Screen::round, Screen::inputs, seen);
}

// What reads memory that nobody has written then gives another result with another byte.
__attribute__((noinline)) static void paint_the_stack(int byte) {
  char below[32768];
  std::memset(below, byte, sizeof below);
  asm volatile("" : : "r"(below) : "memory");
}

// An index far past an array jumps over ASan's own red zone, and would land in the frames of the callers.
__attribute__((noinline)) static void run_below_a_gap(const Use& use, Seen& seen, int byte) {
  // It ends between two powers of two, which are likely indices.
  alignas(8) char gap[80 * 1024];
  __asan_poison_memory_region(gap, sizeof gap);
  paint_the_stack(byte);
  use.run(seen);
  __asan_unpoison_memory_region(gap, sizeof gap);
}

static const Use* running;

static void run_rounds(const Use& use, int byte) {
  running = &use;
  volatile int hangs = 0;
  while (*next_round < rounds && hangs < 2) {
    Screen::round = (*next_round)++;
    Screen::random = 977 * Screen::round + 31 * use.number;
    Screen::inputs[0] = Screen::seen[0] = Screen::flags[0] = 0;
    user::Counted::alive = user::Counted::misuses = 0;
    itimerval limit = {{0, 0}, {0, 50000}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    if (int signal = sigsetjmp(after_a_signal, 1)) {
      hangs = hangs + (signal == SIGPROF);
      write_round(use.number, signal == SIGPROF ? "\t!hang" : signal == SIGABRT ? "\t!abort" : "\t!crash");
      continue;
    }
    try {
      Seen seen;
      run_below_a_gap(use, seen, byte);
      seen, (user::Counted::alive || user::Counted::misuses);
      write_down(seen);
      write_round(use.number, Screen::seen);
    } catch (...) {
      write_round(use.number, "\t!exception");
    }
    if (!Screen::inputs[0] || (*next_round >= usual_rounds && !takes_edges)) break;
  }
  *next_round = rounds;
}

static char* const marks = (char*)FARM_ADDRESS;

__attribute__((constructor(101))) static void map_the_marks() {
  mmap(marks, FARM_MARK_COUNT + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

static void write_marks(int use) {
  FILE* file = fdopen(dup(facts), "a");
  std::fprintf(file, "M\t%d\t", use);
  for (int mark = 0; mark < FARM_MARK_COUNT; ++mark) {
    if (std::exchange(marks[mark], 0)) std::fprintf(file, "%d ", mark);
  }
  std::fprintf(file, "\n");
  std::fclose(file);
}

}  // namespace farm

extern "C" void farm_missing_symbol() { __builtin_trap(); }

// CUDA loads its driver at its first call. Nothing that the use does without one says much.
extern "C" void* dlopen(const char* name, int mode) {
  if (!name || !std::strstr(name, "libcuda.so") || !farm::running) return dlmopen(LM_ID_BASE, name, mode);
  farm::write_round(farm::running->number, "\t!gpu");
  *farm::next_round = farm::rounds;
  _exit(0);
}

extern "C" void __asan_on_error() {
  farm::write_round(farm::running->number, "\t!crash");
  _exit(1);
}

// The arguments are the byte for unwritten memory, and then the numbers in the change.
int main(int argc, char** argv) {
  using namespace farm;
  for (int i = 2; i < argc && i < 66; ++i) Screen::numbers[Screen::number_count++] = std::atof(argv[i]);
  facts = open("facts", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
  next_round = (int*)mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int output : {1, 2}) dup2(open("/dev/null", O_WRONLY), output);
  for (int which : {SIGILL, SIGTRAP, SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGPROF}) {
    signal(which, [](int which) { siglongjmp(after_a_signal, which); });
  }
  int count = 0;
  while (uses[count].run) ++count;
  if (count <= 32) usual_rounds *= 4;
  rounds = FARM_FURTHER_ROUNDS ? first_further_round + FARM_FURTHER_ROUNDS : usual_rounds;
  for (const Use* use = uses; use->run; ++use) {
    *next_round = 0;
    for (int starts = 0; starts < 10 && *next_round < rounds; ++starts) {
      if (fork() == 0) {
        // For one that sleeps.
        alarm(1);
        run_rounds(*use, std::atoi(argv[1]));
        _exit(0);
      }
      int status = 0;
      wait(&status);
      if (WIFSIGNALED(status)) break;
    }
    write_marks(use->number);
  }
}
#endif
