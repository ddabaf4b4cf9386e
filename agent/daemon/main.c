#include <errno.h>
#include <getopt.h>

#include "agent.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

static const char usage[] = "Usage: jetson-debug-agent [OPTIONS]\n"
                            "Says over HTTP whether CUDA debugging will work, and starts cuda-gdbserver on request.\n"
                            "systemd starts it for you. Started by hand, it stays in the foreground.\n\n"
                            "  --http ADDR:PORT   plain listener (127.0.0.1:8345); port 0 picks a free one\n"
                            "  --https ADDR:PORT  TLS listener (127.0.0.1:8346)\n"
                            "  --state-dir DIR    tokens and key (" STATE_DIR ")\n"
                            "  --config FILE      settings (" CONFIG_FILE ")\n"
                            "  --root DIR         judge this tree in place of /\n"
                            "  --version, --help\n\n"
                            "Example, in a container:\n"
                            "  jetson-debug-agent --http 0.0.0.0:8345 --https 0.0.0.0:8346\n";

int main(int argc, char **argv) {
    static const struct option known[] = {
        {"http", required_argument, NULL, 0},      {"https", required_argument, NULL, 0},
        {"state-dir", required_argument, NULL, 0}, {"root", required_argument, NULL, 0},
        {"config", required_argument, NULL, 0},    {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},          {0}};
    struct setup setup = {.state = STATE_DIR};
    const char **slots[] = {&setup.http, &setup.https, &setup.state, &setup.rootfs, &setup.config_file};
    for (int index = 0, letter = 0; (letter = getopt_long(argc, argv, "h", known, &index)) != -1;) {
        if (letter == '?')
            return 2;
        if (letter)
            return fputs(letter == 'h' ? usage : "jetson-debug-agent " PROJECT_VERSION "\n", stdout) < 0;
        *slots[index] = optarg;
    }
    if (optind < argc) {
        log_error("unexpected argument '%s'; see --help", argv[optind]);
        return 2;
    }
    /* The broker gets these, and starts in another folder. */
    AUTO_FREE char *state = path_absolute(setup.state);
    AUTO_FREE char *rootfs = setup.rootfs ? realpath(setup.rootfs, NULL) : NULL;
    AUTO_DIR DIR *readable = rootfs ? opendir(rootfs) : NULL;
    if (setup.rootfs && !readable) {
        log_error("--root %s: %s", setup.rootfs, strerror(errno));
        return 2;
    }
    setup.state = state;
    setup.rootfs = streq(rootfs, "/") ? NULL : rootfs;
    return agent_run(&setup);
}
