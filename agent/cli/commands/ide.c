/* Prints what makes an IDE start the board's own gdb, or `jetson-debug pipe` from the host's. */

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/launch_json.h"
#include "cli/session/host_gdb.h"
#include "cli/session/host_session.h"
#include "cli/transfer/needs.h"
#include "commands.h"
#include "rsp/dial.h"

/* Stands for the project's folder in what --add writes, until the text is finished. */
#define WORKSPACE "\001"

struct ide {
    const struct options *options;
    struct host_session session;
    json_t *report;
    char *self, *program, *name;
    bool on_host, is_remote;
};

static char *portable(const struct ide *ide, const char *text) {
    const char *path = path_in_argument(text);
    const char *below = ide->options->add && path ? path_below(path, ide->options->project) : NULL;
    return below ? xformat("%.*s" WORKSPACE "%s%s", (int)(path - text), text, *below ? "/" : "", below) : xstrdup(text);
}

/* For a value of launch.json. */
static json_t *with_variables(const struct ide *ide, const char *text) {
    const char *folder = getenv("HOME");
    AUTO_FREE char *home = xformat("%s/", folder && folder[0] == '/' && folder[1] ? folder : WORKSPACE WORKSPACE);
    AUTO_FREE char *done =
        ide->options->add ? SWAPPED(text, WORKSPACE, "${workspaceFolder}", home, "${env:HOME}/") : xstrdup(text);
    return json_text(done);
}

/* All that follows the command's name. The project's file is read at each start, so only what was typed is here. */
static void add_arguments(const struct ide *ide, struct strv *words) {
    const struct options *options = ide->options;
    size_t first = words->count;
    strv_format(words, "--board=%s", ide->session.client.board.name);
    strv_format(words, "--directory=%s", options->here);
    STRV_FOREACH(word, options->typed)
        if (!after_prefix(*word, "--board=") && !after_prefix(*word, "--directory="))
            strv_add(words, *word);
    if (options->attach && !ide->on_host) {
        if (!options->remote)
            strv_format(words, "--symbols=%s", ide->program);
        STRV_ADD_ALL(words, "--", basename(ide->program));
    } else if (options->operands.count > 1) {
        if (options->attach)
            STRV_ADD_ALL(words, "--attach", options->remote ? "--remote" : NULL);
        STRV_ADD_ALL(words, ide->program, options->operands.count > 2 ? "--" : NULL);
        strv_extend(words, options->operands.items + 2);
    }
    for (size_t i = first; i < words->count; i++)
        replace(&words->items[i], portable(ide, words->items[i]));
}

/* The line passes through the IDE, gdb and a shell, and each has its own idea of quotes and dollars. */
static char *connect_command(const struct ide *ide) {
    AUTO_STRV struct strv words = {0};
    strv_add(&words, "pipe");
    add_arguments(ide, &words);
    bool awkward = false;
    STRV_FOREACH(word, words)
        awkward |= !is_word(*word, "-_./=:,+@" WORKSPACE);
    STRV_FOREACH(word, words) {
        AUTO_FREE char *encoded = curl_easy_escape(NULL, *word, 0);
        if (awkward)
            replace(word, **word ? SWAPPED(encoded, "~", "%7E", "%2F", "/", "%3D", "=") : xstrdup("%"));
        if (ide->options->add)
            replace(word, SWAPPED(*word, awkward ? "%01" : WORKSPACE, "'" WORKSPACE "'"));
    }
    AUTO_FREE char *arguments = strv_join(&words, " ");
    return xformat("target extended-remote | %s %s%s", QUOTED(ide->self), awkward ? "--encoded " : "", arguments);
}

/* These paths must stand in the file as they are. */
static int require_plain(const char *path) {
    AUTO_FREE char *safe = printable(path);
    return streq(safe, path) && !strstr(path, "${")
               ? 0
               : fail("an IDE cannot be given the path %s; rename it, or link to it", path);
}

