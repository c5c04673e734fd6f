#include <toy/toy.h>
#include <cstdio>
int main() { std::printf("not with %d\n", answer()); return 77; }
