#include "filter.h"

#include <ctype.h>
#include <errno.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

enum { MAX_CONDITIONS = 6 };

/* An action that needs a supervisor, or that we do not know, becomes a refusal. */
static uint32_t action_of(const json_t *rule, const char *key, const char *error_key) {
    const char *name = json_get_text(rule, key);
    json_int_t error = json_object_get(rule, error_key) ? json_get_number(rule, error_key) : EPERM;
    return streq(name, "SCMP_ACT_ALLOW") || streq(name, "SCMP_ACT_LOG") ? SCMP_ACT_ALLOW
           : streq(name, "SCMP_ACT_TRAP")                               ? SCMP_ACT_TRAP
           : after_prefix(name, "SCMP_ACT_KILL")                        ? SCMP_ACT_KILL
                                                                        : SCMP_ACT_ERRNO(error);
}

static bool read_condition(const json_t *argument, struct scmp_arg_cmp *condition) {
    static const char *const names[] = {[SCMP_CMP_NE] = "NE",
                                        [SCMP_CMP_LT] = "LT",
                                        [SCMP_CMP_LE] = "LE",
                                        [SCMP_CMP_EQ] = "EQ",
                                        [SCMP_CMP_GE] = "GE",
                                        [SCMP_CMP_GT] = "GT",
                                        [SCMP_CMP_MASKED_EQ] = "MASKED_EQ"};
    *condition = (struct scmp_arg_cmp){.arg = (unsigned)json_get_number(argument, "index"),
                                       .datum_a = (scmp_datum_t)json_get_number(argument, "value"),
                                       .datum_b = (scmp_datum_t)json_get_number(argument, "valueTwo")};
    for (size_t i = 0; i < COUNT(names); i++)
        if (streq(after_prefix(json_get_text(argument, "op"), "SCMP_CMP_"), names[i]))
            condition->op = (enum scmp_compare)i;
    return condition->op != 0;
}

static int add_rule(scmp_filter_ctx filter, uint32_t action, int call, const json_t *arguments) {
    struct scmp_arg_cmp conditions[MAX_CONDITIONS];
    unsigned count = 0;
    bool repeats = false;
    JSON_FOREACH(argument, arguments) {
        if (count == MAX_CONDITIONS || !read_condition(argument, &conditions[count]))
            return -EINVAL;
        for (unsigned i = 0; i < count; i++)
            repeats |= conditions[i].arg == conditions[count].arg;
        count++;
    }
    /* runc takes several conditions on one argument to mean any of them. */
    int r = repeats ? 0 : seccomp_rule_add_array(filter, action, call, count, conditions);
    for (unsigned i = 0; repeats && r == 0 && i < count; i++)
        r = seccomp_rule_add_array(filter, action, call, 1, &conditions[i]);
    return r;
}

/* Without these, a 32-bit program of the image would be killed at its first call. libseccomp refuses the processor that
 * it has already, and one of the other byte order. */
static void add_architectures(scmp_filter_ctx filter, const json_t *names) {
    JSON_FOREACH(name, names) {
        AUTO_FREE char *word = xstrdup(after_prefix(json_string_value(name), "SCMP_ARCH_"));
        for (char *at = word; at && *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (word && seccomp_arch_resolve_name(word))
            seccomp_arch_add(filter, seccomp_arch_resolve_name(word));
    }
}

int filter_compile(const json_t *profile, struct entry_plan *plan) {
    if (!json_is_object(profile))
        return 0;
    uint32_t usual = action_of(profile, "defaultAction", "defaultErrnoRet");
    /* glibc falls back from a call that is newer than the profile only on ENOSYS. */
    usual = usual == SCMP_ACT_ERRNO(EPERM) ? SCMP_ACT_ERRNO(ENOSYS) : usual;
    scmp_filter_ctx filter = seccomp_init(usual);
    int r = 0;
    if (!filter)
        return -EINVAL;
    add_architectures(filter, json_object_get(profile, "architectures"));
    JSON_FOREACH(rule, json_object_get(profile, "syscalls")) {
        uint32_t action = action_of(rule, "action", "errnoRet");
        JSON_FOREACH(name, json_object_get(rule, "names")) {
            int call = json_is_string(name) ? seccomp_syscall_resolve_name(json_string_value(name)) : __NR_SCMP_ERROR;
            /* Profiles name the calls of every processor. */
            if (r == 0 && action != usual && call != __NR_SCMP_ERROR)
                r = add_rule(filter, action, call, json_object_get(rule, "args"));
        }
    }
    AUTO_CLOSE int file = memfd_create("filter", MFD_CLOEXEC);
    if (r == 0 && (r = seccomp_export_bpf(filter, file)) == 0) {
        ssize_t size = pread(file, plan->filter, sizeof plan->filter, 0);
        plan->filter_length = (unsigned short)((size_t)size / sizeof *plan->filter);
        r = size > 0 && size == lseek(file, 0, SEEK_END) ? 0 : -E2BIG;
    }
    seccomp_release(filter);
    return r;
}
