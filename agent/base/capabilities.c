#include "base/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t capabilities_permitted(void) {
    struct __user_cap_data_struct sets[2] = {{0}};
    syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets);
    return (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
}

bool capabilities_set(uint64_t permitted, uint64_t effective, uint64_t handed_on) {
    struct __user_cap_data_struct sets[] = {{effective, permitted, handed_on},
                                            {effective >> 32, permitted >> 32, handed_on >> 32}};
    bool done = syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets) == 0;
    for (unsigned long number = 0; done && number < 64; number++)
        done = !(handed_on >> number & 1) || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) == 0;
    return done;
}
