#include "wire/detached.h"

#include <string.h>

#include "base/digest.h"
#include "base/memory.h"

char *detached_prefix(const char *state) {
    return xformat("@jetson-debug/%.12s/", digest_of(state, strlen(state)).hex);
}
