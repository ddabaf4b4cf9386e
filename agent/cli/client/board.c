#include "board.h"

#include <errno.h>
#include <unistd.h>

#include "auth/token.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/saved.h"
#include "base/text.h"
#include "probe/account.h"

enum { FORMAT_VERSION = 2, FILE_LIMIT = 65536 };

char *xdg_folder(const char *variable, const char *fallback) {
    AUTO_ACCOUNT struct account account = {0};
    const char *home = getenv("HOME");
    if (after_prefix(getenv(variable), "/"))
        return xformat("%s/jetson-debug", getenv(variable));
    if (!after_prefix(home, "/"))
        home = account_find(NULL, NULL, getuid(), &account) ? account.home : "";
    return xformat("%s/%s/jetson-debug", home, fallback);
}

/* With null, the folder. */
static char *board_path(const char *name) {
    AUTO_FREE char *folder = xdg_folder("XDG_CONFIG_HOME", ".config");
    return name ? xformat("%s/boards/%s.json", folder, name) : xformat("%s/boards", folder);
}

void board_clear(struct board *board) {
    FREE_ALL(board->name, board->host, board->token, board->token_id, board->pin, board->user, board->mark,
             board->paired_host, board->own_name);
    *board = (struct board){0};
}

bool board_name_is_valid(const char *name) {
    return is_word(name, "-_.:") && name[0] != '.' && name[0] != '-' && strlen(name) <= 100;
}

bool board_is_own_name(const char *name) {
    return is_word(name, "-_") && *name != '-' && strlen(name) < 64;
}

static bool is_host(const char *host) {
    return is_word(host, "-_.:%") && host[0] != '-';
}

int board_set_address(struct board *board, const char *text) {
    const char *colon = strrchr(text, ':');
    bool bracketed = text[0] == '[';
    bool has_port = colon && (bracketed ? colon[-1] == ']' : colon == strchr(text, ':'));
    uint64_t port = board->port;
    replace(&board->host, xstrndup(text + bracketed, strcspn(text + bracketed, bracketed ? "]" : has_port ? ":" : "")));
    if (!is_host(board->host) || (has_port && (!parse_number(colon + 1, 65535, &port) || !port)))
        return fail("'%s' is not a paired board's name, a HOST or a HOST:PORT", text);
    board->port = (unsigned)port;
    return 0;
}

bool board_set_credentials(struct board *board, const json_t *json) {
    const char *token = json_get_text(json, "token");
    const char *hash = after_prefix(json_get_text(json, "pin"), "sha256//");
    const char *id = json_get_text(json, "id");
    const char *user = json_get_text(json, "user");
    json_int_t port = json_get_number(json, "port");
    /* libcurl takes any other pin for the name of a file, and a missing one for "do not check". */
    if (!is_word(token, "-_") || strlen(token) >= TOKEN_TEXT_SIZE || !is_word(hash, "+/=") || strlen(hash) != 44 ||
        port < 1 || port > 65535)
        return false;
    replace(&board->token, xstrdup(token));
    replace(&board->pin, xformat("sha256//%s", hash));
    replace(&board->token_id, xstrdup(is_word(id, "") ? id : "ID"));
    replace(&board->user, printable(user ? user : "USER"));
    board->port = (unsigned)port;
    return true;
}

bool board_exists(const char *name) {
    return board_name_is_valid(name) && access(BRIEF(board_path(name)), F_OK) == 0;
}

void board_names(struct strv *names) {
    AUTO_FREE char *folder = board_path(NULL);
    FOREACH_IN(file, folder_names(folder))
        if (has_suffix(file, ".json") && board_name_is_valid(file))
            strv_take(names, xstrndup(file, strlen(file) - strlen(".json")));
}

static int read_board_file(const char *path, json_t **json) {
    AUTO_FREE char *text = NULL;
    int r = saved_read(path, FILE_LIMIT, &text);
    return r < 0 ? r : (*json = json_loads(text, 0, NULL)) ? 0 : -EBADMSG;
}