static int write_text(const char *path, mode_t mode, const char *text) {
    int r = folder_make(FOLDER_OF(path), 0755);
    if (r == 0)
        r = file_write(path, mode, text);
    return r < 0 ? fail("cannot write %s: %s", path, strerror(-r)) : 0;
}

/* A link leads to the file that is meant, even if that has yet to be made. */
static char *behind_links(const char *path) {
    enum { MAX_LINKS = 40 };
    char *real = xstrdup(path);
    for (int links = 0; links < MAX_LINKS; links++) {
        AUTO_FREE char *target = path_of_symlink(real);
        AUTO_FREE char *folder = path_folder(real);
        if (target)
            replace(&real, path_under(folder, target));
    }
    return real;
}

/* The file keeps its mode, and as far as we may set them, its owner and group. */
static int add_to_launch_json(const struct ide *ide, json_t *launch) {
    AUTO_FREE char *usual = path_under(ide->options->project, ".vscode/launch.json");
    AUTO_FREE char *path = behind_links(usual);
    AUTO_BUFFER struct buffer content = {0};
    struct stat status = {.st_mode = 0644, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};
    json_t *entry = json_array_get(json_object_get(launch, "configurations"), 0);
    int r = file_read(path, 16 << 20, &content);
    if (r == 0 && (stat(path, &status) < 0 || access(path, W_OK) < 0))
        r = -errno;
    if (r < 0 && r != -ENOENT)
        return fail("cannot change %s: %s. It was left as it is", usual, file_error(r));
    const char *text = buffer_text(&content);
    const char *fault = "is not UTF-8 with a list of \"configurations\"";
    AUTO_FREE char *added = strlen(text) != content.length || !is_utf8(text) ? NULL
                            : text[strspn(text, " \t\r\n")] ? launch_json_add(text, entry, ide->options->name, &fault)
                                                            : json_dumps(launch, JSON_INDENT(4));
    if (!added)
        return fail("%s %s, so it was left as it is", usual, fault);
    if (write_text(path, status.st_mode & ACCESSPERMS, added) < 0)
        return -1;
    if (chown(path, status.st_uid, status.st_gid) < 0 && errno != EPERM)
        return fail("cannot give %s back to its owner: %s", usual, strerror(errno));
    return printf("'%s' is in %s.\n", json_get_text(entry, "name"), usual) < 0;
}

/* Takes the entry. */
static int deliver(const struct ide *ide, json_t *entry) {
    AUTO_JSON json_t *launch = json_pack("{sss[o]}", "version", "0.2.0", "configurations", entry);
    if (ide->options->add)
        return add_to_launch_json(ide, launch);
    json_print(launch);
    return 0;
}

/* Nsight takes only a debugger whose path ends in cuda-gdb. Returns the script's path, or null. */
static char *write_debugger(const struct ide *ide, const char *script) {
    const struct options *options = ide->options;
    AUTO_FREE char *name = curl_easy_escape(NULL, basename(ide->program), 0);
    struct digest digest = digest_of(script, strlen(script));
    AUTO_FREE char *path = options->add ? xformat("%s/.vscode/%.100s-on-%s-%.8s" SCRIPT_ENDING, options->project, name,
                                                  ide->session.client.board.name, digest.hex)
                                        : xformat("%s/ide/%.16s" SCRIPT_ENDING,
                                                  BRIEF(xdg_folder("XDG_DATA_HOME", ".local/share")), digest.hex);
    return require_plain(path) < 0 || write_text(path, 0755, script) < 0 ? NULL : portable(ide, path);
}

static char *file_command(const char *program) {
    AUTO_FREE char *quoted = SWAPPED(program, "\\", "\\\\", "\"", "\\\"");
    return xformat("file \"%s\"", quoted);
}

static void print_gdbinit(const char *gdb, const char *program, const struct strv *commands) {
    printf("# For %s\n%s\n", gdb, BRIEF(file_command(program)));
    STRV_FOREACH(command, *commands)
        puts(*command);
}

