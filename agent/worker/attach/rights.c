#include "rights.h"

#include <linux/capability.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool rights_of_target(const void *target) {
    const struct process *process = target;
    uint32_t kept = 1 << CAP_SYS_PTRACE | (process->memory_is_roots ? 1 << CAP_DAC_OVERRIDE : 0);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{.effective = kept, .permitted = kept, .inheritable = kept}};
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || !identity_assume(&process->identity) || syscall(SYS_capset, &header, sets) < 0)
        return false;
    for (unsigned long number = 0; number < 32; number++)
        if (kept >> number & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0)
            return false;
    return true;
}
