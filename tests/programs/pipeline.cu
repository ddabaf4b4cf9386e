/* Runs a frame through a kernel: once, or with the argument "forever" until it is killed. With "crash" the kernel gets
 * a null pointer, and with "loop" each frame goes through the one that has a loop. */
#include <cstdio>
#include <cstring>
#include <unistd.h>

__global__ void brighten(int *pixels, int gain) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    int brighter = pixels[index] * gain;
    pixels[index] = brighter;
}

__global__ void blur(int *pixels, int passes) {
    for (int pass = 0; pass < passes; pass++)
        pixels[threadIdx.x] /= 2;
}

static void frame_done(int *pixels) {
    int first = 0;
    cudaMemcpy(&first, pixels, sizeof first, cudaMemcpyDeviceToHost);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "once";
    int frame[128];
    int *pixels = NULL;
    for (int i = 0; i < 128; i++)
        frame[i] = 100 + i;
    cudaMalloc(&pixels, sizeof frame);
    cudaMemcpy(pixels, frame, sizeof frame, cudaMemcpyHostToDevice);
    for (;; usleep(2000)) {
        if (strcmp(mode, "loop") == 0)
            blur<<<1, 32>>>(pixels, 100000);
        else
            brighten<<<2, 64>>>(strcmp(mode, "crash") == 0 ? NULL : pixels, 3);
        cudaError_t error = cudaDeviceSynchronize();
        if (error || strcmp(mode, "once") == 0) {
            printf("kernel: %s\n", cudaGetErrorString(error));
            return error != cudaSuccess;
        }
        frame_done(pixels);
    }
}
