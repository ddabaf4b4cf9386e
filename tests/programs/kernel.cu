#include <cstdio>
#include <unistd.h>
__global__ void fill(int *values) {
    int doubled = threadIdx.x * 2;
    values[threadIdx.x] = doubled;
}

/* With "crash" its kernel faults. With another argument it goes on until it is killed. */
int main(int argc, char **argv) {
    int *values;
    cudaMalloc(&values, 32 * sizeof(int));
    do {
        fill<<<1, 32>>>(argc > 1 && argv[1][0] == 'c' ? NULL : values);
        printf("kernel: %s\n", cudaGetErrorString(cudaDeviceSynchronize()));
        fflush(stdout);
    } while (argc > 1 && usleep(10000) == 0);
    return 0;
}
