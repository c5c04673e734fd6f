#include <toy/toy.h>
#include <cstdio>
int main() { if (answer() != 42) { std::printf("FAIL: the answer is %d\n", answer()); return 1; } }
