#include "base/config.h"

#include <errno.h>

#include "base/file.h"
#include "base/saved.h"
#include "base/settings.h"
#include "base/text.h"

enum { DAY = 24 * 3600 };

static bool set_number(unsigned *setting, const char *value, unsigned least, unsigned most) {
    uint64_t number = 0;
    if (!parse_number(value, most, &number) || number < least)
        return false;
    *setting = (unsigned)number;
    return true;
}

static const char *set_boolean(bool *setting, const char *value) {
    *setting = settings_boolean(value) > 0;
    return settings_boolean(value) < 0 ? "expected yes or no" : NULL;
}

static const char *set_seconds(unsigned *setting, const char *value) {
    return set_number(setting, value, 1, 3600) ? NULL : "expected seconds, from 1 to 3600";
}

static const char *apply(void *context, const char *key, const char *value) {
    struct config *config = context;
    if (streq(key, "version"))
        return streq(value, "1") ? NULL : "this release reads version 1 only";
    if (streq(key, "listen-port"))
        return set_number(&config->listen_port, value, 1024, 65535) ? NULL : "expected a port from 1024 to 65535";
    if (streq(key, "upload-quota-mb"))
        return set_number(&config->upload_quota_mb, value, 1, 1U << 24) ? NULL : "expected megabytes, 1 or more";
    if (streq(key, "link-timeout"))
        return set_seconds(&config->link_timeout, value);
    if (streq(key, "launch-link-timeout"))
        return set_seconds(&config->launch_link_timeout, value);
    if (streq(key, "connect-timeout"))
        return set_seconds(&config->connect_timeout, value);
    if (streq(key, "detach-timeout"))
        return set_number(&config->detach_timeout, value, 1, 365 * DAY) ? NULL : "expected seconds, from 1 to a year's";
    if (streq(key, "listen-root"))
        return set_boolean(&config->listen_root, value);
    if (streq(key, "public-status"))
        return set_boolean(&config->public_status, value);
    if (streq(key, "host-names")) {
        strv_split(&config->host_names, value, ", \t");
        return !*value || is_word(value, "-_., \t") ? NULL : "expected host names, without ports";
    }
    if (streq(key, "toolkit"))
        strv_add(&config->toolkits, value);
    else if (streq(key, "gdbserver"))
        replace(&config->gdbserver, xstrdup(value));
    else
        return "unknown setting";
    return value[0] == '/' ? NULL : "expected an absolute path";
}

char *config_parse(struct config *config, const char *text) {
    *config = (struct config){.listen_port = 2346,
                              .upload_quota_mb = 4096,
                              .connect_timeout = 60,
                              .detach_timeout = 7 * DAY,
                              .public_status = true};
    config->text = xstrdup(text);
    char *fault = settings_parse(text, apply, config);
    /* Whoever has set only link-timeout means it for every session. */
    if (!config->launch_link_timeout)
        config->launch_link_timeout = config->link_timeout ? config->link_timeout : 600;
    if (!config->link_timeout)
        config->link_timeout = 30;
    return fault;
}

char *config_load(struct config *config, const char *path) {
    const char *file = path ? path : CONFIG_FILE;
    AUTO_FREE char *text = NULL;
    int r = saved_read(file, 65536, &text);
    AUTO_FREE char *fault = config_parse(config, text ? text : "");
    if (r < 0 && (path || r != -ENOENT))
        return xformat("cannot read %s: %s", file, file_error(r));
    return fault ? xformat("%s:%s", file, fault) : NULL;
}

void config_free(struct config *config) {
    strv_free(&config->host_names);
    strv_free(&config->toolkits);
    replace(&config->gdbserver, NULL);
    replace(&config->text, NULL);
}
