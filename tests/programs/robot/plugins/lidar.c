#include "../core/core.h"

int range(void);
int range(void) {
    return 100 + core_edition();
}
