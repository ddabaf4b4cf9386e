#include "base/path.h"
#include "base/text.h"
#include "flags.h"
#include "rules/cure.h"
#include "rules/rules.h"
#include "wording.h"

static void tell_failed_start(const struct facts *facts, struct findings *findings) {
    const char *folder = facts->gpu.firmware_folder;
    struct finding *finding = findings_add(findings, "gpu.driver", STATE_FAIL, "The GPU failed to start%s",
                                           folder ? ", for want of its firmware" : "");
    finding->symptom = "NvRmGpuLibOpen failed, error=4";
    strv_add(&finding->evidence, "Only /dev/nvgpu/igpu0/power exists");
    if (facts->gpu.failure && facts->subject.user)
        strv_format(&finding->evidence, "The kernel's log has: %.200s", facts->gpu.failure);
    if (folder) {
        strv_format(&finding->evidence, "The kernel's firmware_class.path is %s, which is missing", folder);
        finding_advise(finding, "Make that name lead to the firmware, and reboot: the driver does not try again.");
        strv_format(&finding->commands, "sudo ln -s /lib/firmware %s", QUOTED(folder));
    } else {
        finding_advise(finding, "The driver's lines say what it lacks. Cure that, and reboot.");
        strv_add(&finding->commands, "sudo dmesg | grep -i -e nvgpu -e firmware");
    }
}

static void check_driver(const struct facts *facts, struct findings *findings) {
    const struct gpu_facts *gpu = &facts->gpu;
    struct finding *finding = NULL;
    if (gpu->error) {
        findings_add(findings, "gpu.driver", STATE_UNKNOWN, "Cannot look into /dev: %s", strerror(-gpu->error));
    } else if (gpu->layout == GPU_NONE) {
        finding = findings_add(findings, "gpu.driver", STATE_FAIL, "There are no GPU device nodes");
        strv_add(&finding->evidence,
                 "Looked for /dev/nvgpu/igpu0, /dev/nvhost-gpu (up to R32) and /dev/nvidiactl (Thor, desktops)");
        if (facts->board.container) {
            advise_runtime(facts, finding);
        } else if (board_is_jetson(&facts->board)) {
            finding_advise(finding, "Load the GPU's kernel driver. If that fails, the kernel's log says why.");
            strv_format(&finding->commands, "sudo modprobe %s", facts->board.sm >= 110 ? "nvidia" : "nvgpu");
        } else {
            finding_advise(finding, "This looks like a host. Run this on the board, or ask the board from here.");
            strv_add(&finding->commands, "jetson-debug status BOARD");
        }
    } else if (gpu->failure || gpu->firmware_folder) {
        tell_failed_start(facts, findings);
    } else if (gpu->asleep) {
        finding = findings_add(findings, "gpu.driver", STATE_WARN, "The GPU has not been powered on since boot");
        strv_add(&finding->evidence, "Only /dev/nvgpu/igpu0/power exists; the other nodes appear at the first use");
        finding_advise(finding, "Run any CUDA program once. The trial does that too.");
        strv_add(&finding->commands, "jetson-debug check --prove");
    } else {
        static const char *const places[] = {"", "/dev/nvhost-*", "/dev/nvgpu/igpu0", "/dev/nvidia*"};
        findings_add(findings, "gpu.driver", STATE_PASS, "The GPU's nodes are at %s", places[gpu->layout]);
    }
}

static void add_evidence(const struct facts *facts, enum node_set set, bool closed_only, struct finding *finding) {
    VEC_FOREACH(node, facts->gpu.nodes) {
        if (!node_in_set(node, set))
            continue;
        const struct inode_facts *inode = access_obstacle(&node->file, &facts->subject.identity, node->wanted);
        if (!inode && !closed_only)
            inode = permissions_target(&node->file);
        AUTO_FREE char *line = NULL;
        if (permissions_missing(&node->file))
            line = xformat("%s %s", node->file.path,
                           node->driverless ? "has the major number 0, so no driver is behind it" : "is missing");
        else if (inode)
            line = inode_phrase(facts, inode);
        else if (node->file.error)
            line = xformat("%s cannot be examined: %s", node->file.path, strerror(-node->file.error));
        if (line)
            strv_add_unique(&finding->evidence, line);
    }
}

static void advise_in_container(const struct facts *facts, const struct need *need, struct finding *finding) {
    if (need->level == NEED_GROUPS) {
        advise_nodes(facts, finding, NULL, &need->groups);
        return;
    }
    finding_advise(
        finding,
        "Only root can open it. Run 'jetson-debug fix' outside the container, and start that again. Or debug as root:");
    advise_flag(finding, "--user 0", "user: \"0\"");
}