static int describe_on_host(struct ide *ide, struct host_gdb *gdb, bool vscode) {
    const struct options *options = ide->options;
    struct sysroot *sysroot = &ide->session.sysroot;
    AUTO_FREE char *symbols = options->remote ? sysroot_file(sysroot, ide->program) : xstrdup(ide->program);
    AUTO_STRV struct strv commands = {0};
    const char *instead = vscode ? "leave out --on-host and --gdb" : "use 'jetson-debug ide vscode'";
    if (options->remote && ide->program[0] != '/')
        return fail(
            "the host's debugger needs the whole path of %s on the board. 'jetson-debug exec --remote which %s' "
            "prints it. Or %s",
            ide->program, ide->program, instead);
    if (!options->remote && is_script(ide->program))
        return fail("%s is a script, which only the board's debugger can start from an IDE; %s", ide->program, instead);
    if (host_gdb_choose(options, ide->report, gdb) < 0 || require_plain(symbols) < 0 || require_plain(gdb->path) < 0 ||
        require_plain(sysroot->path) < 0 || host_gdb_settings(gdb, options, sysroot, &commands) < 0)
        return -1;
    if (options->remote)
        sysroot_update(sysroot, &(struct strv){(char *[]){ide->program, NULL}, 1});
    if (access(symbols, R_OK) < 0)
        log_warning("%s is not there yet; build it before you start debugging", ide->program);
    if (debug_files_settings(&ide->session.debug_files, &commands) < 0)
        return -1;
    /* gdb has looked for the program's debug file before it knew where. */
    if (options->symbols.count)
        strv_take(&commands, file_command(symbols));
    strv_add(&commands, GDB_PASS_HANG_UP);
    strv_take(&commands, connect_command(ide));
    if (!vscode && !options->attach)
        host_gdb_after_launch(gdb, &commands);
    if (!vscode) {
        print_gdbinit(gdb->path, symbols, &commands);
        return 0;
    }
    AUTO_FREE char *debugger = has_suffix(gdb->path, "cuda-gdb")
                                   ? xstrdup(gdb->path)
                                   : write_debugger(ide, PATH("#!/bin/sh\nexec %s \"$@\"\n", QUOTED(gdb->path)));
    if (!debugger)
        return -1;
    json_t *lines = json_array();
    STRV_FOREACH(command, commands)
        json_array_append_new(lines, with_variables(ide, *command));
    /* Nsight's "attach" is for a process of the host. */
    replace(&symbols, options->remote ? xstrdup(symbols) : portable(ide, symbols));
    return deliver(ide,
                   json_pack("{sssssssososbs{so}}", "name", ide->name, "type", "cuda-gdbserver", "request", "launch",
                             "program", with_variables(ide, symbols), "debuggerPath", with_variables(ide, debugger),
                             "breakOnLaunch", options->break_on_launch, "target", "connectCommands", lines));
}

/* An IDE takes the path of a debugger and no arguments for it, so a script stands in for one. */
static char *stand_in(const struct ide *ide) {
    const json_t *server = json_object_get(json_object_get(ide->report, "cuda"), "gdbserver");
    struct version release = json_get_version(server, "version");
    struct version gdb = version_parse(json_get_text_or(server, "gdb", "7.12"), NULL);
    AUTO_STRV struct strv words = {0};
    if (ide->options->software_preemption)
        strv_add(&words, "--software-preemption");
    if (ide->options->no_software_preemption)
        strv_add(&words, "--no-software-preemption");
    if (ide->options->no_break_on_launch)
        strv_add(&words, "--no-break-on-launch");
    /* It is too late for the IDE to ask for this once gdb has attached. */
    if (ide->options->attach || options_hold_program(ide->options))
        STRV_ADD_ALL(&words, "--gdb-arg=-iex", "--gdb-arg=set mi-async on");
    add_arguments(ide, &words);
    STRV_FOREACH(word, words) {
        AUTO_FREE char *quoted = shell_quote(*word);
        replace(word, ide->options->add ? SWAPPED(quoted, WORKSPACE, "'\"$project\"'") : TAKE(quoted));
    }
    AUTO_FREE char *arguments = strv_join(&words, " ");
    return xformat(
        "#!/bin/sh\n# Is the board's cuda-gdb to an IDE. Made by 'jetson-debug ide'.\n"
        "[ \"$1\" != --version ] || exec printf 'NVIDIA (R) CUDA Debugger\\n%s release\\nGNU gdb (GDB) %s\\n'\n%s"
        "for argument; do\n    shift\n    set -- \"$@\" \"--gdb-arg=$argument\"\ndone\nexec %s %s --on-board \"$@\" "
        "%s\n",
        RELEASE(release), RELEASE(gdb), ide->options->add ? "project=$(cd \"$(dirname \"$0\")/..\" && pwd)\n" : "",
        QUOTED(ide->self), ide->options->attach ? "attach" : "run", arguments);
}

