#include "client.h"

#include <errno.h>

#include "base/log.h"
#include "base/path.h"
#include "base/ports.h"
#include "base/text.h"
#include "search.h"
#include "wire/schema.h"

enum { ANSWER_LIMIT = 16 << 20 };

int client_open_any(struct client *client, const char *name) {
    if (board_exists(name))
        return board_load(name, &client->board);
    client->board = (struct board){.name = xstrdup(name), .port = HTTP_PORT};
    return board_set_address(&client->board, name);
}

int client_open(struct client *client, const struct options *options) {
    client->container = options->container;
    return board_choose(options->board, &client->board);
}

void client_disconnect(struct client *client) {
    curl_easy_cleanup(TAKE(client->curl));
    runner_free(&client->runner);
}

void client_close(struct client *client) {
    client_disconnect(client);
    curl_slist_free_all(client->headers);
    buffer_free(&client->body);
    board_clear(&client->board);
}

static const char *header_value(const char *line, const char *name) {
    return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':' ? line + strlen(name) + 1 : NULL;
}

void client_take_header(struct client *client, const char *line) {
    AUTO_STRV struct strv name = strv_of(header_value(line, NAME_HEADER), " .\r\n");
    if (after_prefix(line, "HTTP/") && strchr(line, ' '))
        client->status = strtol(strchr(line, ' '), NULL, 10);
    if (header_value(line, API_HEADER))
        client->api = strtol(header_value(line, API_HEADER), NULL, 10);
    if (name.count && client->board.pin && board_is_own_name(name.items[0]) &&
        !streq(name.items[0], client->board.own_name)) {
        replace(&client->board.own_name, xstrdup(name.items[0]));
        board_update(&client->board);
    }
}

static size_t on_header(char *data, size_t size, size_t count, void *client) {
    AUTO_FREE char *line = xstrndup(data, size * count);
    client_take_header(client, line);
    return size * count;
}

static size_t on_data(char *data, size_t size, size_t count, void *context) {
    struct client *client = context;
    if (client->call.sink && client->status == 200 && client->api == API_VERSION)
        return client->call.sink(client->call.context, data, size * count) ? size * count : 0;
    buffer_add(&client->body, data, size * count);
    return client->body.length <= ANSWER_LIMIT ? size * count : 0;
}

char *client_prepare(struct client *client, const struct call *call) {
    AUTO_JSON json_t *body = json_deep_copy(call->json);
    client->call = *call;
    client->refused_as_expected = client->must_wait = client->must_repeat = false;
    client->status = client->api = 0;
    buffer_clear(&client->body);
    if (client->container)
        json_set_text(body, "container", client->container);
    return json_dumps(body, JSON_COMPACT);
}

void client_begin(struct client *client, const struct call *call) {
    AUTO_FREE char *body = client_prepare(client, call);
    if (client->curl)
        curl_multi_remove_handle(client->runner.multi, client->curl);
    else if (!(client->curl = curl_easy_init()))
        abort();
    if (!client->headers) {
        AUTO_FREE char *authorization =
            client->board.pin ? xformat("Authorization: Bearer %s", client->board.token) : NULL;
        /* The agent turns away names that it does not know, against web pages. It cannot know all of its aliases. */
        const char *headers[] = {"Host: localhost", "Expect:", "Content-Type: application/json", authorization};
        for (size_t i = 0; i < COUNT(headers) && headers[i]; i++)
            client->headers = curl_slist_append(client->headers, headers[i]);
    }
    CURL *curl = client->curl;
    /* A reset keeps the connection. */
    curl_easy_reset(curl);
    AUTO_FREE char *path =
        client->container && !call->json
            ? xformat("%s%ccontainer=%s", call->path, strchr(call->path, '?') ? '&' : '?', client->container)
            : xstrdup(call->path);
    runner_aim(curl, &client->board, path);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 262144L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, call->seconds ? call->seconds : SILENT_SECONDS);
    if (!call->sink)
        curl_easy_setopt(curl, CURLOPT_TIMEOUT, call->seconds ? call->seconds : SILENT_SECONDS);
    if (body)
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, (long)call->connects_only);
    if (call->source) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, call->source);
        curl_easy_setopt(curl, CURLOPT_READDATA, call->context);
    }
    runner_start(&client->runner, curl);
}

static char *changed_key(const struct board *board) {
    AUTO_STRV struct strv others = {0};
    board_neighbours(board, &others);
    AUTO_FREE char *names = strv_join(&others, ", ");
    AUTO_FREE char *hint =
        others.count ? xformat(" Is another board plugged in (%s)? Choose it with --board.", names) : xstrdup("");
    return xformat("the machine at %s does not have the key of board '%s', so nothing was sent to it.%s If the board "
                   "was flashed anew, "
                   "run 'jetson-debug unpair %s' and pair again. If not, someone may be posing as it",
                   board->host, board->name, hint, board->name);
}

