/* Stands in for libcuda: the calls that the trial makes. /etc/double-fault picks a failure. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static int fault_is(const char *name) {
    char line[32] = "";
    FILE *file = fopen("/etc/double-fault", "r");
    int same = file && fgets(line, sizeof line, file) && strncmp(line, name, strlen(name)) == 0;
    if (file)
        fclose(file);
    return same;
}

int cuInit(unsigned flags) {
    if (fault_is("hang"))
        pause();
    if (fault_is("crash"))
        abort();
    /* As the real one, it needs the nodes. */
    return flags || access("/dev/nvgpu/igpu0/ctrl", R_OK | W_OK) < 0 ? 100 : 0;
}

int cuGetErrorName(int error, const char **name) {
    *name = error == 100 ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_INVALID_VALUE";
    return 0;
}

int cuDriverGetVersion(int *version) {
    *version = 12090;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? 8 : attribute == 76 ? 7 : attribute == 90;
    return device;
}

int cuDevicePrimaryCtxRetain(const char **context, int device) {
    *context = "context";
    return device;
}

int cuCtxSetCurrent(const char *context) {
    return strcmp(context, "context") != 0;
}

int cuModuleLoadDataEx(const char **module, const char *ptx) {
    FILE *copy = getenv("DOUBLE_PTX") ? fopen(getenv("DOUBLE_PTX"), "w") : NULL;
    if (copy) {
        fputs(ptx, copy);
        fclose(copy);
    }
    *module = ptx;
    return 0;
}

int cuModuleGetFunction(const char **function, const char *module, const char *name) {
    *function = strstr(module, name);
    return !*function;
}

int cuLaunchKernel(const char *function) {
    return !function;
}

int cuCtxSynchronize(void) {
    return 0;
}
