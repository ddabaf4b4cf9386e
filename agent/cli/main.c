#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "auth/token.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/project.h"
#include "cli/session/lifeline.h"
#include "cli/stdio/mi.h"
#include "probe/proof.h"
#include "wire/schema.h"
#include "wire/stdio.h"

enum { MANY = 1 << 20 };

static const struct command {
    const char *name, *operands;
    size_t least, most;
    const char *options;
    int (*run)(const struct options *options);
    const char *summary, *examples;
    const char *heading; /* of the task whose commands start with this one */
} commands[] = {
    {"check", "", 0, 0, "container user root config prove verbose json", command_check,
     "Will cuda-gdb work on this board, and if not, what cures it?",
     "check\ncheck --user www-data --json\ncheck --prove\ncheck --container robot", "Will debugging work?"},
    {"status", "[BOARD | HOST[:PORT]]...", 0, MANY, "board container prove gdb verbose json", command_status,
     "Ask boards whether a session will work. They need not be paired.",
     "status\nstatus orin --prove\nstatus 10.0.0.7 10.0.0.8"},
    {"fix", "", 0, 0, "user dry-run no-crashes yes", command_fix,
     "Apply the cures that are safe and lasting, after asking.", "fix\nfix --user robot --dry-run"},
    {"inspect", "PROGRAM", 1, 1, "root config board container remote send exclude setup toolkit verbose json",
     command_inspect, "Can this program run and be debugged on the board?",
     "inspect ./app\ninspect --board orin build/app"},
    {"explain", "[FILE | MESSAGE]", 0, MANY, "root config board container user json", command_explain,
     "Name the cause of an error message, or of a whole log.",
     "explain cuda-gdb.log\nexplain CUDBG_ERROR_INVALID_DEVICE\nexplain --board orin < pasted.txt"},
    {"pair", "USER@HOST | HOST --from FILE | localhost", 1, 1, "name label from ssh-arg allow-root", command_pair,
     "Get a token from a board over ssh, once, and remember it.",
     "pair nvidia@192.168.55.1 --name orin --label Ada\npair 192.168.55.1 --from token.json\npair localhost",
     "Connect to a board"},
    {"boards", "", 0, 0, "json", command_boards, "List the paired boards.", "boards"},
    {"unpair", "BOARD", 1, 1, "", command_unpair, "Forget a board.", "unpair orin"},
    {"token", "create USER | list | revoke ID", 1, 2, "allow-root label state-dir root json", command_token,
     "Manage who may start sessions (as root). A token is a shell as its account.",
     "token create nvidia\ntoken list\ntoken revoke 3f9a0c51d2e7"},
    {"run", "PROGRAM [-- ARGS]", 1, MANY, LAUNCH_OPTIONS DEBUGGER_OPTIONS, command_run,
     "Send a build to the board, and debug it there with cuda-gdb.",
     "run ./app -- --frames 10\nrun --send build/libfilter.so --send data build/app\nrun -ex 'break main' -ex continue "
     "./app\nrun --child talker --remote ros2 -- launch demo talker.launch.py\nrun --unit robot.service build/app",
     "Debug"},
    {"attach", "PID | NAME | SCRIPT | UNIT", 1, 1, ATTACH_OPTIONS DEBUGGER_OPTIONS, command_attach,
     "Debug a process that runs on the board. It runs on afterwards.",
     "attach 4211\nattach --board orin camera-daemon\nattach --container robot planner"},
    {"stack", "PID | NAME | SCRIPT | UNIT", 1, 1, "board container symbols json", command_stack,
     "Print where each thread of a process is. It runs on, and needs no debugger.",
     "stack camera-daemon\nstack --symbols build robot.service\nstack --container robot planner"},
    {"ps", "[PATTERN]", 0, 1, "board container json", command_ps, "List the board's processes that you can attach to.",
     "ps\nps camera"},
    {"ide", "vscode|gdbinit PROGRAM [-- ARGS]", 2, MANY,
     LAUNCH_OPTIONS "add name attach cpu-only on-board on-host gdb software-preemption no-software-preemption "
                    "break-on-launch no-break-on-launch",
     command_ide, "Print a launch.json for VS Code, or a gdb script for other IDEs.",
     "ide vscode --add build/app\nide vscode --add --attach build/app\nide gdbinit build/app > app.gdb"},
    {"pipe", "PROGRAM [-- ARGS]", 1, MANY, LAUNCH_OPTIONS "attach cpu-only", command_pipe,
     "Be the other end of gdb's 'target extended-remote | COMMAND'.", "pipe --board orin ./app -- --frames 10"},
    {"exec", "PROGRAM [ARGS]", 1, MANY, EXEC_OPTIONS "tool tool-arg catch detach", command_exec,
     "Send a build to the board and run it, plainly or under a sanitizer or profiler.",
     "exec ./app --frames 10\nexec --fetch out.png ./app\nexec --tool memcheck ./app\nexec --catch ./app\nexec "
     "--detach --tool nsys ./app",
     "Run, profile and catch crashes"},
    {"resume", "ID", 1, 1, "board", command_resume,
     "Get the output, results and exit code of a job from 'exec --detach'.", "resume 7c1e44b09a2f"},
    {"crashes", "[ID]", 0, 1, "board unit container symbols json", command_crashes,
     "List what has died or faulted on the board, or tell the story of one.",
     "crashes\ncrashes --unit robot.service\ncrashes --symbols build 5be1c07a93d2"},
    {"core", "ID | FILE", 1, 1, "board symbols gdb gdb-arg ex x batch", command_core,
     "Open the core of such a crash, or one that 'exec --catch' brought back.",
     "core --symbols build 5be1c07a93d2\ncore app.core --batch -ex 'bt full'"},
    {"sessions", "", 0, 0, "board all json", command_sessions, "List your sessions on a board, or everybody's.",
     "sessions\nsessions --all", "Manage sessions and files"},
    {"stop", "ID", 1, 1, "board", command_stop, "End a session.", "stop 7c1e44b09a2f"},
    {"files", "[send PROGRAM | fetch PATH... | clear]", 0, MANY,
     "board container send exclude directory privilege all json", command_files,
     "Show, update, fetch or delete what the board holds of yours.",
     "files\nfiles send --send data build/app\nfiles fetch out\nfiles clear"},
    {"cache", "path | clear", 1, 1, "board container", command_cache, "Show or empty the copy of a board's libraries.",
     "cache path\ncache clear"},
};

