#include "helper.hpp"
#include <cstdio>
#include <cstdlib>
#include <tiles/version.hpp>

void expect(const char* what, double actual, double expected) {
  if (actual == expected) return;
  std::printf("tiles " TILES_VERSION ": %s is %g, not %g\n", what, actual, expected);
  std::exit(1);
}
