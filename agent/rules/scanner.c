#include "rules/scanner.h"

#include <ctype.h>

#include "base/path.h"
#include "base/strv.h"
#include "base/text.h"

/* The first is longer than any text. A longer line is taken as several. */
enum { OVERLAP = 64, LINE_LIMIT = 1000, REACH = 7, MAX_LIBRARIES = 32, NAME_LIMIT = 100 };

static char *letters_of(const char *text) {
    char *letters = xzalloc(strlen(text) + 1);
    for (char *end = letters; *text; text++)
        if (isalnum((unsigned char)*text))
            *end++ = (char)tolower((unsigned char)*text);
    return letters;
}

/* Of the first four letters. */
static uint16_t *chain_of(struct sign_scanner *scanner, const char *letters) {
    uint32_t start = 0;
    memcpy(&start, letters, sizeof start);
    return &scanner->first[(start * 2654435761U) >> 20];
}

static void hit(struct sign_scanner *scanner, const struct pattern *pattern) {
    *VEC_ADD(scanner->hits) = (size_t)(pattern - scanner->patterns.items);
}

static void add_patterns(struct sign_scanner *scanner, const struct sign *sign, int kind, const char *list) {
    FOREACH_IN(text, strv_of(list, "|")) {
        struct pattern *pattern = VEC_ADD(scanner->patterns);
        *pattern = (struct pattern){.sign = sign, .kind = kind, .letters = letters_of(text)};
        pattern->text =
            xformat("%s%s", kind == PATTERN_NUMBER && isdigit((unsigned char)*text) ? "CUDA error " : "", text);
        if (kind == PATTERN_TEXT || kind == PATTERN_WITH || kind == PATTERN_SUCCESS) {
            pattern->next = *chain_of(scanner, pattern->letters);
            *chain_of(scanner, pattern->letters) = (uint16_t)scanner->patterns.count;
        }
    }
}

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

static bool is_among(const char *word, const char *list) {
    AUTO_FREE char *spaced = xformat(" %s ", word);
    return strstr(list, spaced);
}

