#include "probe/board.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"

static const struct soc {
    const char *name;
    unsigned chip_id;
    int sm;
    bool nvgpu;
} socs[] = {
    {"tegra210", 0x21, 53, true},   /* TX1, Nano */
    {"tegra186", 0x18, 62, true},   /* TX2 */
    {"tegra194", 0x19, 72, true},   /* Xavier */
    {"tegra234", 0x23, 87, true},   /* Orin */
    {"tegra264", 0x26, 110, false}, /* Thor */
};

/* In ascending order. A release that is not listed has the driver of the last row before it in its series. */
static const struct release {
    const char *l4t, *jetpack, *cuda;
} releases[] = {
    {"24.2.0", "2.3", "8.0"},    {"24.2.1", "2.3", "8.0"},     {"27.1.0", "3.0", "8.0"},
    {"28.1.0", "3.1", "8.0"},    {"28.2.0", "3.2", "9.0"},     {"28.2.1", "3.3", "9.0"},
    {"28.4.0", "3.3", "9.0"},    {"31.1.0", "4.1.1", "10.0"},  {"32.1.0", "4.2", "10.0"},
    {"32.3.1", "4.3", "10.0"},   {"32.4.2", "4.4 DP", "10.2"}, {"32.4.3", "4.4", "10.2"},
    {"32.4.4", "4.4.1", "10.2"}, {"32.5.0", "4.5", "10.2"},    {"32.5.1", "4.5.1", "10.2"},
    {"32.6.1", "4.6", "10.2"},   {"32.7.1", "4.6.1", "10.2"},  {"32.7.2", "4.6.2", "10.2"},
    {"32.7.3", "4.6.3", "10.2"}, {"32.7.4", "4.6.4", "10.2"},  {"32.7.5", "4.6.5", "10.2"},
    {"32.7.6", "4.6.6", "10.2"}, {"34.1.0", "5.0 DP", "11.4"}, {"34.1.1", "5.0.1 DP", "11.4"},
    {"35.1.0", "5.0.2", "11.4"}, {"35.2.1", "5.1", "11.4"},    {"35.3.1", "5.1.1", "11.4"},
    {"35.4.1", "5.1.2", "11.4"}, {"35.5.0", "5.1.3", "11.4"},  {"35.6.0", "5.1.4", "11.4"},
    {"35.6.1", "5.1.5", "11.4"}, {"36.2.0", "6.0 DP", "12.2"}, {"36.3.0", "6.0", "12.2"},
    {"36.4.0", "6.1", "12.6"},   {"36.4.3", "6.2", "12.6"},    {"36.4.4", "6.2.1", "12.6"},
    {"36.4.7", "6.2.1", "12.6"}, {"36.5.0", "6.2.2", "12.6"},  {"38.2.0", "7.0", "13.0"},
    {"38.4.0", "7.1", "13.0"},   {"39.2.0", "7.2", "13.2"},
};

void board_look_up(struct board_facts *board) {
    for (const struct soc *soc = socs; soc < socs + COUNT(socs); soc++)
        if (streq(soc->name, board->soc)) {
            board->sm = soc->sm;
            board->integrated_nvgpu = soc->nvgpu;
        }
    for (const struct release *row = releases; row < releases + COUNT(releases); row++) {
        struct version listed = version_parse(row->l4t, NULL);
        if (listed.major != board->l4t.major)
            continue;
        if (version_compare(listed, board->l4t) <= 0 || !board->driver.parts)
            board->driver = version_parse(row->cuda, NULL);
        if (listed.minor == board->l4t.minor && listed.patch == board->l4t.patch)
            board->jetpack = row->jetpack;
    }
}

static bool is_string_list(const char *data, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (data[i] && !isprint((unsigned char)data[i]))
            return false;
    return length > 1 && data[0] && !data[length - 1];
}

bool board_read_compatible(struct board_facts *board, const char *data, size_t length) {
    if (!is_string_list(data, length))
        return false;
    for (size_t at = 0; at < length && !board->sm; at += strlen(data + at) + 1) {
        const char *number = after_prefix(data + at, "nvidia,tegra");
        /* A suffix is a revision; with fewer digits, as in "tegra23x", it is a family. */
        if (!number || strspn(number, "0123456789") != 3)
            continue;
        replace(&board->soc, xformat("tegra%.3s", number));
        board_look_up(board);
    }
    return true;
}

void board_read_boot_control(struct board_facts *board, const char *text) {
    const char *key = strcasestr(text, "TEGRA_CHIPID");
    unsigned long chip_id = key ? strtoul(key + strlen("TEGRA_CHIPID"), NULL, 16) : 0;
    for (const struct soc *soc = socs; soc < socs + COUNT(socs); soc++)
        if (soc->chip_id == chip_id)
            replace(&board->soc, xstrdup(soc->name));
    board_look_up(board);
}

