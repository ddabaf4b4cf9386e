/* libcuda.so.1: as much of the driver API as the tests' programs and --prove call. */
#include <unistd.h>

#include "board.h"
#include "connection.h"
#include "hooks.h"
#include "image.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters): the API has them

struct function {
    uint64_t kernel;
    struct parameters parameters;
};

EXPORT int cuInit(unsigned flags) {
    if (board_has_quirk("hang"))
        pause();
    if (board_has_quirk("crash"))
        abort();
    return board_may_open("ctrl") && connection_open() ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

EXPORT int cuGetErrorName(int error, const char **name) {
#define NAMED(result) error == (result) ? #result
    *name = NAMED(CUDA_SUCCESS)
        : NAMED(CUDA_ERROR_OUT_OF_MEMORY)
        : NAMED(CUDA_ERROR_NO_DEVICE)
        : NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU)
        : NAMED(CUDA_ERROR_INVALID_PTX)
        : NAMED(CUDA_ERROR_NOT_FOUND) : NAMED(CUDA_ERROR_ILLEGAL_ADDRESS) : "CUDA_ERROR_INVALID_VALUE";
    return CUDA_SUCCESS;
}

EXPORT int cuDriverGetVersion(int *version) {
    *version = 12090;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGet(int *device, int ordinal) {
    *device = 0;
    return ordinal ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

EXPORT int cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum { TIMEOUT = 17, MAJOR = 75, MINOR = 76, PREEMPTION = 90 };
    int sm = board_sm();
    *value = attribute == MAJOR     ? sm / 10
             : attribute == MINOR   ? sm % 10
             : attribute == TIMEOUT ? board_has_watchdog()
                                    : attribute == PREEMPTION && sm >= 60;
    return CUDA_SUCCESS;
}

EXPORT int cuDevicePrimaryCtxRetain(void **context, int device) {
    static bool made;
    *context = &made;
    if (made)
        return CUDA_SUCCESS;
    made = true;
    hooks_start();
    return connection_call(&(struct call){.kind = CALL_CONTEXT}, NULL, NULL);
}

EXPORT int cuCtxSetCurrent(void *context) {
    return CUDA_SUCCESS;
}

EXPORT int cuModuleLoadDataEx(uint64_t *module, const void *image, unsigned count, void *options, void *values) {
    AUTO_BUFFER struct buffer cubin = {0};
    AUTO_FILE FILE *copy = getenv("DOUBLE_PTX") ? fopen(getenv("DOUBLE_PTX"), "we") : NULL;
    if (copy)
        fputs(image, copy);
    int result = image_to_cubin(image, &cubin);
    struct call call = {.kind = CALL_LOAD, .length = cubin.length};
    result = result ? result : connection_call(&call, cubin.data, NULL);
    *module = call.handle;
    return result;
}

EXPORT int cuModuleGetFunction(struct function **function, uint64_t module, const char *name) {
    AUTO_BUFFER struct buffer parameters = {0};
    struct call call = {.kind = CALL_FUNCTION, .handle = module, .length = strlen(name) + 1};
    int result = connection_call(&call, name, &parameters);
    if (result)
        return result;
    *function = xzalloc(sizeof **function);
    (*function)->kernel = call.handle;
    memcpy(&(*function)->parameters, parameters.data, sizeof(struct parameters));
    return CUDA_SUCCESS;
}

EXPORT int cuLaunchKernel(const struct function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                          void **arguments, void **extra) {
    const struct parameters *parameters = &function->parameters;
    char bytes[PARAMETER_BYTES] = "";
    for (uint32_t i = 0; i < parameters->count; i++)
        memcpy(bytes + parameters->offsets[i], arguments[i], parameters->sizes[i]);
    return connection_call(&(struct call){.kind = CALL_LAUNCH,
                                          .handle = function->kernel,
                                          .length = sizeof bytes,
                                          .grid = {grid_x, grid_y, grid_z},
                                          .block = {block_x, block_y, block_z}},
                           bytes, NULL);
}

EXPORT int cuCtxSynchronize(void) {
    return connection_call(&(struct call){.kind = CALL_SYNCHRONIZE}, NULL, NULL);
}

EXPORT int cuMemAlloc_v2(uint64_t *address, size_t size) {
    struct call call = {.kind = CALL_ALLOCATE, .size = size};
    int result = connection_call(&call, NULL, NULL);
    *address = call.handle;
    return result;
}

EXPORT int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) {
    return connection_call(&(struct call){.kind = CALL_WRITE, .handle = to, .length = size}, from, NULL);
}

EXPORT int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) {
    AUTO_BUFFER struct buffer bytes = {0};
    int result = connection_call(&(struct call){.kind = CALL_READ, .handle = from, .size = size}, NULL, &bytes);
    if (!result)
        memcpy(to, bytes.data, size);
    return result;
}
// NOLINTEND(misc-unused-parameters)
