/* Linked into a program in place of libcudart, which needs more of a driver than ours has: what nvcc's code for
 * <<<...>>> calls, and a few functions more. As the real one, it loads libcuda and the modules at the first call. */
#include <dlfcn.h>
#include <stddef.h>

#include "message.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { MAX_KERNELS = 1024, HOST_TO_DEVICE = 1, INSUFFICIENT_DRIVER = 35 };

struct kernel {
    const void *stub;
    const char *name;
    const void *image;
    void *module, *function;
};

static struct {
    void *driver;
    int failure;
    struct kernel kernels[MAX_KERNELS];
    size_t count, loaded;
} runtime;

static __thread struct dim next_grid, next_block;

#define DRIVER(name, parameters, ...) ((int(*) parameters)dlsym(runtime.driver, #name))(__VA_ARGS__)

static int open_driver(void) {
    void *context = NULL;
    runtime.driver = dlopen("libcuda.so.1", RTLD_NOW);
    int result = runtime.driver ? DRIVER(cuInit, (unsigned), 0) : INSUFFICIENT_DRIVER;
    return result ? result : DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
}

/* The kernels of one file are registered one after another, and share a module. */
static int load(struct kernel *kernel) {
    int result = CUDA_SUCCESS;
    if (kernel > runtime.kernels && kernel[-1].image == kernel->image)
        kernel->module = kernel[-1].module;
    else
        result = DRIVER(cuModuleLoadDataEx, (void **, const void *, unsigned, void *, void *), &kernel->module,
                        kernel->image, 0, NULL, NULL);
    return result ? result
                  : DRIVER(cuModuleGetFunction, (void **, void *, const char *), &kernel->function, kernel->module,
                           kernel->name);
}

static int prepare(void) {
    if (!runtime.driver && !runtime.failure)
        runtime.failure = open_driver();
    while (!runtime.failure && runtime.loaded < runtime.count)
        runtime.failure = load(&runtime.kernels[runtime.loaded++]);
    return runtime.failure;
}

const void *__cudaRegisterFatBinary(const void *const *wrapper) {
    return wrapper[1];
}

void __cudaRegisterFunction(const void *image, const void *stub, const char *name) {
    runtime.kernels[runtime.count++] = (struct kernel){.stub = stub, .name = name, .image = image};
}

void __cudaRegisterVar(void) {
}

void __cudaRegisterFatBinaryEnd(void) {
}

void __cudaUnregisterFatBinary(void) {
}

char __cudaInitModule(void) {
    return 0;
}

unsigned __cudaPushCallConfiguration(struct dim grid, struct dim block) {
    next_grid = grid;
    next_block = block;
    return 0;
}

int __cudaPopCallConfiguration(struct dim *grid, struct dim *block) {
    *grid = next_grid;
    *block = next_block;
    return CUDA_SUCCESS;
}

int cudaLaunchKernel(const void *stub, struct dim grid, struct dim block, void **arguments) {
    const struct kernel *kernel = runtime.kernels;
    while (kernel->stub != stub)
        kernel++;
    return prepare()
               ? runtime.failure
               : DRIVER(cuLaunchKernel,
                        (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                         void **),
                        kernel->function, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, NULL, arguments, NULL);
}

int cudaDeviceSynchronize(void) {
    return prepare() ? runtime.failure : ((int (*)(void))dlsym(runtime.driver, "cuCtxSynchronize"))();
}

int cudaMalloc(void **address, size_t size) {
    return prepare() ? runtime.failure : DRIVER(cuMemAlloc_v2, (void **, size_t), address, size);
}

int cudaMemcpy(void *to, const void *from, size_t size, int direction) {
    return prepare()                     ? runtime.failure
           : direction == HOST_TO_DEVICE ? DRIVER(cuMemcpyHtoD_v2, (void *, const void *, size_t), to, from, size)
                                         : DRIVER(cuMemcpyDtoH_v2, (void *, const void *, size_t), to, from, size);
}

const char *cudaGetErrorString(int error) {
    return error == CUDA_SUCCESS                   ? "no error"
           : error == INSUFFICIENT_DRIVER          ? "CUDA driver version is insufficient for CUDA runtime version"
           : error == CUDA_ERROR_NO_DEVICE         ? "no CUDA-capable device is detected"
           : error == CUDA_ERROR_NO_BINARY_FOR_GPU ? "no kernel image is available for execution on the device"
           : error == CUDA_ERROR_ILLEGAL_ADDRESS   ? "an illegal memory access was encountered"
                                                   : "unknown error";
}