/* With the groups that they will take, so that one new start is enough. */
static void advise_passing(const struct facts *facts, enum node_set set, struct finding *finding) {
    AUTO_STRV struct strv paths = {0};
    AUTO_VEC gid_list groups = {0};
    const json_t *by_set = facts->container ? json_object_get(facts->container->board, "groups") : NULL;
    JSON_FOREACH(gid, json_array_get(by_set, set == NODES_DEBUG))
        gids_add(&groups, (gid_t)json_integer_value(gid));
    VEC_FOREACH(node, facts->gpu.nodes)
        if (node_in_set(node, set) && permissions_missing(&node->file))
            strv_add(&paths, node->file.path);
    advise_nodes(facts, finding, &paths, &groups);
}

/* A running process keeps its groups, but the kernel reads a node's ACL at each open. */
static void advise_process(const struct facts *facts, enum node_set set, const struct need *need,
                           struct finding *finding) {
    const struct identity *who = &facts->subject.identity;
    VEC_FOREACH(node, facts->gpu.nodes)
        if (node_in_set(node, set) && !permissions_missing(&node->file) &&
            access_obstacle(&node->file, who, node->wanted))
            strv_format(&finding->commands, "sudo setfacl -m u:%u:rw %s", who->uid, node->file.path);
    finding_advise(
        finding,
        "Open it to the process's account until the next boot, and attach again. The process needs no restart.");
    AUTO_FREE char *groups = need->level == NEED_GROUPS ? group_labels(facts, &need->groups, " ") : NULL;
    if (groups)
        finding_advise(finding, "For later starts of a service, put 'SupplementaryGroups=%s' in its unit.", groups);
}

static void advise_access(const struct facts *facts, enum node_set set, const struct need *need,
                          struct finding *finding) {
    if (facts->board.container) {
        advise_in_container(facts, need, finding);
        return;
    }
    if (facts->subject.process) {
        advise_process(facts, set, need, finding);
        return;
    }
    AUTO_CURE struct cure cure = {0};
    cure_nodes(facts, set, &cure);
    strv_extend(&finding->commands, cure.commands.items);
    const char *then = facts->subject.is_service ? "restart the account's service" : "log in again";
    if (need->level == NEED_GROUPS) {
        finding_advise(finding, "%s the group, then %s.", facts->subject.is_service ? "Add the account to" : "Join",
                       then);
    } else if (facts->board.apt) {
        finding_advise(finding, "Only root can open it. Give it to a group ('jetson-debug fix' does), then %s.", then);
    } else {
        finding_advise(finding, "Only root can open it. Open it with a udev rule, and put that rule in %s.",
                       facts->board.may_be_yocto ? "a recipe of the image" : "the system's configuration");
    }
    if (facts->subject.via_agent && need->level == NEED_ROOT) {
        finding_advise(finding,
                       "Or debug as root, with a token from 'sudo jetson-debug token create %s --allow-root' "
                       "or 'jetson-debug pair --allow-root'.",
                       QUOTED(facts->subject.user ? facts->subject.user : "USER"));
    }
}

/* udev does not make this one. A script that makes it before the module is loaded finds no number for it. */
static void advise_uvm(const struct gpu_node *node, struct finding *finding) {
    finding_advise(finding, "Load its module, and make the node with that module's number.");
    strv_add(&finding->commands, "sudo modprobe nvidia-uvm");
    if (node->driverless)
        strv_add(&finding->commands, "sudo rm /dev/nvidia-uvm");
    strv_add(&finding->commands,
             "sudo mknod -m 666 /dev/nvidia-uvm c $(awk '$2 == \"nvidia-uvm\" {print $1}' /proc/devices) 0");
}

static const struct gpu_node *first_missing(const struct gpu_facts *gpu, enum node_set set) {
    VEC_FOREACH(node, gpu->nodes)
        if (node_in_set(node, set) && permissions_missing(&node->file))
            return node;
    return NULL;
}

static void check_access(const struct facts *facts, const char *id, enum node_set set, struct findings *findings) {
    const struct subject *subject = &facts->subject;
    AUTO_NEED struct need need = need_for_gpu(&facts->gpu, set, &subject->identity);
    AUTO_FREE char *who = subject_phrase(facts);
    AUTO_FREE char *groups = group_labels(facts, &need.groups, ", ");
    const struct gpu_node *missing = facts->gpu.asleep ? NULL : first_missing(&facts->gpu, set);
    const char *what = set == NODES_DEBUG ? gpu_debug_node(&facts->gpu)->file.path : "the nodes that CUDA needs";
    enum privilege step = need.level == NEED_ROOT ? PRIVILEGE_ROOT : PRIVILEGE_GROUPS;
    bool closed = need.level != NEED_NONE && (!subject->via_agent || subject->ceiling < step);

    struct finding *finding = NULL;
    if (closed) {
        finding = findings_add(findings, id, STATE_FAIL, "%s cannot open %s", who, need.reason->file.path);
        advise_access(facts, set, &need, finding);
    } else if (missing && set == NODES_DEBUG) {
        finding = findings_add(findings, id, STATE_SKIP, "There is no debug node to open");
    } else if (missing) {
        finding = findings_add(findings, id, STATE_FAIL, "%s, which CUDA needs, is %s", missing->file.path,
                               missing->driverless ? "not a working node" : "missing");
        if (facts->board.container)
            advise_passing(facts, set, finding);
        else if (streq(missing->file.path, "/dev/nvidia-uvm"))
            advise_uvm(missing, finding);
        else
            finding_advise(finding, "The driver that makes this node did not load; the kernel's log says why.");
    } else if (!need.certain) {
        finding = findings_add(findings, id, STATE_UNKNOWN, "Cannot tell yet whether %s can open %s", who, what);
    } else if (need.level == NEED_ROOT) {
        finding = findings_add(findings, id, STATE_WARN, "Only root can open %s, so a session runs as root",
                               need.reason->file.path);
        advise_access(facts, set, &need, finding);
    } else if (need.level == NEED_GROUPS) {
        finding = findings_add(findings, id, STATE_PASS, "A session can open %s, by group %s", what, groups);
    } else {
        finding = findings_add(findings, id, STATE_PASS, "%s can open %s", who, what);
    }
    add_evidence(facts, set, finding->state != STATE_PASS, finding);
    if (set == NODES_DEBUG && facts->gpu.layout == GPU_NVHOST)
        finding->symptom = "CUDBG_ERROR_INITIALIZATION_FAILURE";
}