static void print_overview(FILE *to) {
    fputs("Usage: jetson-debug COMMAND [OPTIONS]\nMakes cuda-gdb work on NVIDIA Jetson boards.\n", to);
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (commands[i].heading)
            fprintf(to, "\n%s\n", commands[i].heading);
        fprintf(to, "  %-10s%s\n", commands[i].name, commands[i].summary);
    }
    fputs("\n'jetson-debug COMMAND --help' shows a command's options and examples. --version shows the release.\n", to);
}

static void print_help(const struct command *command) {
    printf("Usage: jetson-debug %s [OPTIONS] %s\n%s\n\n", command->name, command->operands, command->summary);
    options_describe(command->options);
    puts("\nExamples:");
    FOREACH_IN(example, strv_of(command->examples, "\n"))
        printf("  jetson-debug %s\n", example);
}

/* Those that report on a board, or on this machine, do not change with the folder. */
static bool uses_project(const struct command *command, const struct options *options) {
    return strstr(command->options, "board") && !options->rootfs && command->run != command_status &&
           command->run != command_explain && command->run != command_cache && command->run != command_resume &&
           (command->run != command_core || schema_is_id(options->operands.count ? options->operands.items[0] : NULL));
}

static int refuse_for_held(const struct command *command, const struct options *options) {
    if (options->attach)
        return fail("--child and --unit start a program, and do not go with --attach");
    if (options->child && (!*options->child || strchr(options->child, '/') || !is_utf8(options->child)))
        return fail("--child takes the name of a program or a script, without a folder");
    if (options->unit &&
        (options->remote || options->env.count || options->cwd || options->input || options->setup ||
         options->display || options->container || options->fetch.count || options->operands.count > command->least))
        return fail("a service gets its arguments, variables, folder and input from its unit. So --unit does not go "
                    "with arguments, --env, --cwd, --stdin, --setup, --display, --fetch, --remote or --container");
    return 0;
}

