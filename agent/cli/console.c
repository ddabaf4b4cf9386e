#include "console.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

struct text_style console_style(FILE *stream, bool verbose) {
    const char *no_colour = getenv("NO_COLOR");
    return (struct text_style){.colour = isatty(fileno(stream)) && !(no_colour && *no_colour) &&
                                         !streq(getenv("TERM"), "dumb"),
                               .verbose = verbose};
}

int verdict_code(const json_t *report) {
    const char *verdict = json_get_text(report, "verdict");
    return streq(verdict, "ready") ? EXIT_READY : streq(verdict, "blocked") ? EXIT_BLOCKED : EXIT_UNKNOWN;
}

int console_report(const json_t *report, const struct options *options) {
    AUTO_BUFFER struct buffer text = {0};
    if (options->json)
        json_print(report);
    else
        report_text(report, console_style(stdout, options->verbose), &text);
    fputs(buffer_text(&text), stdout);
    return verdict_code(report);
}

void console_checks(const json_t *checks, enum state least) {
    AUTO_BUFFER struct buffer text = {0};
    report_text_checks(checks, least, console_style(stderr, false), &text);
    fputs(buffer_text(&text), stderr);
}

void console_line(const char *format, ...) {
    AUTO_FREE char *line = FORMATTED(format);
    AUTO_FREE char *safe = printable(line);
    puts(safe);
}

static char *cell(const json_t *row, size_t column) {
    const char *text = json_string_value(json_array_get(row, column));
    return printable(text ? text : "-");
}

void console_table(FILE *to, const json_t *rows) {
    size_t widths[8] = {0};
    size_t columns = min_size(json_array_size(json_array_get(rows, 0)), COUNT(widths));
    JSON_FOREACH(row, rows)
        for (size_t column = 0; column + 1 < columns; column++) {
            AUTO_FREE char *text = cell(row, column);
            widths[column] = strlen(text) > widths[column] ? min_size(strlen(text), 60) : widths[column];
        }
    JSON_FOREACH(row, rows)
        for (size_t column = 0; column < columns; column++) {
            AUTO_FREE char *text = cell(row, column);
            fprintf(to, "%-*s%s", (int)widths[column], text, column + 1 < columns ? "  " : "\n");
        }
}

int console_open_input(const char *path) {
    bool standard = !path || streq(path, "-");
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail("cannot read %s: %s", standard ? "standard input" : path, strerror(errno));
    if (isatty(fd))
        fputs("Paste the text, then press Ctrl-D on a line of its own.\n", stderr);
    return fd;
}

struct progress progress_begin(const char *label) {
    return (struct progress){.label = label, .next_draw = isatty(STDERR_FILENO) ? now_ms() + 400 : NO_DEADLINE};
}

void progress_draw(struct progress *progress, double fraction, uint64_t bytes) {
    static const char filled[] = "########################";
    if (now_ms() < progress->next_draw || wait_for(STDERR_FILENO, POLLOUT, 0) < 0)
        return;
    AUTO_FREE char *label = printable(progress->label);
    fraction = fraction > 1 ? 1 : fraction;
    fprintf(stderr, "\r%.30s [%-24.*s] %3.0f%% %.1f MB\033[K", label, (int)(fraction * 24), filled, fraction * 100,
            (double)bytes / 1e6);
    progress->shown = true;
    progress->next_draw = now_ms() + 100;
}

void progress_end(struct progress *progress) {
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
