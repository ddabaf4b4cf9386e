/* pair, boards and unpair. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/saved.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/transfer/sysroot.h"
#include "commands.h"

enum { TOKEN_LIMIT = 65536 };

/* The JSON may stand among other lines, as it does in a terminal's log. */
static json_t *find_json(const struct buffer *raw) {
    AUTO_FREE char *text = saved_decode(raw->data, raw->length);
    for (const char *at = text; at && (at = strchr(at, '{')); at++) {
        AUTO_JSON json_t *json = json_loads(at, JSON_DISABLE_EOF_CHECK, NULL);
        if (json_object_get(json, "token"))
            return TAKE(json);
    }
    return NULL;
}

static int read_file(const char *path, struct buffer *raw) {
    AUTO_CLOSE int fd = console_open_input(path);
    ssize_t count = 0;
    while (fd >= 0 && raw->length < TOKEN_LIMIT && (count = buffer_read(raw, fd)) > 0)
        continue;
    return fd < 0 ? -1 : count < 0 ? fail("cannot read %s: %s", path, strerror((int)-count)) : 0;
}

/* Shows what ssh prints as it comes, because sudo's prompt is among it; but not the line with the token. */
static void relay_prompts(int fd, struct buffer *raw) {
    bool hidden = false;
    for (size_t shown = 0; raw->length < TOKEN_LIMIT && buffer_read(raw, fd) > 0;)
        for (; shown < raw->length; shown++) {
            char character = raw->data[shown];
            hidden |= character == '{';
            if (!hidden)
                fputc(character, stderr);
            hidden &= character != '\n';
        }
}

static char *token_command(const struct options *options) {
    AUTO_FREE char *label = options->label ? xformat("--label=%s", options->label) : NULL;
    return xformat("sh -c 'command -v jetson-debug >/dev/null || exit 127; s=sudo; [ \"$(id -u)\" != 0 ] || s=; "
                   "exec $s jetson-debug token create \"$(id -un)\" --json \"$@\"' sh%s %s",
                   options->allow_root ? " --allow-root" : "", label ? QUOTED(label) : "");
}

/* Gives the exit code. */
static int run_for_token(char *const *argv, struct buffer *raw) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail("cannot make a pipe: %s", strerror(errno));
    pid_t pid = spawn(&(struct spawn){.argv = argv, .fds = {STDIN_FILENO, ends[1], STDERR_FILENO, -1}});
    close(ends[1]);
    relay_prompts(ends[0], raw);
    close(ends[0]);
    return pid < 0 ? 255 : spawn_wait(pid);
}

static int ask_here(const struct options *options, struct buffer *raw) {
    AUTO_FREE char *command = token_command(options);
    if (!path_exists(STATE_DIR))
        return fail("this machine has no agent. Run 'sudo apt install jetson-debug-agent'");
    if (getenv("SUDO_USER") && geteuid() == 0)
        return fail("run this without sudo, so that the pairing is your own account's. It calls sudo itself");
    return run_for_token((char *[]){"/bin/sh", "-c", command, NULL}, raw) == 0
               ? 0
               : fail("no token was made. That takes sudo, and a terminal if sudo asks for a password");
}

static int ask_over_ssh(const struct options *options, struct board *board, const char *destination,
                        struct buffer *raw) {
    AUTO_STRV struct strv found = {0};
    AUTO_STRV struct strv ssh = {0};
    AUTO_STRV struct strv query = {0};
    AUTO_STRV struct strv neighbours = {0};
    AUTO_BUFFER struct buffer settings = {0};
    path_search(&found, "ssh");
    if (!found.count)
        return fail("there is no ssh here. Install it, or use 'jetson-debug pair HOST --from FILE'");
    strv_add(&ssh, found.items[0]);
    strv_extend(&ssh, options->ssh_args.items);

    /* The host may be an alias that only ssh knows. */
    strv_extend(&query, ssh.items);
    STRV_ADD_ALL(&query, "-G", "--", destination);
    char *real = spawn_capture((struct spawn){.argv = query.items}, NULL, 5000, &settings) == 0
                     ? strstr(buffer_text(&settings), "\nhostname ")
                     : NULL;
    if (real) {
        real += strlen("\nhostname ");
        real[strcspn(real, "\n")] = '\0';
        if (board_set_address(board, real) < 0)
            return -1;
    }
    /* Over USB every board has one address. Without a name of its own, ssh would take this one for an impostor. */
    board_neighbours(board, &neighbours);
    if (neighbours.count)
        strv_format(&ssh, "-oHostKeyAlias=jetson-debug-%s", board->name);
    STRV_ADD_ALL(&ssh, isatty(STDIN_FILENO) ? "-t" : "-T", "-oLogLevel=ERROR", "--", destination);
    strv_take(&ssh, token_command(options));
    int code = run_for_token(ssh.items, raw);
    if (code == 127)
        return fail("jetson-debug is not installed on %s. There, run 'sudo apt install jetson-debug-agent'",
                    board->host);
    if (code == 255)
        return fail(
            "ssh could not log in as %s. Get 'ssh %s' to work first. For a second board at one address, give --name",
            destination, destination);
    if (code != 0)
        return fail(
            "the board did not make a token. That takes sudo, and a terminal if sudo asks for a password. Or run "
            "'sudo jetson-debug token create USER --json' there, and give its output to 'jetson-debug pair %s --from "
            "FILE'",
            board->host);
    return 0;
}

