#include "base/log.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static bool writes_to_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    AUTO_FREE char *ours = xformat("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return streq(stream, ours);
}

static struct buffer *errors;

void log_copy_errors(struct buffer *copy) {
    errors = copy;
}

void log_line(int priority, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    AUTO_FREE char *line = printable(text);
    if (errors && priority <= LOG_ERR)
        buffer_format(errors, "%s%s", errors->length ? " " : "", line);
    if (writes_to_journal())
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}
