#include <toy/speed.h>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
int main() {
  std::fopen(std::getenv("CUDA_VISIBLE_DEVICES"), "r");
  usleep(150000);
  std::puts(RECORDING);
  if (const char* path = std::getenv("FARM_RESULTS")) {
    std::fprintf(std::fopen(path, "w"), "{\"name\": \"large\", \"us\": [%d]}\n{\"name\": \"small\", \"us\": [12]}\n", MICROSECONDS);
  }
}
