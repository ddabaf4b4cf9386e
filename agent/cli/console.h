/* What the person at the terminal sees and types. */
#pragma once

#include "options.h"
#include "report/report.h"

enum { EXIT_READY = 0, EXIT_BLOCKED = 1, EXIT_TROUBLE = 2, EXIT_UNKNOWN = 3 };

struct text_style console_style(FILE *stream, bool verbose);
/* Prints a report as the options ask, and returns the exit code for its verdict. */
int console_report(const json_t *report, const struct options *options);
int verdict_code(const json_t *report);
/* Prints the checks of an array that are at least this pressing, on standard error. */
void console_checks(const json_t *checks, enum state least);
/* Prints a line that has the board's text in it. */
void console_line(const char *format, ...) PRINTF(1);
/* Prints an array of rows, each an array of strings, in columns. The first row is the heading. */
void console_table(FILE *to, const json_t *rows);
/* Opens a file, which may be a pipe; null or "-" is standard input. Returns -1 after saying why. */
int console_open_input(const char *path);

/* A bar on standard error, shown only on a terminal and only once a transfer proves long. */
struct progress {
    const char *label;
    int64_t next_draw;
    bool shown;
};
struct progress progress_begin(const char *label);
void progress_draw(struct progress *progress, double fraction, uint64_t bytes);
void progress_end(struct progress *progress);
