#include <toy/toy.h>
#include <cstdio>
#include <unistd.h>
int main() { sleep(1); if (answer() != 42) { std::printf("FAIL: at last the answer is %d\n", answer()); return 1; } }
