#include "options.h"

#include <getopt.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/tools.h"

enum shape { FLAG, VALUE, LIST };
#define AT(field) offsetof(struct options, field)

static const struct known_option {
    const char *name, *value;
    enum shape shape;
    size_t offset;
    const char *help;
} known[] = {
    {"board", "BOARD", VALUE, AT(board), "the paired board; not needed when there is only one"},
    {"container", "NAME", VALUE, AT(container), "in this Docker or Podman container of the board, by name or id"},
    {"user", "NAME", VALUE, AT(user), "judge for this account"},
    {"root", "DIR", VALUE, AT(rootfs), "judge this tree in place of /; nothing in it is run"},
    {"config", "FILE", VALUE, AT(config), "read this in place of " CONFIG_FILE},
    {"state-dir", "DIR", VALUE, AT(state_dir), "for an agent that was started with the same option"},
    {"prove", NULL, FLAG, AT(prove), "try it for real: run a kernel, and stop inside it"},
    {"dry-run", NULL, FLAG, AT(dry_run), "show the changes, and make none"},
    {"no-crashes", NULL, FLAG, AT(no_crashes), "leave alone how the board keeps crashes, and install nothing"},
    {"yes", NULL, FLAG, AT(yes), "do not ask"},
    {"name", "NAME", VALUE, AT(name), "what to call the board, or the IDE's entry"},
    {"from", "FILE", VALUE, AT(from), "take the JSON of 'token create --json'; - is standard input"},
    {"label", "TEXT", VALUE, AT(label), "whose token it is, for the others who use the board"},
    {"ssh-arg", "ARG", LIST, AT(ssh_args), "pass this to ssh; may be repeated"},
    {"allow-root", NULL, FLAG, AT(allow_root),
     "let sessions run as root where nothing less works, and enter containers"},
    {"remote", NULL, FLAG, AT(remote), "PROGRAM is on the board: a path, from your home there, or a name on PATH"},
    {"send", "PATH", LIST, AT(send), "also send this library, file or folder; may be repeated"},
    {"exclude", "PATTERN", LIST, AT(exclude), "leave these out of what is sent; may be repeated"},
    {"sources", "DIR", LIST, AT(sources), "let the board's gdb show sources from here too; may be repeated"},
    {"fetch", "PATH", LIST, AT(fetch), "bring this file or folder back afterwards; may be repeated"},
    {"tool", "TOOL", VALUE, AT(tool), TOOL_NAMES},
    {"tool-arg", "ARG", LIST, AT(tool_args), "pass this to the tool; may be repeated"},
    {"catch", NULL, FLAG, AT(catch), "after a crash, print the backtrace and bring the core back"},
    {"detach", NULL, FLAG, AT(detach), "print an id for 'resume', and leave the job running"},
    {"setup", "FILE", VALUE, AT(setup), "a script on the board to source first, as ROS has"},
    {"symbols", "FILE|DIR", LIST, AT(symbols), "the host's debug files, or unstripped builds; may be repeated"},
    {"child", "NAME", VALUE, AT(child), "debug the program of this name that PROGRAM or the unit starts"},
    {"unit", "UNIT", VALUE, AT(unit), "debug this service from its start; PROGRAM replaces the installed one"},
    {"directory", "DIR", VALUE, AT(directory), "take the host's paths from this folder"},
    {"env", "NAME=VALUE", LIST, AT(env), "a variable for the program; NAME alone passes the host's"},
    {"cwd", "DIR", VALUE, AT(cwd), "the program's folder on the board; by default, its copy of the current one"},
    {"stdin", "FILE", VALUE, AT(input), "a file of the host as standard input; - is ours"},
    {"display", NULL, FLAG, AT(display), "let the program use the board's desktop"},
    {"no-display", NULL, FLAG, AT(no_display), "do not, whatever the project's file says"},
    {"privilege", "LEVEL", VALUE, AT(privilege), "auto (the least that works), user or root"},
    {"toolkit", "X.Y", VALUE, AT(toolkit), "use this CUDA release of the board's"},
    {"force", NULL, FLAG, AT(force), "start even though a check fails"},
    {"on-board", NULL, FLAG, AT(on_board), "use the board's own cuda-gdb; the default where it has one"},
    {"on-host", NULL, FLAG, AT(on_host), "use the host's cuda-gdb"},
    {"ex", "COMMAND", LIST, AT(gdb_args), "a gdb command, after our own set-up; may be repeated"},
    {"x", "FILE", LIST, AT(gdb_args), "a gdb script of the host, likewise"},
    {"batch", NULL, FLAG, AT(batch), "quit after those"},
    {"add", NULL, FLAG, AT(add), "put the entry into the project's .vscode/launch.json"},
    {"attach", NULL, FLAG, AT(attach), "attach to the process that runs PROGRAM, in place of starting it"},
    {"gdb", "PATH", VALUE, AT(gdb), "the host's cuda-gdb; by default, the one that matches the board"},
    {"gdb-arg", "ARG", LIST, AT(gdb_args), "pass this to cuda-gdb, after our own set-up; may be repeated"},
    {"software-preemption", NULL, FLAG, AT(software_preemption),
     "for a TX1 or Nano with a display watchdog; slow; up to cuda-gdb 13.0"},
    {"no-software-preemption", NULL, FLAG, AT(no_software_preemption), "do without, whatever the project's file says"},
    {"break-on-launch", NULL, FLAG, AT(break_on_launch), "stop at the start of each kernel"},
    {"no-break-on-launch", NULL, FLAG, AT(no_break_on_launch), "do not, whatever the project's file says"},
    {"cpu-only", NULL, FLAG, AT(cpu_only), "leave the GPU and its driver alone"},
    {"all", NULL, FLAG, AT(all), "everybody's sessions; with files clear, also other hosts' files"},
    {"no-relay", NULL, FLAG, AT(no_relay), "pass every packet on as it is, and use no sysroot; slow"},
    {"verbose", NULL, FLAG, AT(verbose), "show every check with its evidence"},
    {"json", NULL, FLAG, AT(json), "print JSON"},
    {"help", NULL, FLAG, AT(help), "show this"},
};

