#include "base/log.h"
#include "base/text.h"
#include "cli/transfer/sysroot.h"
#include "commands.h"

int command_cache(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    AUTO_SYSROOT struct sysroot sysroot = {0};
    AUTO_STRV struct strv names = {0};
    bool clear = streq(options->operands.items[0], "clear");
    if (!clear && !streq(options->operands.items[0], "path"))
        return fail("usage: jetson-debug cache path | clear");
    if ((!clear || options->board) && client_open(&client, options) < 0)
        return -1;
    if (!clear)
        return sysroot_open(&sysroot, &client, options->container) < 0 ? -1 : puts(sysroot.path) < 0;

    if (options->board)
        strv_add(&names, options->board);
    else
        board_names(&names);
    STRV_FOREACH(name, names) {
        if (sysroot_clear(*name, options->container) < 0)
            return -1;
        printf("Cleared the libraries of %s%s%s.\n", options->container ? options->container : "",
               options->container ? " on " : "", *name);
    }
    return 0;
}
