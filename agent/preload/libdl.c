/* Stands in for libdl while our preloaded libraries are linked, and is never loaded. From glibc 2.34 the linker would
 * bind dlsym() to a version that no earlier glibc has. With this it binds to none, which every glibc accepts. */
#include <stddef.h>

void *dlsym(void *handle, const char *name);
void *dlsym(__attribute__((unused)) void *handle, __attribute__((unused)) const char *name) {
    return NULL;
}