static bool is_cuda_word(const char *word) {
    static const char *const starts[] = {"cuinit",   "cugraphics", "cudevice", "cuctx", "cumem",
                                         "cumodule", "culaunch",   "custream", "cupti", "cudbg",
                                         "pycuda",   "cupy",       "cublas",   "cudnn"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (after_prefix(word, starts[i]))
            return true;
    return strstr(word, "cuda");
}

/* Whether the words before a number say that it is an error. A small one could as well be a count of devices. */
static bool is_error_number(const struct strv *words, size_t at, unsigned long number) {
    /* TensorRT has: Cuda Error in FUNCTION: 2. */
    const char *before = at > 2 && streq(words->items[at - 2], "in") ? words->items[at - 3]
                         : at                                        ? words->items[at - 1]
                                                                     : "";
    if (at + 3 < words->count && streq(words->items[at + 1], "call") && streq(words->items[at + 3], "cuinit"))
        return true;
    if (!is_among(before, number < 10 ? " error err "
                                      : " error err code status result returned return returns failed failure ") ||
        (at > 1 && is_among(words->items[at - 2], " exit zero ")) || is_among(words->items[0], " make gmake "))
        return false;
    for (size_t back = 1; back <= REACH && back <= at; back++)
        if (is_cuda_word(words->items[at - back]) || streq(words->items[at - back], "dev"))
            return true;
    return false;
}

static void count_numbers(struct sign_scanner *scanner, const struct strv *words, bool of_debugger) {
    const char *family = strstr(scanner->line.data, "cupti") ? "cupti" : of_debugger ? "cudbg" : "";
    for (size_t i = 0; i < words->count; i++) {
        char *end = NULL;
        unsigned long number = strtoul(words->items[i], &end, after_prefix(words->items[i], "0x") ? 16 : 10);
        AUTO_FREE char *wanted = !*end && is_error_number(words, i, number) ? xformat("%s%lu", family, number) : NULL;
        for (size_t n = 0; wanted && n < scanner->patterns.count; n++)
            if (scanner->patterns.items[n].kind == PATTERN_NUMBER && streq(scanner->patterns.items[n].letters, wanted))
                hit(scanner, &scanner->patterns.items[n]);
    }
}

static void count_phrases(struct sign_scanner *scanner, const char *line) {
    VEC_FOREACH(pattern, scanner->patterns) {
        regmatch_t match;
        if (pattern->kind != PATTERN_PHRASE || pattern->last_error)
            continue;
        if (!pattern->compiled &&
            regcomp(pattern->compiled = xzalloc(sizeof(regex_t)), pattern->sign->phrase, REG_EXTENDED) != 0)
            abort();
        if (regexec(pattern->compiled, line, 1, &match, 0) == 0) {
            hit(scanner, pattern);
            replace(&pattern->text, xstrndup(line + match.rm_so, (size_t)(match.rm_eo - match.rm_so)));
        }
    }
}

/* Finds the texts that end past the first `old` of the letters. */
static void count_texts(struct sign_scanner *scanner, const char *letters, size_t length, size_t old) {
    for (size_t at = 0; at + sizeof(uint32_t) <= length; at++)
        for (uint16_t next = *chain_of(scanner, letters + at); next;) {
            const struct pattern *pattern = &scanner->patterns.items[next - 1];
            const char *end = after_prefix(letters + at, pattern->letters);
            if (end && end > letters + old)
                hit(scanner, pattern);
            next = pattern->next;
        }
}

/* Some bindings print CUDA_ERROR_X as ERROR_X. Short names of that form are also Windows's and Vulkan's. */
static void count_bare_name(struct sign_scanner *scanner, const char *raw, bool of_cuda) {
    const char *name = strstr(raw, "ERROR_");
    size_t length = name && (name == raw || name[-1] != '_') ? strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") : 0;
    AUTO_FREE char *letters = length > (of_cuda ? 0 : strlen("ERROR_INVALID_HANDLE"))
                                  ? letters_of(PATH("cuda%.*s", (int)length, name))
                                  : NULL;
    if (letters)
        count_texts(scanner, letters, strlen(letters), 0);
}

/* The name before the loader's complaint takes the place of the general signs, unless an exact one has that name. */
static void count_library(struct sign_scanner *scanner, const char *raw) {
    const char *empty = strstr(raw, ": file too short");
    const char *end = empty ? empty : strstr(raw, ": cannot open shared object");
    const char *start = end;
    while (start && start > raw && (isalnum((unsigned char)start[-1]) || strchr("._+-", start[-1])))
        start--;
    AUTO_FREE char *name = end && end - start < NAME_LIMIT ? xstrndup(start, (size_t)(end - start)) : NULL;
    bool is_drivers = false;
    size_t kept = 0;
    if (!name || !strstr(name, ".so") || !isalnum((unsigned char)*name))
        return;
    VEC_FOREACH(index, scanner->hits) {
        const struct sign *sign = scanner->patterns.items[*index].sign;
        const char *suspect = sign ? sign->suspects[0] : NULL;
        is_drivers |= is_one_of(suspect, "cuda.driver debugger.backend");
        if (!sign || !sign->tolerable || !is_one_of(suspect, "program.libraries container.runtime"))
            scanner->hits.items[kept++] = *index;
    }
    const struct pattern *known = NULL;
    VEC_FOREACH(pattern, scanner->patterns)
        known = streq(pattern->library, name) ? pattern : known;
    if (!is_drivers && !known && scanner->libraries++ >= MAX_LIBRARIES)
        return;
    scanner->hits.count = kept;
    if (!is_drivers && !known) {
        struct pattern *added = VEC_ADD(scanner->patterns);
        *added = (struct pattern){empty ? &empty_library : &missing_library, PATTERN_LIBRARY,
                                  xformat("%s: %s", name, empty ? "file too short" : "cannot open shared object file"),
                                  xstrdup("")};
        added->library = TAKE(name);
        known = added;
    }
    if (!is_drivers)
        hit(scanner, known);
}

static void count_hits(struct sign_scanner *scanner) {
    enum severity severity =
        scanner->hits.count || scanner->has_warning ? severity_of(scanner->line.data) : SAYS_NOTHING;
    bool excused = false;
    VEC_FOREACH(index, scanner->hits)
        excused |= scanner->patterns.items[*index].sign && scanner->patterns.items[*index].sign->excuses;
    VEC_FOREACH(index, scanner->hits) {
        struct pattern *pattern = &scanner->patterns.items[*index];
        if (pattern->kind == PATTERN_SUCCESS) {
            scanner->last_success = scanner->lines;
        } else if (!excused || pattern->sign->excuses || pattern->kind == PATTERN_WITH) {
            pattern->count++;
            *(severity == WARNS ? &pattern->last_warning : &pattern->last_error) = scanner->lines;
            scanner->has_warning |= severity == WARNS;
        }
    }
    if (severity == FAILS && !excused)
        scanner->last_failure = scanner->lines;
    scanner->hits.count = 0;
}

static void end_line(struct sign_scanner *scanner) {
    const char *line = buffer_text(&scanner->line);
    struct buffer *window = &scanner->window;
    if (!*line)
        return;
    scanner->lines++;
    count_texts(scanner, window->data, window->length, scanner->before);
    buffer_drop(window, window->length - min_size(window->length, OVERLAP));
    scanner->before = window->length;
    /* As in: Failed to suspend device (dev=0, error=10). */
    bool of_debugger = strstr(line, "cudbg") || (strstr(line, "failed to") && strstr(line, " dev 0 "));
    bool of_cuda = of_debugger || strstr(line, "gpu api call");
    if (of_cuda || strstr(line, "cu") || strstr(line, "debugging")) {
        AUTO_STRV struct strv words = strv_of(line, " ");
        AUTO_FREE char *letters = letters_of(line);
        bool of_system = false;
        STRV_FOREACH(word, words) {
            of_cuda |= is_cuda_word(*word);
            of_system |= streq(*word, "so") || streq(*word, "usr") || streq(*word, "vdso") || streq(*word, "dso");
        }
        /* A file or a command with such a name is not CUDA speaking. */
        bool is_error = strstr(line, "err") || strstr(line, "fail") || strstr(line, "cuda out of");
        VEC_FOREACH(pattern, scanner->patterns)
            if ((pattern->kind == PATTERN_NEAR_CUDA ? of_cuda && is_error
                                                    : pattern->kind == PATTERN_NOT_OF_SYSTEM && !of_system) &&
                strstr(letters, pattern->letters))
                hit(scanner, pattern);
        if (of_cuda)
            count_numbers(scanner, &words, of_debugger);
    }
    if (strstr(line, "cuda") || strstr(line, "gpu") || strstr(line, "nvidia") || strstr(line, "compute capability") ||
        strstr(line, "on channel") || strstr(line, "killed"))
        count_phrases(scanner, line);
    count_bare_name(scanner, buffer_text(&scanner->raw), of_cuda);
    count_library(scanner, buffer_text(&scanner->raw));
    count_hits(scanner);
    buffer_clear(&scanner->raw);
    buffer_clear(&scanner->line);
}

static void take_character(struct sign_scanner *scanner, unsigned char character) {
    bool ends_line = character == '\n' || character == '\r' || (scanner->mode == IN_BACKSLASH && character == 'n');
    bool escaped = is_escaped(scanner, character);
    struct buffer *line = &scanner->line;
    if (!escaped && scanner->mode == IN_TEXT && (line->length || isalnum(character)) &&
        scanner->raw.length < 2 * (size_t)LINE_LIMIT)
        buffer_add_char(&scanner->raw, character);
    if (!escaped && isalnum(character)) {
        buffer_add_char(&scanner->window, tolower(character));
        buffer_add_char(line, tolower(character));
    } else if (!escaped && scanner->mode == IN_TEXT && line->length && line->data[line->length - 1] != ' ') {
        buffer_add_char(line, ' ');
    }
    if (ends_line || line->length >= LINE_LIMIT)
        end_line(scanner);
}

static void add_all_patterns(struct sign_scanner *scanner) {
    for (const struct sign *sign = signs; sign->suspects[0] || sign->harmless; sign++) {
        add_patterns(scanner, sign, PATTERN_TEXT, sign->texts);
        add_patterns(scanner, sign, PATTERN_NEAR_CUDA, sign->near_cuda);
        add_patterns(scanner, sign, PATTERN_NOT_OF_SYSTEM, sign->not_of_system);
        add_patterns(scanner, sign, PATTERN_NUMBER, sign->numbers);
        add_patterns(scanner, sign, PATTERN_PHRASE, sign->example);
        add_patterns(scanner, sign, PATTERN_WITH, sign->with);
    }
    add_patterns(scanner, NULL, PATTERN_SUCCESS, SUCCESSES);
}

void signs_scan(struct sign_scanner *scanner, const char *data, size_t length) {
    if (!scanner->patterns.count)
        add_all_patterns(scanner);
    /* Without its NULs and its other bytes, UTF-16 reads as UTF-8 does, even where a log has both. */
    for (size_t i = 0; i < length; i++)
        if (data[i])
            take_character(scanner, (unsigned char)data[i]);
    if (!length)
        end_line(scanner);
}

void signs_scan_failure(struct sign_scanner *scanner, const char *data, size_t length) {
    signs_scan(scanner, data, length);
    signs_scan(scanner, NULL, 0);
    /* The failure is one more line. */
    scanner->last_failure = ++scanner->lines;
    VEC_FOREACH(pattern, scanner->patterns)
        if (pattern->count && (pattern->sign->harmless || pattern->sign->rank == SIGN_WEAK))
            pattern->count = 0;
}

void signs_free(struct sign_scanner *scanner) {
    VEC_FOREACH(pattern, scanner->patterns) {
        if (pattern->compiled)
            regfree(pattern->compiled);
        FREE_ALL(pattern->compiled, pattern->text, pattern->letters, pattern->library);
    }
    FREE_ALL(scanner->patterns.items, scanner->hits.items);
    buffer_free(&scanner->raw);
    buffer_free(&scanner->window);
    buffer_free(&scanner->line);
}