bool board_read_release(struct board_facts *board, const char *text) {
    AUTO_BUFFER struct buffer squeezed = {0};
    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            buffer_add_char(&squeezed, tolower((unsigned char)*text));
    for (const char *at = buffer_text(&squeezed); (at = strstr(at, "#r")); at++) {
        const char *end = NULL;
        struct version series = version_parse(at + 2, &end);
        const char *revision = series.parts == 1 ? strstr(end, "revision:") : NULL;
        struct version point = version_parse(after_prefix(revision, "revision:"), &end);
        /* The comma shows that the number was not cut short. */
        if (point.parts && *end == ',') {
            board->l4t = (struct version){3, series.major, point.major, point.minor};
            return true;
        }
    }
    return false;
}

/* Reads one property of the device tree. False when it is missing or garbled. */
static bool read_property(const char *rootfs, const char *name, struct board_facts *board, struct buffer *value) {
    static const char *const bases[] = {"/proc/device-tree", "/sys/firmware/devicetree/base"};
    for (size_t i = 0; i < COUNT(bases); i++) {
        AUTO_FREE char *path = xformat("%s/%s", bases[i], name);
        AUTO_FREE char *real = NULL;
        int r = rootfs_locate(rootfs, path, &real);
        if (r == 0)
            r = file_read(real, 4096, value);
        if (r == -ENOENT || r == -ENOTDIR || r == -EACCES)
            continue;
        if (r == 0 && is_string_list(value->data, value->length))
            return true;
        strv_format(&board->garbled, "%s: %s", path, file_error(r ? r : -EBADMSG));
        break;
    }
    return false;
}

struct version package_version(const char *rootfs, const char *name) {
    AUTO_FREE char *real = NULL;
    AUTO_BUFFER struct buffer status = {0};
    buffer_add_char(&status, '\n');
    if (rootfs_locate(rootfs, "/var/lib/dpkg/status", &real) < 0 || file_read(real, 32 << 20, &status) < 0)
        return (struct version){0};
    char *stanza = strstr(status.data, PATH("\nPackage: %s\n", name));
    char *end = stanza ? strstr(stanza, "\n\n") : NULL;
    if (end)
        end[1] = '\0';
    const char *version = stanza && strstr(stanza, " ok installed\n") ? strstr(stanza, "\nVersion: ") : NULL;
    return version_parse(after_prefix(version, "\nVersion: "), NULL);
}

static void probe_release(const char *rootfs, struct board_facts *board) {
    AUTO_FREE char *text = NULL;
    int r = rootfs_read(rootfs, "/etc/nv_tegra_release", &text);
    if (r == 0 && !board_read_release(board, text))
        r = -EBADMSG;
    if (r < 0 && r != -ENOENT)
        strv_format(&board->garbled, "/etc/nv_tegra_release: %s", file_error(r));
    if (r < 0 && (board->soc || rootfs_has(rootfs, "/dev/nvmap")))
        board->l4t = package_version(rootfs, "nvidia-l4t-core");
    board_look_up(board);
}

static bool has_any(const char *rootfs, const char *paths) {
    bool found = false;
    FOREACH_IN(path, strv_of(paths, " "))
        found |= rootfs_has(rootfs, path);
    return found;
}

/* A Yocto image may call itself anything, and may have dnf. */
void board_probe_system(const char *rootfs, struct board_facts *board) {
    AUTO_FREE char *release = rootfs_value(rootfs, "/etc/os-release");
    bool is_other = has_any(rootfs, "/etc/NIXOS /nix/store /etc/redhat-release /usr/bin/pacman /sbin/apk");
    FOREACH_IN(line, strv_of(release, "\r\n"))
        FOREACH_IN(word, strv_of(after_prefix(line, "ID") ? line : NULL, "=\"' "))
            is_other |=
                is_one_of(word, "nixos rhel fedora centos suse opensuse arch alpine gentoo buildroot debian ubuntu");
    board->apt = has_any(rootfs, "/usr/bin/apt /usr/bin/apt-get /var/lib/dpkg");
    board->may_be_yocto = !board->apt && !is_other && !board->container;
}

bool board_has_nvgpu(const struct board_facts *board) {
    return board->integrated_nvgpu || (board->l4t.parts && board->l4t.major < 38);
}

struct board_facts board_probe(const char *rootfs) {
    struct board_facts board = {.container = rootfs_is_container(rootfs)};
    AUTO_BUFFER struct buffer compatible = {0};
    AUTO_BUFFER struct buffer model = {0};
    AUTO_FREE char *boot_control = NULL;
    if (read_property(rootfs, "compatible", &board, &compatible))
        board_read_compatible(&board, compatible.data, compatible.length);
    if (read_property(rootfs, "model", &board, &model))
        board.model = xstrdup(model.data);
    if (!board.soc && rootfs_read(rootfs, "/etc/nv_boot_control.conf", &boot_control) == 0)
        board_read_boot_control(&board, boot_control);
    probe_release(rootfs, &board);
    board_probe_system(rootfs, &board);
    return board;
}

void board_free(struct board_facts *board) {
    replace(&board->model, NULL);
    replace(&board->soc, NULL);
    strv_free(&board->garbled);
}

bool board_is_jetson(const struct board_facts *board) {
    return board->soc || board->l4t.parts;
}
