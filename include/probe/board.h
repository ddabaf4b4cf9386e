/* Which board this is, and what system it runs. */
#pragma once

#include "base/strv.h"
#include "base/version.h"

struct board_facts {
    char *model;
    char *soc;             /* such as "tegra234", known to us or not */
    int sm;                /* the compute capability times ten; 0 when unknown */
    bool integrated_nvgpu; /* known to use the nvgpu driver, so /dev/nvidia* is not its GPU */
    struct version l4t;
    const char *jetpack;
    struct version driver; /* the CUDA level of the driver that comes with the release */
    struct strv garbled;   /* identity files that exist and make no sense, each with the reason */
    bool apt, container;
    bool may_be_yocto; /* it has no apt, and no sign of another packaged system */
};

struct board_facts board_probe(const char *rootfs);
/* Fills in what follows from the SoC and the release. */
void board_look_up(struct board_facts *board);
void board_free(struct board_facts *board);
/* Sets `apt` and `may_be_yocto`. */
void board_probe_system(const char *rootfs, struct board_facts *board);
/* The version of an installed Debian package. It has no parts if that is not there. */
struct version package_version(const char *rootfs, const char *name);
/* Up to Orin. Thor has the driver of servers and desktops. */
bool board_has_nvgpu(const struct board_facts *board);
bool board_is_jetson(const struct board_facts *board);

/* The readers of single files, which return false for content that makes no sense. */
bool board_read_compatible(struct board_facts *board, const char *data, size_t length);
bool board_read_release(struct board_facts *board, const char *text);
void board_read_boot_control(struct board_facts *board, const char *text);