static void check_debug_node(const struct facts *facts, const struct gpu_node *node, struct findings *findings) {
    const char *path = node->file.path;
    if (!node->file.error) {
        findings_add(findings, "gpu.debug-node", STATE_PASS, "%s exists", path);
    } else if (facts->gpu.asleep || !permissions_missing(&node->file)) {
        findings_add(findings, "gpu.debug-node", STATE_UNKNOWN, "Cannot tell yet whether %s exists", path);
    } else {
        struct finding *finding =
            findings_add(findings, "gpu.debug-node", STATE_FAIL, "The GPU is up, but has no debug node");
        strv_format(&finding->evidence, "%s is missing", path);
        if (facts->board.container)
            advise_passing(facts, NODES_DEBUG, finding);
        else
            finding_advise(finding,
                           "Set support-gpu-tools to 1 in the GPU's device tree node, and reboot. Root cannot help.");
    }
}

static void check_login(const struct facts *facts, struct findings *findings) {
    const struct subject *subject = &facts->subject;
    if (!subject->has_login || facts->gpu.layout == GPU_NONE) {
        findings_add(findings, "user.stale-login", STATE_SKIP,
                     subject->via_agent ? "A session gets its groups afresh"
                                        : "There is no login or no node to compare");
        return;
    }
    AUTO_NEED struct need need = {0};
    VEC_FOREACH(node, facts->gpu.nodes) {
        if (access_obstacle(&node->file, &subject->identity, node->wanted) ||
            !access_obstacle(&node->file, &subject->login, node->wanted))
            continue;
        need.reason = node;
        VEC_FOREACH(step, node->file.steps)
            for (size_t i = 0; i <= step->acl.count; i++) {
                gid_t gid = i ? step->acl.items[i - 1].id : step->gid;
                if (gids_contain(&subject->identity.groups, gid) && !gids_contain(&subject->login.groups, gid))
                    gids_add(&need.groups, gid);
            }
    }
    if (!need.reason) {
        findings_add(findings, "user.stale-login", STATE_PASS, "This login holds the GPU groups that were granted");
        return;
    }
    struct finding *finding =
        findings_add(findings, "user.stale-login", STATE_FAIL, "%s is in group %s, but this login is older than that",
                     subject->user, BRIEF(group_labels(facts, &need.groups, ", ")));
    strv_format(&finding->evidence, "This login cannot open %s", need.reason->file.path);
    finding_advise(finding, "Log in again. A session through the agent works at once.");
    strv_format(&finding->commands, "su -l %s", QUOTED(subject->user));
}

void rules_gpu(const struct facts *facts, struct findings *findings) {
    const struct gpu_node *debug = gpu_debug_node(&facts->gpu);
    check_driver(facts, findings);
    if (facts->gpu.layout == GPU_NONE) {
        static const char *const ids[] = {"gpu.access", "gpu.debug-node", "gpu.debug-access"};
        for (size_t i = 0; i < COUNT(ids); i++)
            findings_add(findings, ids[i], STATE_UNKNOWN, "There are no nodes to judge");
    } else {
        check_access(facts, "gpu.access", NODES_CUDA, findings);
    }
    if (debug) {
        check_debug_node(facts, debug, findings);
        check_access(facts, "gpu.debug-access", NODES_DEBUG, findings);
    } else if (facts->gpu.layout == GPU_PCI) {
        const char *summary = "This GPU's debug node is not known to us; 'jetson-debug check --prove' settles it";
        findings_add(findings, "gpu.debug-node", STATE_SKIP, "%s", summary);
        findings_add(findings, "gpu.debug-access", STATE_SKIP, "%s", summary);
    }
    check_login(facts, findings);
}
