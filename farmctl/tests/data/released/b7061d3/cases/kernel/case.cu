#include <toy/kernel.h>
template __global__ void toy::kernel(int*);
