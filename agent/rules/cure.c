#include "rules/cure.h"

#include <unistd.h>

#include "base/text.h"

#define TMPFILES_RULE "/etc/tmpfiles.d/cuda-dbg.conf"

void cure_free(struct cure *cure) {
    strv_free(&cure->changes);
    strv_free(&cure->commands);
    strv_free(&cure->undo);
}

void cure_add_step(struct cure *cure, char *command, char *undo) {
    struct strv later = cure->undo;
    strv_take(&cure->commands, command);
    cure->undo = (struct strv){0};
    strv_take(&cure->undo, undo);
    strv_extend(&cure->undo, later.items);
    strv_free(&later);
}

char *group_labels(const struct facts *facts, const gid_list *groups, const char *separator) {
    AUTO_STRV struct strv labels = {0};
    VEC_FOREACH(gid, *groups)
        strv_take(&labels, facts_label(facts, true, *gid));
    return strv_join(&labels, separator);
}

static void join_group(const struct facts *facts, const char *name, struct cure *cure) {
    AUTO_FREE char *user = facts->subject.user ? shell_quote(facts->subject.user) : xstrdup("\"$USER\"");
    AUTO_FREE char *group = shell_quote(name);
    AUTO_FREE char *command = xformat("sudo usermod -aG %s %s", group, user);
    if (strv_find(&cure->commands, command) >= 0)
        return;
    strv_format(&cure->changes, "Add %s to group %s", facts->subject.user ? facts->subject.user : "the user", name);
    cure_add_step(cure, TAKE(command), xformat("sudo gpasswd -d %s %s", user, group));
}

static void join_groups(const struct facts *facts, const gid_list *groups, struct cure *cure) {
    VEC_FOREACH(gid, *groups) {
        const char *name = facts_name(facts, true, *gid);
        AUTO_FREE char *invented = xformat("gpu-%u", *gid);
        if (!name) {
            strv_format(&cure->changes, "Give group %u, which has no name, the name %s", *gid, invented);
            cure_add_step(cure, xformat("sudo groupadd -g %u %s", *gid, invented),
                          xformat("sudo groupdel %s", invented));
        }
        join_group(facts, name ? name : invented, cure);
    }
}

/* Gives the nodes of one kind that only root can open to a group: now, and at each boot. */
static void open_to_group(const struct facts *facts, enum node_set kind, struct cure *cure) {
    const struct identity *who = &facts->subject.identity;
    bool debug = kind == NODES_DEBUG;
    /* An image without apt has a fixed set of accounts, so there the user's own group gets the nodes. */
    bool own_group = !facts->board.apt && facts->subject.user && who->gid != 0;
    AUTO_FREE char *group = own_group ? xformat("%u", who->gid) : xstrdup(debug ? "debug" : "video");
    gid_t gid = own_group ? who->gid : debug ? facts->debug_group : facts->video_group;
    if (gid == NO_GROUP) {
        strv_format(&cure->changes, "Create group %s", group);
        cure_add_step(cure, xformat("sudo groupadd --system %s", group), xformat("sudo groupdel %s", group));
    }

    AUTO_STRV struct strv paths = {0};
    VEC_FOREACH(node, facts->gpu.nodes) {
        const struct inode_facts *inode = permissions_target(&node->file);
        if (!node_in_set(node, kind) || !inode || access_to_inode(inode, who, node->wanted))
            continue;
        AUTO_FREE char *path = shell_quote(node->file.path);
        if (is_word(node->file.path, "/-_"))
            strv_add(&paths, node->file.path);
        cure_add_step(cure, xformat("sudo chgrp %s %s && sudo chmod g+rw %s", group, path, path),
                      xformat("sudo chgrp %u %s && sudo chmod %04o %s", inode->gid, path, inode->mode & 07777, path));
    }
    if (paths.count) {
        AUTO_FREE char *pattern = strv_join(&paths, "|");
        AUTO_FREE char *names = strv_join(&paths, ", ");
        AUTO_FREE char *file = xformat("/etc/udev/rules.d/99-jetson-debug%s.rules", debug ? "" : "-gpu");
        strv_format(&cure->changes, "Give %s to group %s, now and by a udev rule in %s", names, group, file);
        /* ":=" keeps NVIDIA's rules, which come later, from changing it back. */
        cure_add_step(
            cure,
            xformat("sudo mkdir -p /etc/udev/rules.d && echo 'ENV{DEVNAME}==\"%s\", GROUP:=\"%s\", MODE:=\"0660\"' | "
                    "sudo tee %s",
                    pattern, group, file),
            xformat("sudo rm %s", file));
    }
    /* Undoing must not take away a membership that was there before. */
    if (!gids_contain(&who->groups, gid))
        join_group(facts, group, cure);
}