bool options_allow(const char *allowed, const char *name) {
    AUTO_STRV struct strv names = strv_of(allowed, " ");
    return streq(name, "help") || strv_find(&names, name) >= 0;
}

static bool is_allowed(const struct known_option *option, const char *allowed) {
    return options_allow(allowed, option->name);
}

/* These two have one dash, as in gdb. */
static bool is_of_gdb(const struct known_option *option) {
    return streq(option->name, "ex") || streq(option->name, "x");
}

static const struct known_option *option_named(const char *name) {
    const struct known_option *option = known;
    while (!streq(option->name, name))
        option++;
    return option;
}

static void store(struct options *options, const struct known_option *option, const char *value) {
    void *field = (char *)options + option->offset;
    options->has_gdb_arg |= streq(option->name, "gdb-arg");
    if (is_of_gdb(option) || streq(option->name, "batch"))
        strv_format(&options->gdb_args, "-%s", option->name);
    if (option->shape == FLAG)
        *(bool *)field = true;
    else if (option->shape == VALUE)
        *(const char **)field = value;
    else
        strv_add(field, value);
}

void options_default(struct options *options, const char *name, const char *value) {
    const struct known_option *option = option_named(name);
    strv_add(&options->kept, value);
    if (option->shape == FLAG || !*(const char **)((char *)options + option->offset))
        store(options, option, options->kept.items[options->kept.count - 1]);
}

/* With the last one winning, `--board a --board b` would seem to have run on both. */
static bool contradicts(const struct options *options, const struct known_option *option, const char *value) {
    const char *earlier =
        option->shape == VALUE ? *(const char *const *)((const char *)options + option->offset) : NULL;
    return earlier && !streq(earlier, value);
}

/* getopt reads -ex as -e with the value x, and -batch likewise. Returns the option, or null. */
static const struct known_option *take_short(int letter, int argc, char **argv) {
    if (letter == 'x')
        return option_named("x");
    if (streq(argv[optind - 1], "-batch"))
        return option_named("batch");
    if (!streq(argv[optind - 1], "-ex") || optind == argc)
        return NULL;
    optarg = argv[optind++];
    return option_named("ex");
}

