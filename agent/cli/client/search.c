#include "search.h"

#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "client.h"

#define USB_ADDRESS "192.168.55.1"
enum { PATIENCE_SECONDS = 4, PLACES = 3 };

bool board_search(struct board *board) {
    AUTO_STRV struct strv places = strv_of(board->paired_host, " ");
    struct client clients[PLACES] = {0};
    const char *found = NULL;
    if (board->own_name)
        strv_add_unique(&places, PATH("%s.local", board->own_name));
    strv_add_unique(&places, USB_ADDRESS);
    for (size_t i = 0; i < places.count; i++) {
        clients[i].board =
            (struct board){.host = xstrdup(places.items[i]), .port = board->port, .pin = xstrdup(board->pin)};
        if (!streq(places.items[i], board->host))
            client_begin(&clients[i], &(struct call){.path = "/", .seconds = PATIENCE_SECONDS, .connects_only = true});
    }
    for (bool busy = true; busy && !found;) {
        busy = false;
        for (size_t i = 0; i < places.count; i++) {
            busy |= clients[i].runner.busy;
            if (!found && clients[i].curl && !clients[i].runner.busy && clients[i].runner.result == CURLE_OK)
                found = places.items[i];
        }
        if (busy && !found)
            loop_turn();
    }
    for (size_t i = 0; i < places.count; i++)
        client_close(&clients[i]);
    if (!found)
        return false;
    if (isatty(STDERR_FILENO))
        log_info("%s is no longer at %s. It was found at %s", board->name, board->host, found);
    replace(&board->host, xstrdup(found));
    board_update(board);
    return true;
}
