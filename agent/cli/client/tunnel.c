#include "tunnel.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"

/* A link that is silent for that long is taken for lost. Nothing tells us when our address has changed. */
enum { LOST_SECONDS = 5, ANSWER_LIMIT = 4 << 20, RECORD = 16384, BATCH = 1 << 20 };

static void drop_connection(struct tunnel *tunnel, enum tunnel_state state) {
    watch_cancel(&tunnel->watch);
    curl_easy_cleanup(TAKE(tunnel->curl));
    curl_multi_cleanup(TAKE(tunnel->multi));
    buffer_free(&tunnel->in);
    buffer_free(&tunnel->out);
    tunnel->fd = -1;
    tunnel->state = state;
}

/* Both are false once the connection is gone. */
static bool write_out(struct tunnel *tunnel) {
    CURLcode result = CURLE_OK;
    for (size_t sent = 0; tunnel->out.length && result == CURLE_OK; buffer_drop(&tunnel->out, sent))
        result = curl_easy_send(tunnel->curl, tunnel->out.data, tunnel->out.length, &sent);
    if (result == CURLE_OK || result == CURLE_AGAIN)
        return true;
    /* What the board has said may still wait to be read. After that, the reader finds the connection's end. */
    shutdown(tunnel->fd, SHUT_RD);
    return false;
}

static bool read_in(struct tunnel *tunnel) {
    /* The loop does not see what TLS has buffered. Reading whole records leaves nothing there. */
    for (size_t total = 0; total < BATCH;) {
        char record[RECORD];
        size_t count = 0;
        CURLcode result = curl_easy_recv(tunnel->curl, record, sizeof record, &count);
        if (result != CURLE_OK || !count)
            return result == CURLE_AGAIN;
        buffer_add(&tunnel->in, record, count);
        total += count;
    }
    return true;
}

void tunnel_send(struct tunnel *tunnel, struct buffer *out) {
    if (tunnel->state == TUNNEL_OVER || tunnel->stream.kept.length < LASTING_WINDOW) {
        buffer_add(&tunnel->stream.kept, out->data, tunnel->state == TUNNEL_OVER ? 0 : out->length);
        buffer_clear(out);
    }
    if (tunnel->state != TUNNEL_OPEN)
        return;
    /* OpenSSL fails a write that is tried again from another place in memory, so only an empty queue may grow. */
    while (write_out(tunnel) && !tunnel->out.length) {
        lasting_write(&tunnel->stream, &tunnel->out);
        if (!tunnel->out.length)
            break;
    }
}

void tunnel_receive(struct tunnel *tunnel, struct buffer *in) {
    if (tunnel->state != TUNNEL_OPEN)
        return;
    bool alive = read_in(tunnel);
    if (!lasting_read(&tunnel->stream, &tunnel->in, in) || tunnel->stream.other_ended)
        tunnel_close(tunnel);
    else if (!alive)
        drop_connection(tunnel, TUNNEL_LOST);
}

void tunnel_watch(struct tunnel *tunnel, bool reads, watch_callback notify, void *owner) {
    if (tunnel->state == TUNNEL_OPEN && !tunnel->watch.source)
        watch_fd(&tunnel->watch, tunnel->fd, EPOLLIN, notify, owner);
    watch_events(&tunnel->watch, (reads ? EPOLLIN : 0) | (tunnel->out.length ? EPOLLOUT : 0));
}

/* An idle connection that has something to read is being closed. */
static bool take_over(struct tunnel *tunnel, struct client *client, bool is_new) {
    drop_connection(tunnel, tunnel->state);
    tunnel->curl = TAKE(client->curl);
    tunnel->multi = runner_give_up(&client->runner);
    return tunnel->curl && curl_easy_setopt(tunnel->curl, CURLOPT_CONNECT_ONLY, 1L) == CURLE_OK &&
           curl_easy_getinfo(tunnel->curl, CURLINFO_ACTIVESOCKET, &tunnel->fd) == CURLE_OK && tunnel->fd >= 0 &&
           (is_new || wait_for(tunnel->fd, POLLIN, 0) < 0);
}

/* Moves a whole answer to the client. That of an upgrade ends with its first frame, which has the document. */
static bool take_answer(struct buffer *in, struct client *client) {
    const char *end = strstr(buffer_text(in), "\r\n\r\n");
    AUTO_FREE char *head = xstrndup(buffer_text(in), end ? (size_t)(end - in->data) + 4 : 0);
    const char *declared = strcasestr(head, "\nContent-Length:");
    struct buffer rest = {in->data + strlen(head), in->length - strlen(head)};
    struct frame frame = {.data = rest.data, .length = declared ? strtoul(strchr(declared, ':') + 1, NULL, 10) : 0};
    FOREACH_IN(line, strv_of(head, "\n"))
        client_take_header(client, line);
    if (!end || (client->status == 101 ? frame_take(&rest, &frame) <= 0 : rest.length < frame.length))
        return false;
    buffer_add(&client->body, frame.data, frame.length);
    buffer_drop(in, (size_t)(frame.data - in->data) + frame.length);
    return true;
}

/* libcurl cannot give a connection back after an upgrade, so the request is written here. */
json_t *tunnel_open(struct tunnel *tunnel, struct client *client, const struct call *call, const char *protocol,
                    char **error) {
    if (!take_over(tunnel, client, false)) {
        client_begin(
            client,
            &(struct call){.path = "/", .seconds = call->seconds, .connects_only = true, .repeats = call->repeats});
        AUTO_JSON json_t *connected = client_finish(client, error);
        if (!connected)
            return NULL;
        take_over(tunnel, client, true);
    }
    AUTO_FREE char *body = client_prepare(client, call);
    tune_tcp(tunnel->fd, LOST_SECONDS);
    buffer_format(&tunnel->out,
                  "%s %s?lasting=1 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nConnection: "
                  "Upgrade\r\nUpgrade: %s\r\n",
                  body ? "POST" : "GET", call->path, client->board.token, protocol);
    buffer_format(&tunnel->out, body ? "Content-Length: %zu\r\n\r\n%s" : "\r\n", body ? strlen(body) : 0, body);
    int64_t deadline = now_ms() + 1000 * call->seconds;
    bool came = false;
    for (bool alive = true; alive && !came && tunnel->in.length < ANSWER_LIMIT && now_ms() < deadline;) {
        alive = write_out(tunnel);
        if (loop_await(tunnel->fd, tunnel->out.length ? now_ms() + 1 : deadline))
            alive = read_in(tunnel);
        came = take_answer(&tunnel->in, client);
    }
    client->runner.result = came ? CURLE_OK : CURLE_RECV_ERROR;
    client->status = came ? client->status : 0;
    json_t *document = client_finish(client, error);
    if (!document || client->status != 101) {
        drop_connection(tunnel, came ? tunnel->state : TUNNEL_LOST);
        return document;
    }
    tunnel->state = TUNNEL_OPEN;
    lasting_restart(&tunnel->stream, &tunnel->out);
    return document;
}

void tunnel_close(struct tunnel *tunnel) {
    tunnel->stream.ends = true;
    tunnel_send(tunnel, &(struct buffer){0});
    drop_connection(tunnel, TUNNEL_OVER);
    buffer_free(&tunnel->stream.kept);
}
