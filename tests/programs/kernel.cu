#include <cstdio>

__global__ void fill(int *values) {
    int doubled = threadIdx.x * 2;
    values[threadIdx.x] = doubled;
}

int main() {
    int *values;
    cudaMalloc(&values, 32 * sizeof(int));
    fill<<<1, 32>>>(values);
    printf("kernel: %s\n", cudaGetErrorString(cudaDeviceSynchronize()));
    return 0;
}