static int store(struct board *board) {
    AUTO_BOARD struct board before = {0};
    if (board_exists(board->name) && board_load(board->name, &before) < 0)
        return -1;
    if (before.pin && !streq(before.pin, board->pin))
        return fail("'%s' is paired with another key. If this is a second board, pair it with --name. If it is the "
                    "same one, flashed anew, "
                    "run 'jetson-debug unpair %s' first",
                    board->name, board->name);
    replace(&board->mark, before.mark ? TAKE(before.mark) : random_hex(8));
    if (board_save(board) < 0)
        return -1;
    if (before.pin && !streq(before.token, board->token))
        printf("The earlier token still works. To end it, on the board: sudo jetson-debug token revoke %s\n",
               before.token_id);
    return 0;
}

static void tell_state(const struct board *board, const json_t *report) {
    printf("Paired with %s as %s.\n", board->name, board->user);
    fflush(stdout);
    bool closed = streq(json_get_text(report_check(report, "gpu.debug-access"), "state"), "fail") ||
                  streq(json_get_text(report_check(report, "gpu.access"), "state"), "fail");
    if (closed && streq(json_get_text(json_object_get(report, "privilege"), "needs"), "root"))
        puts("Debugging on this board needs root. Pair again with --allow-root, or run 'jetson-debug fix' on the "
             "board.");
    else if (verdict_code(report) != EXIT_READY)
        printf("It is not ready to debug yet; 'jetson-debug status %s' says why.\n", board->name);
    else
        puts("It is ready. Next: jetson-debug run ./PROGRAM");
}

int command_pair(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    AUTO_BUFFER struct buffer raw = {0};
    struct board *board = &client.board;
    const char *operand = options->operands.items[0];
    const char *at = strrchr(operand, '@');
    bool is_here = streq(operand, "localhost") && !options->ssh_args.count;
    if (options->from && (options->allow_root || options->label))
        return fail("with --from the token is made already; give --%s to 'token create'",
                    options->label ? "label" : "allow-root");
    if (board_set_address(board, at ? at + 1 : operand) < 0)
        return -1;
    unsigned chosen_port = board->port;
    board->name = xstrdup(options->name ? options->name : board->host);
    if (!board_name_is_valid(board->name))
        return fail("'%s' cannot name a board; give --name, with letters, digits, '-', '_' and '.'", board->name);
    AUTO_FREE char *destination = xformat("%.*s%s", at ? (int)(at + 1 - operand) : 0, operand, board->host);
    if (options->from ? read_file(options->from, &raw)
        : is_here     ? ask_here(options, &raw)
                      : ask_over_ssh(options, board, destination, &raw))
        return -1;

    AUTO_JSON json_t *made = find_json(&raw);
    if (!board_set_credentials(board, made))
        return fail("that is not the output of 'sudo jetson-debug token create USER --json': it must have \"token\", "
                    "\"pin\" and \"port\"");
    board->port = chosen_port ? chosen_port : board->port;
    AUTO_JSON json_t *report = client_call(&client, &(struct call){.path = "/status"});
    const char *user = json_get_text(json_object_get(report, "subject"), "user");
    if (user)
        replace(&board->user, printable(user));
    if (!report || store(board) < 0)
        return options->from ? fail("nothing was stored")
                             : fail("nothing was stored. On the board, 'sudo jetson-debug token revoke %s' removes the "
                                    "unused token",
                                    board->token_id);
    tell_state(board, report);
    return 0;
}

int command_boards(const struct options *options) {
    AUTO_STRV struct strv names = {0};
    AUTO_JSON json_t *rows = json_pack("[[ssss]]", "BOARD", "HOST", "USER", "TOKEN ID");
    AUTO_JSON json_t *list = json_pack("{s[]}", "boards");
    int code = 0;
    board_names(&names);
    STRV_FOREACH(name, names) {
        AUTO_BOARD struct board board = {0};
        if (board_load(*name, &board) < 0) {
            code = -1;
            continue;
        }
        json_array_append_new(rows, json_pack("[ssss]", board.name, board.host, board.user, board.token_id));
        json_array_append_new(json_object_get(list, "boards"),
                              json_pack("{sssssissssss}", "name", board.name, "host", board.host, "port",
                                        (int)board.port, "user", board.user, "id", board.token_id, "pin", board.pin));
    }
    if (options->json)
        json_print(list);
    else if (names.count)
        console_table(stdout, rows);
    else
        puts("No board is paired yet. Run 'jetson-debug pair USER@HOST'.");
    return code;
}

int command_unpair(const struct options *options) {
    const char *name = options->operands.items[0];
    AUTO_BOARD struct board board = {0};
    bool whole = board_exists(name) && board_load(name, &board) == 0;
    if (board_forget(name) < 0)
        return -1;
    sysroot_clear(name, NULL);
    printf("Forgot %s. Its token works until it is revoked. On the board: sudo jetson-debug token revoke %s\n", name,
           whole ? board.token_id : "ID");
    return 0;
}
