#include "tunnel.h"

#include <poll.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

enum { UPGRADE_TIMEOUT_MS = 15000, HEADER_LIMIT = 16384, RECORD = 16384, BATCH = 1 << 20 };

bool tunnel_send(struct tunnel *tunnel, const char *data, size_t length) {
    while (length) {
        size_t sent = 0;
        CURLcode result = curl_easy_send(tunnel->curl, data, length, &sent);
        if (result == CURLE_AGAIN)
            wait_for(tunnel->fd, POLLOUT, NO_DEADLINE);
        else if (result != CURLE_OK)
            return false;
        data += sent;
        length -= sent;
    }
    return true;
}

bool tunnel_receive(struct tunnel *tunnel, struct buffer *in) {
    /* poll() does not see what TLS has buffered. Reading whole records leaves nothing there. */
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

int tunnel_open(struct tunnel *tunnel, const struct board *board, const char *session, struct buffer *in) {
    tunnel->curl = client_handle(board, "/");
    curl_easy_setopt(tunnel->curl, CURLOPT_CONNECT_ONLY, 1L);
    CURLcode result = curl_easy_perform(tunnel->curl);
    if (result == CURLE_OK)
        result = curl_easy_getinfo(tunnel->curl, CURLINFO_ACTIVESOCKET, &tunnel->fd);
    if (result != CURLE_OK) {
        AUTO_FREE char *trouble = client_trouble(board, tunnel->curl, result);
        return fail("%s", trouble);
    }

    AUTO_FREE char *request = xformat("GET /sessions/%s/gdb HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
                                      "Connection: Upgrade\r\nUpgrade: gdb-remote\r\n\r\n",
                                      session, board->token);
    int64_t deadline = now_ms() + UPGRADE_TIMEOUT_MS;
    bool alive = tunnel_send(tunnel, request, strlen(request));
    const char *end = NULL;
    while (alive && !end && in->length < HEADER_LIMIT && wait_for(tunnel->fd, POLLIN, deadline) == 0) {
        alive = tunnel_receive(tunnel, in);
        end = strstr(buffer_text(in), "\r\n\r\n");
    }
    if (!end || !after_prefix(in->data, "HTTP/1.1 101"))
        return fail(
            "%s did not open the debugger's stream (%.*s). 'jetson-debug sessions' shows what became of the session",
            board->name, (int)min_size(strcspn(buffer_text(in), "\r"), 80), buffer_text(in));
    buffer_drop(in, (size_t)(end - in->data) + 4);
    return 0;
}

void tunnel_close(struct tunnel *tunnel) {
    curl_easy_cleanup(TAKE(tunnel->curl));
}