int options_parse(struct options *options, int argc, char **argv, const char *allowed) {
    enum { FIRST = 256 };
    struct option table[COUNT(known) + 1] = {{0}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(known); i++)
        if (is_allowed(&known[i], allowed))
            table[count++] = (struct option){known[i].name, known[i].shape == FLAG ? no_argument : required_argument,
                                             NULL, FIRST + (int)i};
    opterr = 0;
    options->allowed = allowed;
    const char *letters = is_allowed(option_named("ex"), allowed) ? "-:he:x:b:" : "-:h";
    /* ctest puts a test's arguments behind the program, with no -- between. */
    bool ends_at_program = streq(argv[0], "exec");
    for (int letter = 0; !(ends_at_program && options->operands.count) &&
                         (letter = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        bool is_short = letter == 'e' || letter == 'x' || letter == 'b';
        const struct known_option *option = is_short ? take_short(letter, argc, argv) : NULL;
        optopt = is_short ? letter : optopt;
        if (option)
            store(options, option, optarg);
        else if (letter == 1)
            strv_add(&options->operands, optarg);
        else if (letter == 'h')
            options->help = true;
        else if (letter >= FIRST && contradicts(options, &known[letter - FIRST], optarg))
            return fail("--%s is given twice, and takes one value. Run the command once for each",
                        known[letter - FIRST].name);
        else if (letter >= FIRST)
            store(options, &known[letter - FIRST], optarg);
        else if (letter == ':' || streq(argv[optind - 1], is_short ? "-ex" : NULL))
            return fail("%s needs a value", argv[optind - 1]);
        else if (optopt && optopt < FIRST)
            return fail("%s has no option -%c. A program's own options go after --", argv[0], optopt);
        else if (options->operands.count && strstr(allowed, "stdin"))
            return fail("%s does not take %s. A program's own options go after --, as in 'jetson-debug %s ./app -- %s'",
                        argv[0], argv[optind - 1], streq(argv[0], "ide") ? "ide vscode" : argv[0], argv[optind - 1]);
        else
            return fail("%s does not take %s. See 'jetson-debug %s --help'", argv[0], argv[optind - 1], argv[0]);
    }
    options->named_operands = options->operands.count;
    optind += ends_at_program && options->operands.count && streq(argv[optind], "--");
    strv_extend(&options->operands, argv + optind);
    return 0;
}

void options_write(const struct options *options, const char *allowed, struct strv *words) {
    for (const struct known_option *option = known; option < known + COUNT(known); option++) {
        const void *field = (const char *)options + option->offset;
        if (!is_allowed(option, allowed))
            continue;
        if (option->shape == FLAG && *(const bool *)field)
            strv_format(words, "--%s", option->name);
        if (option->shape == VALUE && *(const char *const *)field)
            strv_format(words, "--%s=%s", option->name, *(const char *const *)field);
        if (option->shape == LIST)
            STRV_FOREACH(value, *(const struct strv *)field)
                strv_format(words, "--%s=%s", option->name, *value);
    }
}

void options_free(struct options *options) {
    strv_free(&options->operands);
    strv_free(&options->typed);
    strv_free(&options->project_send);
    strv_free(&options->kept);
    FREE_ALL(options->here, options->project);
    for (size_t i = 0; i < COUNT(known); i++)
        if (known[i].shape == LIST)
            strv_free((void *)((char *)options + known[i].offset));
}

void options_describe(const char *allowed) {
    for (const struct known_option *option = known; option < known + COUNT(known); option++) {
        AUTO_FREE char *form =
            xformat("%s%s %s", is_of_gdb(option) ? "-" : "--", option->name, option->value ? option->value : "");
        bool only_chooses = is_one_of(option->name, "unit container") && options_allow(allowed, "unit") &&
                            !options_allow(allowed, "child");
        if (is_allowed(option, allowed))
            printf("  %-26s%s\n", form,
                   only_chooses ? PATH("list only the crashes of this %s", option->name) : option->help);
    }
}
