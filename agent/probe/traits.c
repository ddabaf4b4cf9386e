#include "probe/traits.h"

#include <string.h>

#include "base/text.h"

static bool is_at_least(struct version version, int major, int minor) {
    return version.parts && version_compare(version, (struct version){2, major, minor, 0}) >= 0;
}

struct gdb_traits traits_of(struct version release, struct version gdb) {
    return (struct gdb_traits){.release = release,
                               .gdb = gdb,
                               .starti = is_at_least(gdb, 8, 1),
                               .unix_sockets = is_at_least(gdb, 8, 3),
                               .pipe = is_at_least(gdb, 9, 1),
                               .compares_programs = is_at_least(gdb, 10, 1),
                               .software_preemption = release.parts && !is_at_least(release, 13, 1)};
}

/* The first two parts of the first number. */
static struct version number_in(const char *text) {
    struct version number = version_parse(text ? text + strcspn(text, "0123456789") : NULL, NULL);
    return number.parts >= 2 ? (struct version){2, number.major, number.minor, 0} : (struct version){0};
}

struct gdb_traits traits_read(const char *answer) {
    const char *gnu = strstr(answer, "GNU gdb");
    /* A distribution puts its own name and numbers in brackets before the version. */
    const char *bracket = gnu ? memrchr(gnu, ')', strcspn(gnu, "\n")) : NULL;
    struct gdb_traits traits = traits_of(number_in(strstr(answer, "NVIDIA (R)")), number_in(bracket ? bracket : gnu));
    const char *built_for =
        after_prefix(strstr(answer, "gdbserver was configured as \""), "gdbserver was configured as \"");
    traits.arm64 = strstr(answer, "set architecture aarch64") || after_prefix(built_for, "aarch64");
    traits.x86_64 = strstr(answer, "set architecture i386:x86-64") || after_prefix(built_for, "x86_64");
    return traits;
}

bool traits_know(const struct gdb_traits *traits, const char *architecture) {
    return streq(architecture, "aarch64") ? traits->arm64 : !streq(architecture, "x86-64") || traits->x86_64;
}

char *traits_without_lines(const struct gdb_traits *traits, const char *command, const char *pattern) {
    return !traits->pipe || strchr(command, '|')
               ? xstrdup(command)
               : xformat("pipe %s | trap '' INT; while IFS= read -r line; do case $line in %s) ;; "
                         "warning:*) printf '%%s\\n' \"$line\" >&2;; *) printf '%%s\\n' \"$line\";; esac; done",
                         command, pattern);
}