int board_load(const char *name, struct board *board) {
    AUTO_FREE char *path = board_path(name);
    AUTO_JSON json_t *json = NULL;
    if (!board_exists(name))
        return fail("no board called '%s' is paired. 'jetson-debug boards' lists them, and 'jetson-debug pair "
                    "USER@HOST' adds one",
                    name);
    int r = read_board_file(path, &json);
    if (json_get_number(json, "version") > FORMAT_VERSION)
        return fail("%s was written by a newer jetson-debug; upgrade this one", path);
    if (r == 0 && (!board_set_credentials(board, json) || !is_host(json_get_text(json, "host"))))
        r = -EBADMSG;
    if (r < 0)
        return fail("cannot use %s: %s. Run 'jetson-debug unpair %s', and pair again", path, file_error(r), name);
    replace(&board->name, xstrdup(name));
    replace(&board->host, xstrdup(json_get_text(json, "host")));
    replace(&board->paired_host,
            xstrdup(is_host(json_get_text(json, "paired_host")) ? json_get_text(json, "paired_host") : board->host));
    replace(&board->own_name,
            xstrdup(board_is_own_name(json_get_text(json, "own_name")) ? json_get_text(json, "own_name") : NULL));
    replace(&board->mark, xstrdup(json_get_text_or(json, "mark", board->token_id)));
    return 0;
}

const char *board_default(void) {
    const char *name = getenv("JETSON_DEBUG_BOARD");
    return name && *name ? name : NULL;
}

int board_choose(const char *name, struct board *board) {
    AUTO_STRV struct strv names = {0};
    if (!name && (name = board_default()) && !board_exists(name))
        return fail("JETSON_DEBUG_BOARD is '%s', but no board of that name is paired. 'jetson-debug boards' lists them",
                    name);
    if (name)
        return board_load(name, board);
    board_names(&names);
    if (names.count == 1)
        return board_load(names.items[0], board);
    AUTO_FREE char *list = strv_join(&names, ", ");
    return names.count
               ? fail("several boards are paired (%s); choose one with --board, or set JETSON_DEBUG_BOARD", list)
               : fail("no board is paired yet. Run 'jetson-debug pair USER@HOST'");
}

/* The file may have been copied to another machine, with the rest of a home folder. */
char *board_owner(const struct board *board) {
    AUTO_FREE char *machine = file_text("/etc/machine-id");
    AUTO_FREE char *both = xformat("%s %s", board->mark, machine ? machine : "");
    return xstrndup(digest_of(both, strlen(both)).hex, 16);
}

static int write_board_file(const struct board *board) {
    AUTO_JSON json_t *json = json_pack(
        "{sisssissssssssssssso}", "version", FORMAT_VERSION, "host", board->host, "port", (int)board->port, "pin",
        board->pin, "user", board->user, "id", board->token_id, "token", board->token, "mark", board->mark,
        "paired_host", board->paired_host ? board->paired_host : board->host, "own_name", json_text(board->own_name));
    int r = folder_make(BRIEF(board_path(NULL)), 0700);
    return r < 0 ? r : json_write_file(BRIEF(board_path(board->name)), json);
}

int board_save(const struct board *board) {
    int r = write_board_file(board);
    return r < 0 ? fail("cannot write %s: %s", BRIEF(board_path(board->name)), strerror(-r)) : 0;
}

/* It may have been paired anew since it was loaded. */
void board_update(const struct board *board) {
    AUTO_JSON json_t *json = NULL;
    if (board->mark && read_board_file(BRIEF(board_path(board->name)), &json) == 0 &&
        streq(json_get_text(json, "token"), board->token))
        write_board_file(board);
}

int board_forget(const char *name) {
    AUTO_FREE char *path = board_path(name);
    if (!board_exists(name))
        return fail("no board called '%s' is paired. 'jetson-debug boards' lists them", name);
    return unlink(path) < 0 ? fail("cannot remove %s: %s", path, strerror(errno)) : 0;
}

void board_neighbours(const struct board *board, struct strv *names) {
    AUTO_STRV struct strv all = {0};
    board_names(&all);
    STRV_FOREACH(name, all) {
        AUTO_JSON json_t *json = NULL;
        if (!streq(*name, board->name) && read_board_file(BRIEF(board_path(*name)), &json) == 0 &&
            streq(json_get_text(json, "host"), board->host))
            strv_add(names, *name);
    }
}
