/* Asks the driver about itself and runs an empty kernel. CUDA is no build dependency, so the few calls of its driver
 * API are declared here. */
#include <dlfcn.h>
#include <unistd.h>

#include "probe/proof.h"

enum { ATTRIBUTE_TIMEOUT = 17, ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76, ATTRIBUTE_PREEMPTION = 90 };
enum { JIT_DEBUG_INFO = 11 };

/* Old enough for CUDA 8, and later drivers compile it too. */
static const char kernel_ptx[] = ".version 4.2\n"
                                 ".target sm_53\n"
                                 ".address_size 64\n"
                                 ".visible .entry jetson_debug_proof() { ret; }\n";

static void *look_up(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) {
        printf("libcuda has no %s\n", name);
        exit(1);
    }
    return symbol;
}

static void require(void *library, const char *call, int result) {
    if (result == 0)
        return;
    const char *name = NULL;
    ((int (*)(int, const char **))look_up(library, "cuGetErrorName"))(result, &name);
    printf("%s failed with %s (%d)\n", call, name ? name : "an unknown error", result);
    exit(1);
}

#define CALL(name, parameters, ...) require(library, #name, ((int(*) parameters)look_up(library, #name))(__VA_ARGS__))

static int attribute(void *library, int device, int which) {
    int value = 0;
    CALL(cuDeviceGetAttribute, (int *, int, int), &value, which, device);
    return value;
}

int trial_main(const char *libcuda) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    void *library = dlopen(libcuda, RTLD_NOW);
    if (!library) {
        printf("%s\n", dlerror());
        return 1;
    }
    int version = 0;
    int device = 0;
    CALL(cuInit, (unsigned), 0);
    CALL(cuDriverGetVersion, (int *), &version);
    CALL(cuDeviceGet, (int *, int), &device, 0);
    int sm = attribute(library, device, ATTRIBUTE_MAJOR) * 10 + attribute(library, device, ATTRIBUTE_MINOR);
    printf("driver-facts %d.%d %d %d %d\n", version / 1000, version % 1000 / 10, sm,
           attribute(library, device, ATTRIBUTE_TIMEOUT), attribute(library, device, ATTRIBUTE_PREEMPTION));

    void *context = NULL;
    void *module = NULL;
    void *kernel = NULL;
    int options[] = {JIT_DEBUG_INFO};
    size_t values[] = {1};
    CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuModuleLoadDataEx, (void **, const void *, unsigned, int *, void *), &module, kernel_ptx, 1, options, values);
    CALL(cuModuleGetFunction, (void **, void *, const char *), &kernel, module, "jetson_debug_proof");
    CALL(cuLaunchKernel,
         (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **),
         kernel, 1, 1, 1, TRIAL_THREADS, 1, 1, 0, NULL, NULL, NULL);
    require(library, "cuCtxSynchronize", ((int (*)(void))look_up(library, "cuCtxSynchronize"))());
    puts("kernel-ran");
    /* What the driver does as it is unloaded is no part of the trial. */
    _exit(0);
}