static char *trouble(const struct board *board, CURL *curl, CURLcode result) {
    long error = 0;
    if (curl)
        curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &error);
    if (result == CURLE_SSL_PINNEDPUBKEYNOTMATCH)
        return changed_key(board);
    if (result == CURLE_COULDNT_RESOLVE_HOST)
        return xformat("cannot find the host '%s'. Check the name, or use its address; 'jetson-debug boards' lists the "
                       "paired boards",
                       board->host);
    if (result == CURLE_COULDNT_CONNECT && error == ECONNREFUSED)
        return xformat(
            "%s is up, but no agent listens on port %u. On the board, run 'sudo apt install jetson-debug-agent', or "
            "'systemctl status jetson-debug-agent' if it is installed",
            board->host, board->port);
    if (result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT)
        return xformat("%s is unreachable or does not answer on port %u (%s). Check that the board is on, its cable, "
                       "and any firewall",
                       board->host, board->port, error && error != EINPROGRESS ? strerror((int)error) : "timed out");
    return xformat(
        "the exchange with %s failed: %s. Try again; 'journalctl -u jetson-debug-agent' on the board may say more",
        board->host, curl_easy_strerror(result));
}

static char *refusal(const struct client *client, const json_t *problem) {
    const struct board *board = &client->board;
    const char *detail = json_get_text(problem, "detail");
    if (!detail || client->status < 400)
        return xformat("what answers at %s port %u is not a jetson-debug agent (HTTP status %ld). Check the address",
                       board->host, board->port, client->status);
    if (client->status == 401)
        return xformat("%s: %.2000s. Pair %s with 'jetson-debug pair %s@%s'", board->name, detail,
                       board->pin ? "again" : "first", board->user ? board->user : "USER", board->host);
    return xformat("%s: %.2000s", board->name, detail);
}

static json_t *read_answer(const struct client *client) {
    AUTO_JSON json_t *answer = json_loadb(buffer_text(&client->body), client->body.length, 0, NULL);
    return json_is_object(answer) ? TAKE(answer) : NULL;
}

/* Null unless one side is too old. The board's own report reads the same in every release. */
static char *release_fault(const struct client *client) {
    if (client->api == API_VERSION || !client->board.pin || !client->status ||
        (after_prefix(client->call.path, "/status") && !client->container))
        return NULL;
    return client->api < API_VERSION
               ? xformat("the agent of %s is too old for this command. On the board, run 'sudo apt install "
                         "jetson-debug-agent' to upgrade it",
                         client->board.name)
               : xformat("this command is too old for the agent of %s. Here, run 'sudo apt install jetson-debug' to "
                         "upgrade it",
                         client->board.name);
}

/* Whether nothing was sent, because the board is not at its address. */
static bool has_missed(const struct client *client) {
    CURLcode result = client->runner.result;
    long sent = 0;
    if (!client->curl || !client->board.mark || is_one_of(client->board.host, "localhost 127.0.0.1 ::1"))
        return false;
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent);
    return result == CURLE_SSL_PINNEDPUBKEYNOTMATCH || result == CURLE_COULDNT_CONNECT ||
           result == CURLE_COULDNT_RESOLVE_HOST || (result == CURLE_OPERATION_TIMEDOUT && !sent);
}

json_t *client_finish(struct client *client, char **error) {
    for (bool may_search = true;; may_search = false) {
        while (client->runner.busy)
            loop_turn();
        struct call call = client->call;
        if (!may_search || !has_missed(client) || !board_search(&client->board))
            break;
        client_begin(client, &call);
    }
    if ((*error = release_fault(client))) {
        buffer_clear(&client->body);
        return NULL;
    }
    if (client->runner.result != CURLE_OK) {
        *error = trouble(&client->board, client->curl, client->runner.result);
        return NULL;
    }
    long status = client->status;
    if (client->call.connects_only || status == 204 || (status == 200 && client->call.sink))
        return json_object();
    AUTO_JSON json_t *answer = read_answer(client);
    bool is_report = after_prefix(client->call.path, "/status") || streq(client->call.path, "/proofs") ||
                     streq(client->call.path, "/inspections");
    if ((status / 100 == 2 || status == 101) && answer &&
        (!is_report || (json_get_text(answer, "verdict") && json_array_size(json_object_get(answer, "checks")))))
        return TAKE(answer);
    *error = refusal(client, answer);
    return NULL;
}

char *client_refusal(const struct client *client, const char *member) {
    AUTO_JSON json_t *problem = read_answer(client);
    return xstrdup(json_get_text(problem, member));
}

json_t *client_call(struct client *client, const struct call *call) {
    AUTO_FREE char *error = NULL;
    client_begin(client, call);
    json_t *answer = client_finish(client, &error);
    if (call->progress)
        progress_end(call->progress);
    if (!answer)
        client_complain(client, error);
    return answer;
}

/* A connection that fails to come about has been searched for, and is no break. */
static bool has_broken(const struct client *client) {
    CURLcode result = client->runner.result;
    return result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR || result == CURLE_PARTIAL_FILE ||
           result == CURLE_GOT_NOTHING || result == CURLE_SEND_FAIL_REWIND || result == CURLE_SSL_CONNECT_ERROR;
}

void client_complain(struct client *client, const char *error) {
    enum { MOST_BREAKS = 5 };
    AUTO_JSON json_t *problem = read_answer(client);
    const char *code = json_get_text_or(problem, "code", "?");
    client->refused_as_expected = streq(code, client->call.expected);
    client->must_wait = client->can_wait && (streq(code, "too-many") || streq(code, "busy"));
    client->must_repeat = client->call.repeats && has_broken(client) && client->breaks++ < MOST_BREAKS;
    if (client->refused_as_expected || client->must_wait || client->must_repeat)
        return;
    console_checks(json_object_get(problem, "checks"), STATE_FAIL);
    log_error("%s", error);
}
