#include "core.h"

int core_edition(void) {
    int edition = 1;
    return edition;
}

void core_store(int *place, int value) {
    int doubled = value * 2;
    *place = doubled;
}
