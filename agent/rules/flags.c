#include "flags.h"

#include "base/path.h"
#include "base/text.h"

#define LISTS "/etc/nvidia-container-runtime/host-files-for-container.d"

void advise_flag(struct finding *finding, const char *flag, const char *compose_line) {
    finding_advise(finding, "Start the container with %s. In a compose file: %s", flag, compose_line);
}

/* Ubuntu 22.04 has Podman 3.4, which cannot read NVIDIA's description of the device. */
static void advise_podman(struct version version, struct finding *finding) {
    if (version.parts && version_compare(version, (struct version){2, 4, 1, 0}) < 0) {
        advise_flag(finding, "--runtime /usr/bin/nvidia-container-runtime -e NVIDIA_VISIBLE_DEVICES=all",
                    "runtime: /usr/bin/nvidia-container-runtime and environment: [\"NVIDIA_VISIBLE_DEVICES=all\"]");
        return;
    }
    finding_advise(finding, "Describe the GPU to Podman%s once, with the command below.",
                   version.parts ? "" : " 4.1 or later");
    advise_flag(finding, "--device nvidia.com/gpu=all", "devices: [\"nvidia.com/gpu=all\"]");
    strv_add(&finding->commands, "sudo nvidia-ctk cdi generate --mode=csv --output=/etc/cdi/nvidia.yaml");
}

void advise_runtime(const struct facts *facts, struct finding *finding) {
    const struct container_facts *container = facts->container;
    if (container && container->podman) {
        advise_podman(json_get_version(container->board, "podman"), finding);
    } else if (!container || (!container->nvidia_runtime && container->asks_for_gpu)) {
        advise_flag(finding, "--runtime nvidia", "runtime: nvidia");
    } else if (!container->nvidia_runtime) {
        advise_flag(finding, "--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=all",
                    "runtime: nvidia and environment: [\"NVIDIA_VISIBLE_DEVICES=all\"]");
    } else if (!container->asks_for_gpu) {
        advise_flag(finding, "-e NVIDIA_VISIBLE_DEVICES=all", "environment: [\"NVIDIA_VISIBLE_DEVICES=all\"]");
    } else {
        /* Installing a package again runs its scripts, and on JetPack 7.2 nvidia-container replaces and stops Docker.
         */
        finding_advise(
            finding, "NVIDIA's runtime did not pass it. It passes what the lists in " LISTS " name, which belong to "
                     "nvidia-l4t-init. On the board, bring back any that are missing, and start the container again.");
        strv_add(
            &finding->commands,
            "cd $(mktemp -d) && apt-get download nvidia-l4t-init=$(dpkg-query -W -f '${Version}' nvidia-l4t-init) && "
            "dpkg-deb --fsys-tarfile *.deb | sudo tar -C / -x --skip-old-files ." LISTS);
    }
}

static void add_list(const char *flag, const char *key, const struct strv *values, struct strv *flags,
                     struct strv *lines) {
    AUTO_FREE char *joined = values ? strv_join(values, "\", \"") : NULL;
    if (!values || !values->count)
        return;
    STRV_FOREACH(value, *values)
        strv_format(flags, "%s %s", flag, *value);
    strv_format(lines, "%s: [\"%s\"]", key, joined);
}

void advise_nodes(const struct facts *facts, struct finding *finding, const struct strv *paths,
                  const gid_list *groups) {
    AUTO_STRV struct strv numbers = {0};
    AUTO_STRV struct strv flags = {0};
    AUTO_STRV struct strv lines = {0};
    /* In a user namespace, a group's number is not the node's. */
    bool own_ids = groups && groups->count && facts->container && facts->container->own_ids;
    if (own_ids && facts->container->podman)
        strv_add(&numbers, "keep-groups");
    for (size_t i = 0; groups && !own_ids && i < groups->count; i++)
        strv_format(&numbers, "%u", groups->items[i]);
    add_list("--device", "devices", paths, &flags, &lines);
    add_list("--group-add", "group_add", &numbers, &flags, &lines);
    if (own_ids && !facts->container->podman) {
        strv_add(&flags, "--userns host");
        strv_add(&lines, "userns_mode: host");
    }
    AUTO_FREE char *all_flags = strv_join(&flags, " ");
    AUTO_FREE char *all_lines = strv_join(&lines, " and ");
    advise_flag(finding, all_flags, all_lines);
}

void advise_mount(const struct facts *facts, struct finding *finding, const char *name, const char *on_board) {
    AUTO_FREE char *inside =
        path_under(FOLDER_OF(facts->cuda.libraries.libcuda ? facts->cuda.libraries.libcuda : "/usr/lib/"), name);
    AUTO_FREE char *volume = xformat("%s:%s:ro", on_board ? on_board : inside, inside);
    AUTO_FREE char *quoted = shell_quote(volume);
    AUTO_FREE char *flag = xformat("-v %s", quoted);
    AUTO_FREE char *line = xformat("volumes: [\"%s\"]", volume);
    advise_flag(finding, flag, line);
}
