#include "tunnel.h"

#include <poll.h>
#include <string.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

enum { UPGRADE_TIMEOUT_MS = 15000, HEADER_LIMIT = 16384, RECORD = 16384, BATCH = 1 << 20 };

bool tunnel_send(struct tunnel *tunnel, struct buffer *out) {
    CURLcode result = CURLE_OK;
    for (size_t sent = 0; out->length && result == CURLE_OK; buffer_drop(out, sent))
        result = curl_easy_send(tunnel->curl, out->data, out->length, &sent);
    return result == CURLE_OK || result == CURLE_AGAIN;
}

bool tunnel_receive(struct tunnel *tunnel, struct buffer *in) {
    /* The loop does not see what TLS has buffered. Reading whole records leaves nothing there. */
    for (size_t total = 0; total < BATCH;) {
        char record[RECORD];
        size_t count = 0;
        CURLcode result = curl_easy_recv(tunnel->curl, record, sizeof record, &count);
        if (result != CURLE_OK || !count)
            return result == CURLE_AGAIN;
        buffer_add(in, record, count);
        total += count;
    }
    return true;
}

/* An idle connection that has something to read is being closed. */
static bool take_over(struct tunnel *tunnel, struct client *client) {
    tunnel->curl = TAKE(client->curl);
    tunnel->multi = runner_give_up(&client->runner);
    return tunnel->curl && curl_easy_setopt(tunnel->curl, CURLOPT_CONNECT_ONLY, 1L) == CURLE_OK &&
           curl_easy_getinfo(tunnel->curl, CURLINFO_ACTIVESOCKET, &tunnel->fd) == CURLE_OK && tunnel->fd >= 0 &&
           wait_for(tunnel->fd, POLLIN, 0) < 0;
}

static int connect_anew(struct tunnel *tunnel, const struct board *board) {
    tunnel_close(tunnel);
    tunnel->curl = client_handle(board, "/");
    curl_easy_setopt(tunnel->curl, CURLOPT_CONNECT_ONLY, 1L);
    CURLcode result = curl_easy_perform(tunnel->curl);
    if (result == CURLE_OK)
        result = curl_easy_getinfo(tunnel->curl, CURLINFO_ACTIVESOCKET, &tunnel->fd);
    AUTO_FREE char *trouble = result == CURLE_OK ? NULL : client_trouble(board, tunnel->curl, result);
    return trouble ? fail("%s", trouble) : 0;
}

int tunnel_open(struct tunnel *tunnel, struct client *client, const char *path, const char *protocol,
                struct buffer *in) {
    const struct board *board = &client->board;
    if (!take_over(tunnel, client) && connect_anew(tunnel, board) < 0)
        return -1;
    AUTO_BUFFER struct buffer request = {0};
    buffer_format(&request,
                  "GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
                  "Connection: Upgrade\r\nUpgrade: %s\r\n\r\n",
                  path, board->token, protocol);
    int64_t deadline = now_ms() + UPGRADE_TIMEOUT_MS;
    bool alive = tunnel_send(tunnel, &request);
    const char *end = NULL;
    while (alive && !end && in->length < HEADER_LIMIT && loop_await(tunnel->fd, deadline)) {
        alive = tunnel_receive(tunnel, in);
        end = strstr(buffer_text(in), "\r\n\r\n");
    }
    if (!end || !after_prefix(in->data, "HTTP/1.1 101"))
        return fail(
            "%s did not open the session's stream (%.*s). 'jetson-debug sessions' shows what became of the session",
            board->name, (int)min_size(strcspn(buffer_text(in), "\r"), 80), buffer_text(in));
    buffer_drop(in, (size_t)(end - in->data) + 4);
    return 0;
}

void tunnel_close(struct tunnel *tunnel) {
    curl_easy_cleanup(TAKE(tunnel->curl));
    curl_multi_cleanup(TAKE(tunnel->multi));
}