static void open_folders(const struct facts *facts, const struct gpu_node *node, struct cure *cure) {
    VEC_FOREACH(step, node->file.steps) {
        if (!S_ISDIR(step->mode) || !after_prefix(step->path, "/dev/") ||
            access_to_inode(step, &facts->subject.identity, X_OK))
            continue;
        AUTO_FREE char *path = shell_quote(step->path);
        AUTO_FREE char *command = xformat("sudo chmod a+x %s", path);
        if (strv_find(&cure->commands, command) >= 0)
            continue;
        strv_format(&cure->changes, "Let everyone pass through %s, until the next boot", step->path);
        cure_add_step(cure, TAKE(command), xformat("sudo chmod %04o %s", step->mode & 07777, path));
    }
}

static void cure_kind(const struct facts *facts, enum node_set kind, struct cure *cure) {
    AUTO_NEED struct need need = need_for_gpu(&facts->gpu, kind, &facts->subject.identity);
    if (need.level == NEED_GROUPS)
        join_groups(facts, &need.groups, cure);
    if (need.level != NEED_ROOT)
        return;
    const struct inode_facts *obstacle =
        access_obstacle(&need.reason->file, &facts->subject.identity, need.reason->wanted);
    if (S_ISDIR(obstacle->mode))
        open_folders(facts, need.reason, cure);
    else
        open_to_group(facts, kind, cure);
}

void cure_nodes(const struct facts *facts, enum node_set set, struct cure *cure) {
    /* A container's nodes and groups are set up anew, from outside, at each start. */
    if (facts->board.container)
        return;
    if (set & NODES_CUDA)
        cure_kind(facts, NODES_CUDA, cure);
    if (set & NODES_DEBUG)
        cure_kind(facts, NODES_DEBUG, cure);
}

void cure_tmpdir(const struct facts *facts, struct cure *cure) {
    const struct identity *who = &facts->subject.identity;
    const struct inode_facts *tmpdir = permissions_target(&facts->system.tmpdir);
    const struct inode_facts *folder = permissions_target(&facts->system.debugger_folder);
    if (!tmpdir || !streq(tmpdir->path, "/tmp"))
        return;
    if (!access_to_inode(tmpdir, who, W_OK | X_OK)) {
        strv_add(&cure->changes, "Give /tmp its usual mode, 1777");
        cure_add_step(cure, xstrdup("sudo chmod 1777 /tmp"), xformat("sudo chmod %04o /tmp", tmpdir->mode & 07777));
    }
    if (!folder || (S_ISDIR(folder->mode) && access_to_inode(folder, who, W_OK | X_OK)))
        return;
    if (S_ISDIR(folder->mode) && streq(folder->path, "/tmp/cuda-dbg")) {
        strv_add(&cure->changes, "Open /tmp/cuda-dbg to all users, now and by " TMPFILES_RULE);
        /* Once root owns the name, nobody can swap it for a link between the test and the chmod. */
        cure_add_step(
            cure,
            xstrdup("sudo chown -h 0:0 /tmp/cuda-dbg && test ! -L /tmp/cuda-dbg && sudo chmod 1777 /tmp/cuda-dbg"),
            xformat("sudo chmod %05o /tmp/cuda-dbg && sudo chown -h %u:%u /tmp/cuda-dbg", folder->mode & 07777,
                    folder->uid, folder->gid));
        cure_add_step(
            cure,
            xstrdup(
                "sudo mkdir -p /etc/tmpfiles.d && echo 'd /tmp/cuda-dbg 1777 root root -' | sudo tee " TMPFILES_RULE),
            xstrdup("sudo rm " TMPFILES_RULE));
    } else {
        strv_add(&cure->changes, "Move /tmp/cuda-dbg, which is not a folder, out of the way");
        cure_add_step(cure, xstrdup("sudo mv -T /tmp/cuda-dbg /tmp/cuda-dbg.moved"),
                      xstrdup("sudo mv -T /tmp/cuda-dbg.moved /tmp/cuda-dbg"));
    }
}
