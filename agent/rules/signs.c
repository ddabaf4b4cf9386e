#include "rules/signs.h"

#include <ctype.h>

#define DEBUG_NODE "gpu.debug-access", "user.stale-login", "gpu.debug-node"

const struct sign signs[] = {
    {.text = "CUDBG_ERROR_INVALID_DEVICE", .suspects = {DEBUG_NODE, "gpu.access"}},
    /* One wording of this error blames X, wrongly. */
    {.text = "CUDBG_ERROR_INITIALIZATION_FAILURE", .suspects = {DEBUG_NODE, "display.watchdog"}},
    {.text = "GPU debugging features are disabled", .suspects = {DEBUG_NODE}},
    {.text = "_DEVICES_WATCHDOGGED", .suspects = {"display.watchdog"}},
    {.text = "the launch timed out", .suspects = {"display.watchdog", "gpu.timeouts"}},
    {.text = "CUDBG_ERROR_INCOMPATIBLE_API", .suspects = {"cuda.versions", "cuda.driver"}},
    {.text = "INCOMPATIBLE_DISPLAY_DRIVER", .suspects = {"cuda.versions", "cuda.driver"}},
    {.text = "driver version is insufficient", .suspects = {"cuda.versions", "cuda.driver", "program.cuda-runtime"}},
    {.text = "CUDBG_ERROR_COMMUNICATION_FAILURE", .suspects = {"debugger.tmpdir"}},
    {.text = "Error creating temporary directory", .suspects = {"debugger.tmpdir"}},
    {.text = "cuda-gdb.lock", .suspects = {"debugger.tmpdir"}},
    {.text = "CUDBG_ERROR_ATTACH_NOT_POSSIBLE", .suspects = {"host.software-preemption"}},
    {.text = "NvRmMemInitNvmap failed", .suspects = {"gpu.access", "user.stale-login", "gpu.driver"}},
    {.text = "error type 196626", .suspects = {"gpu.access", "user.stale-login", "gpu.driver"}},
    {.text = "no CUDA-capable device", .suspects = {"gpu.access", "gpu.driver", "user.stale-login"}},
    {.text = "Could not find CUDA Debugger back-end", .suspects = {"debugger.backend"}},
    {.text = "is not compatible with cuda-gdbserver version", .suspects = {"debugger.host-version"}},
    {.text = "Can't kill process", .suspects = {"debugger.host-version"}},
    {.text = "Server doesn't support CUDA", .suspects = {"debugger.server"}},
    {.text = "cuda-gdbserver: command not found", .suspects = {"debugger.server", "cuda.toolkit"}},
    {.text = "cuda-gdb: command not found", .suspects = {"cuda.toolkit"}},
    {.text = "cuda-gdb: error while loading shared libraries", .suspects = {"debugger.server"}},
    {.text = "cuda-gdbserver: error while loading shared libraries", .suspects = {"debugger.server"}},
    {.text = "libcuda.so.1: cannot open shared object file", .suspects = {"cuda.driver"}},
    {.text = "error while loading shared libraries", .suspects = {"program.libraries"}},
    {.text = "not found (required by", .suspects = {"program.libraries"}},
    {.text = "Exec format error", .suspects = {"program.arch"}},
    {.text = "no kernel image is available", .suspects = {"program.sm"}},
    {.text = "compiled with an unsupported toolchain", .suspects = {"program.sm", "cuda.versions"}},
    {.text = "Build ID mismatch", .suspects = {"program.stale"}},
    {.text = "ptrace: Operation not permitted", .suspects = {"kernel.ptrace"}},
    {.text = "No symbol table is loaded", .suspects = {"program.host-debug"}, .weak = true},
    {.text = "No debugging symbols found", .suspects = {"program.host-debug"}, .weak = true},
    {.text = "which has no line number information",
     .suspects = {"program.device-debug", "program.host-debug"},
     .weak = true},
    {.text = "from remote target", .suspects = {"host.sysroot"}, .weak = true},
    {.text = "File transfers from remote targets can be slow", .suspects = {"host.sysroot"}, .weak = true},
    {.text = "break_on_launch application", .suspects = {"host.break-on-launch"}, .weak = true},
    {.text = "break_on_launch all", .suspects = {"host.break-on-launch"}, .weak = true},
    {.text = "/session1/elf.", .suspects = {"host.break-on-launch"}, .at_least = 10, .weak = true},
    {.text = ">= num_cores =", .suspects = {"cpu.offline"}, .harmless = "The power mode keeps some cores offline."},
    {.text = "_dl_catch_exception", .harmless = "A stop inside the loader while it opens a library. Continue."},
    {.text = ".debug from remote target",
     .harmless = "gdb looks for separate debug files that were never installed. This is noise."},
    {.text = "Missing separate debuginfo", .harmless = "System libraries come without debug files. This is noise."},
    {0},
};
_Static_assert(COUNT(signs) <= MAX_SIGNS, "the scanner has a counter for each sign");