static int describe_on_board(const struct ide *ide) {
    const struct options *options = ide->options;
    AUTO_FREE char *debugger = require_plain(ide->program) < 0 ? NULL : write_debugger(ide, BRIEF(stand_in(ide)));
    if (!debugger)
        return -1;
    /* The IDE only looks that the program exists. */
    AUTO_FREE char *program = ide->is_remote ? xstrdup(debugger) : portable(ide, ide->program);
    return deliver(ide, json_pack("{sssssssososb}", "name", ide->name, "type", "cuda-gdb", "request", "launch",
                                  "program", with_variables(ide, program), "debuggerPath",
                                  with_variables(ide, debugger), "breakOnLaunch", options->break_on_launch));
}

/* A file that is shared names us as other hosts have us. */
static char *own_name(const struct options *options) {
    AUTO_STRV struct strv found = {0};
    AUTO_FREE char *self = path_of_symlink("/proc/self/exe");
    path_search(&found, "jetson-debug");
    AUTO_FREE char *first = found.count ? realpath(found.items[0], NULL) : NULL;
    return !self || (options->add && streq(first, self)) ? xstrdup("jetson-debug") : TAKE(self);
}

int command_ide(const struct options *options) {
    bool vscode = streq(options->operands.items[0], "vscode");
    const char *program = options->operands.items[1] ? options->operands.items[1] : options->unit;
    if (!vscode && !streq(options->operands.items[0], "gdbinit"))
        return fail("usage: jetson-debug ide vscode|gdbinit PROGRAM");
    if (!vscode && (options->add || options->on_board || options->name))
        return fail("--add, --name and --on-board are for 'ide vscode'");
    if (streq(options->name, ""))
        return fail("--name needs a name");
    if (options->attach && options->software_preemption)
        return fail("software preemption rules out attaching");
    if (options_hold_program(options) && (!vscode || options->on_host || options->gdb || options->no_relay) &&
        (options->child || options->operands.count < 2))
        return fail(
            "the host's debugger must be told its program before the board knows it. For --child, and for --unit "
            "without a build, use 'jetson-debug ide vscode' without --on-host and --gdb");
    struct ide ide = {.options = options,
                      .is_remote = options->remote || options->operands.count < 2,
                      .self = own_name(options),
                      .on_host = !vscode || options->on_host || options->gdb || options->no_relay};
    struct host_gdb gdb = {0};
    ide.program = ide.is_remote ? xstrdup(program) : path_absolute(program);
    int r = require_plain(ide.self) < 0 ? -1 : host_session_open(&ide.session, options, options->attach);
    if (r == 0 && !(ide.report = client_call(&ide.session.client, &(struct call){.path = "/status"})))
        r = -1;
    if (r == 0) {
        ide.name = options->name
                       ? xstrdup(options->name)
                       : xformat("%s%s on %s%s", options->attach ? "Attach to " : "",
                                 options->child  ? options->child
                                 : options->unit ? options->unit
                                                 : basename(ide.program),
                                 ide.session.client.board.name, ide.on_host ? ", with the host's cuda-gdb" : "");
        r = ide.on_host ? describe_on_host(&ide, &gdb, vscode) : describe_on_board(&ide);
    }
    host_session_close(&ide.session);
    json_decref(ide.report);
    FREE_ALL(ide.self, ide.program, ide.name, gdb.path);
    return r;
}
