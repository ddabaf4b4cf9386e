#include "search.h"

#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "runner.h"

#define USB_ADDRESS "192.168.55.1"
enum { PATIENCE_SECONDS = 4, PLACES = 3 };

bool board_search(struct board *board) {
    AUTO_STRV struct strv places = strv_of(board->paired_host, " ");
    struct runner runners[PLACES] = {0};
    CURL *handles[PLACES] = {0};
    const char *found = NULL;
    if (board->own_name)
        strv_add_unique(&places, PATH("%s.local", board->own_name));
    strv_add_unique(&places, USB_ADDRESS);
    for (size_t i = 0; i < places.count; i++) {
        if (streq(places.items[i], board->host) || !(handles[i] = curl_easy_init()))
            continue;
        runner_aim(handles[i], &(struct board){.host = places.items[i], .port = board->port, .pin = board->pin}, "/");
        curl_easy_setopt(handles[i], CURLOPT_CONNECT_ONLY, 1L);
        curl_easy_setopt(handles[i], CURLOPT_TIMEOUT, (long)PATIENCE_SECONDS);
        runner_start(&runners[i], handles[i]);
    }
    for (bool busy = true; busy && !found;) {
        busy = false;
        for (size_t i = 0; i < places.count; i++) {
            busy |= runners[i].busy;
            if (!found && handles[i] && !runners[i].busy && runners[i].result == CURLE_OK)
                found = places.items[i];
        }
        if (busy && !found)
            loop_turn();
    }
    for (size_t i = 0; i < places.count; i++) {
        curl_easy_cleanup(handles[i]);
        runner_free(&runners[i]);
    }
    if (!found)
        return false;
    if (isatty(STDERR_FILENO))
        log_info("%s is no longer at %s. It was found at %s", board->name, board->host, found);
    replace(&board->host, xstrdup(found));
    board_update(board);
    return true;
}