/* Longer than any sign. */
enum { OVERLAP = 64 };

/* Whether the character is part of a terminal's escape sequence, or of a C escape as MI logs have them. */
static bool is_escaped(struct sign_scanner *scanner, unsigned char character) {
    bool octal = character >= '0' && character <= '7';
    if (scanner->mode == IN_OCTAL && !octal)
        scanner->mode = IN_TEXT;
    switch (scanner->mode) {
    case IN_BACKSLASH:
        scanner->octal_value = character - '0';
        scanner->octal_digits = 1;
        scanner->mode = octal ? IN_OCTAL : character == 'e' ? IN_ESCAPE : character == '\\' ? IN_BACKSLASH : IN_TEXT;
        return octal || character == 'e' || character == 'n' || character == 'r' || character == 't';
    case IN_OCTAL:
        scanner->octal_value = scanner->octal_value * 8 + (character - '0');
        if (++scanner->octal_digits == 3)
            scanner->mode = scanner->octal_value == 033 ? IN_ESCAPE : IN_TEXT;
        return true;
    case IN_ESCAPE:
        scanner->mode = character == '[' || character == '(' ? IN_COLOUR : IN_TEXT;
        return scanner->mode == IN_COLOUR;
    case IN_COLOUR:
        if (character >= 0x40)
            scanner->mode = IN_TEXT;
        return true;
    default:
        scanner->mode = character == '\\' ? IN_BACKSLASH : character == 033 ? IN_ESCAPE : IN_TEXT;
        return false;
    }
}

/* Counts the matches that end past the first `old` characters of the window. */
static uint64_t count_sign(const struct buffer *window, size_t old, const char *text) {
    char pattern[OVERLAP];
    size_t length = 0;
    for (; *text; text++)
        if (isalnum((unsigned char)*text))
            pattern[length++] = (char)tolower((unsigned char)*text);
    uint64_t count = 0;
    const char *end = window->data + window->length;
    for (const char *at = window->data + (old >= length ? old - length + 1 : 0);
         (at = memmem(at, (size_t)(end - at), pattern, length)); at++)
        count++;
    return count;
}

void signs_scan(struct sign_scanner *scanner, const char *data, size_t length) {
    size_t old = scanner->window.length;
    /* Without its NULs and its other bytes, UTF-16 reads as UTF-8 does, even where a log has both. */
    for (const unsigned char *at = (const unsigned char *)data; at && at < (const unsigned char *)data + length; at++)
        if (*at && !is_escaped(scanner, *at) && isalnum(*at))
            buffer_add_char(&scanner->window, tolower(*at));
    buffer_add(&scanner->window, "", 0);
    for (size_t i = 0; signs[i].text; i++)
        scanner->counts[i] += count_sign(&scanner->window, old, signs[i].text);
    buffer_drop(&scanner->window, scanner->window.length - min_size(scanner->window.length, OVERLAP));
    if (!length)
        buffer_free(&scanner->window);
}