static int carry_out(const struct command *command, struct options *options) {
    if (options->rootfs && options->board)
        return fail("give --root or --board, not both");
    if (options->directory && chdir(options->directory) < 0)
        return fail("--directory %s: %s", options->directory, strerror(errno));
    options_write(options, options->attach ? ATTACH_OPTIONS : LAUNCH_OPTIONS, &options->typed);
    if (command->run != command_crashes && options_hold_program(options) && refuse_for_held(command, options) < 0)
        return -1;
    if (uses_project(command, options) &&
        project_apply(options, command->options, after_prefix(command->operands, "PROGRAM") && !options->unit) < 0)
        return -1;
    if (options->operands.count + (options->unit != NULL) < command->least || options->operands.count > command->most)
        return fail("usage: jetson-debug %s [OPTIONS] %s", command->name, command->operands);
    if (options->label && (strlen(options->label) >= sizeof((struct token){0}.label) || strchr(options->label, '"') ||
                           !streq(options->label, BRIEF(printable(options->label)))))
        return fail("--label takes up to 63 bytes of text on one line, with no double quote");
    if (options->container && !schema_is_container(options->container))
        return fail("--container takes a container's name or id, as 'docker ps' shows them");
    if (options->container &&
        (options->rootfs || options->user || (options->privilege && !streq(options->privilege, "auto"))))
        return fail("--container does not go with --root, --user or --privilege: a container has its own files, user "
                    "and rights");
    if (options->on_board && (options->gdb || options->no_relay || options->on_host))
        return fail("--on-board does not go with --on-host, --gdb or --no-relay, which are for the host's cuda-gdb");
    if (options->cpu_only && (options->break_on_launch || (command->run != command_attach && !options->attach)))
        return fail("--cpu-only is for an attach, and does not go with --break-on-launch");
    return command->run(options);
}

static int dispatch(const struct command *command, struct strv *arguments) {
    CLEANUP(options_free) struct options options = {0};
    AUTO_BUFFER struct buffer errors = {0};
    if (options_parse(&options, (int)arguments->count, arguments->items, command->options) < 0)
        return -1;
    if (options.help) {
        print_help(command);
        return 0;
    }
    /* An IDE that takes us for gdb shows only what gdb answers, and some wait for that for ever. */
    bool for_ide = options.on_board && mi_is_asked(&options.gdb_args);
    log_copy_errors(for_ide ? &errors : NULL);
    int code = carry_out(command, &options);
    log_copy_errors(NULL);
    if (code < 0 && for_ide)
        mi_refuse(buffer_text(&errors));
    return code;
}

static int run(int argc, char **argv) {
    if (argc == 3 && streq(argv[1], "help") && !streq(argv[2], "help"))
        return run(3, (char *[]){argv[0], argv[2], "--help", NULL});
    if (argc < 2 || streq(argv[1], "--help") || streq(argv[1], "-h") || streq(argv[1], "help")) {
        print_overview(argc < 2 ? stderr : stdout);
        return argc < 2 ? -1 : 0;
    }
    if (streq(argv[1], "--version"))
        return puts("jetson-debug " PROJECT_VERSION) < 0;
    if (argc == 4 && streq(argv[1], HANG_UP_COMMAND))
        return lifeline_hang_up(argv[2], argv[3]);
    if (argc == 3 && streq(argv[1], TRIAL_COMMAND))
        return trial_main(argv[2]);

    /* `ide` writes awkward arguments in this form, which no shell, gdb or editor will tamper with. */
    bool encoded = streq(argv[1], "--encoded") && argc > 2;
    AUTO_STRV struct strv arguments = {0};
    for (int i = 1 + encoded; i < argc; i++)
        strv_take(&arguments,
                  encoded ? curl_easy_unescape(NULL, streq(argv[i], "%") ? "" : argv[i], 0, NULL) : xstrdup(argv[i]));
    for (size_t i = 0; i < COUNT(commands); i++)
        if (streq(commands[i].name, argv[1 + encoded])) {
            int code = dispatch(&commands[i], &arguments);
            return code < 0 && (commands[i].run == command_exec || commands[i].run == command_resume) ? EXIT_OF_EXEC
                                                                                                      : code;
        }
    return fail("there is no command '%s'. See 'jetson-debug --help'", argv[1 + encoded]);
}

/* Else the next file or socket would get the number. A closed input is then at its end, and a closed output still
 * fails. It comes before the libraries' constructors, since GnuTLS's may open /dev/urandom. */
static void fill_closed_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            _exit(EXIT_TROUBLE);
}
__attribute__((section(".preinit_array"), used)) static void (*const first_of_all)(void) = fill_closed_descriptors;

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int code = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        code = fail("cannot write the output: %s", strerror(errno));
    return code < 0 ? EXIT_TROUBLE : code;
}
