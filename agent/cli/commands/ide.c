/* Prints what makes an IDE start `jetson-debug pipe`. */
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "commands.h"
#include "host_gdb.h"
#include "host_session.h"

static void pipe_arguments(const struct options *options, const char *board, const char *program, struct strv *words) {
    AUTO_FREE char *here = path_absolute("");
    struct options passed = *options;
    passed.board = board;
    passed.directory = options->send.count || options->input ? here : NULL;
    strv_add(words, "pipe");
    options_write(&passed, LAUNCH_OPTIONS, words);
    strv_add(words, program);
    if (options->operands.count > 2)
        strv_add(words, "--");
    strv_extend(words, options->operands.items + 2);
}

/* The line passes through the IDE, gdb and a shell, and each has its own idea of quotes and dollars. */
static char *connect_command(const char *self, struct strv *words) {
    bool awkward = false;
    STRV_FOREACH(word, *words)
        awkward |= !is_word(*word, "-_./=:,+@");
    STRV_FOREACH(word, *words)
        if (awkward)
            replace(word, **word ? percent_encode(*word) : xstrdup("%"));
    AUTO_FREE char *quoted = shell_quote(self);
    AUTO_FREE char *arguments = strv_join(words, " ");
    return xformat("target extended-remote | %s %s%s", quoted, awkward ? "--encoded " : "", arguments);
}

/* These paths must stand in the file as they are. */
static int require_plain(const char *path) {
    AUTO_FREE char *safe = printable(path);
    return streq(safe, path) && !strstr(path, "${")
               ? 0
               : fail("an IDE cannot be given the path %s; rename it, or link to it", path);
}

static void print_gdbinit(const char *gdb, const char *program, const struct strv *commands) {
    AUTO_FREE char *quoted = SWAPPED(program, "\\", "\\\\", "\"", "\\\"");
    printf("# For %s\nfile \"%s\"\n", gdb, quoted);
    STRV_FOREACH(command, *commands)
        puts(*command);
}

static void print_launch_json(const struct host_session *session, const char *gdb, const char *program,
                              const struct strv *commands) {
    AUTO_FREE char *name = xformat("%s on %s", basename(program), session->client.board.name);
    AUTO_JSON json_t *launch =
        json_pack("{sss[{sssssssssssbs{so}}]}", "version", "0.2.0", "configurations", "name", name, "type",
                  "cuda-gdbserver", "request", "launch", "program", program, "debuggerPath", gdb, "breakOnLaunch",
                  session->options->break_on_launch, "target", "connectCommands", json_texts(commands));
    json_print(launch);
}

static int describe(struct host_session *session, const struct host_gdb *gdb, bool vscode) {
    const struct options *options = session->options;
    AUTO_FREE char *self = path_of_symlink("/proc/self/exe");
    AUTO_FREE char *program = path_absolute(options->operands.items[1]);
    AUTO_FREE char *symbols = options->remote ? sysroot_file(&session->sysroot, program) : xstrdup(program);
    AUTO_STRV struct strv commands = {0};
    AUTO_STRV struct strv words = {0};
    if (!self || require_plain(self) < 0 || require_plain(symbols) < 0 || require_plain(gdb->path) < 0 ||
        require_plain(session->sysroot.path) < 0 || host_gdb_settings(gdb, options, &session->sysroot, &commands) < 0)
        return -1;
    if (options->remote)
        sysroot_update(&session->sysroot, &(struct strv){(char *[]){program, NULL}, 1});
    if (access(symbols, R_OK) < 0)
        log_warning("%s is not there yet; build it before you start debugging", program);
    pipe_arguments(options, session->client.board.name, program, &words);
    strv_take(&commands, connect_command(self, &words));
    if (!vscode)
        host_gdb_after_launch(gdb, &commands);
    if (vscode)
        print_launch_json(session, gdb->path, symbols, &commands);
    else
        print_gdbinit(gdb->path, symbols, &commands);
    return 0;
}

int command_ide(const struct options *options) {
    bool vscode = streq(options->operands.items[0], "vscode");
    if (!vscode && !streq(options->operands.items[0], "gdbinit"))
        return fail("usage: jetson-debug ide vscode|gdbinit PROGRAM");
    AUTO_SESSION struct host_session session = {0};
    struct host_gdb gdb = {0};
    int r = host_session_open(&session, options) < 0 || host_gdb_choose(options, session.report, &gdb) < 0
                ? -1
                : describe(&session, &gdb, vscode);
    free(gdb.path);
    return r;
}
