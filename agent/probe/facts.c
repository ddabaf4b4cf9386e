#include "probe/facts.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"

static const struct id_name *find_name(const struct facts *facts, bool group, unsigned id) {
    VEC_FOREACH(entry, facts->names)
        if (entry->group == group && entry->id == id)
            return entry;
    return NULL;
}

static void learn_name(const char *rootfs, struct facts *facts, bool group, unsigned id) {
    if (find_name(facts, group, id))
        return;
    AUTO_ACCOUNT struct account account = {0};
    char *name = NULL;
    if (group)
        name = group_name(rootfs, id);
    else if (account_find(rootfs, NULL, id, &account))
        name = TAKE(account.name);
    /* A public report names no person, and a person's own group has the person's name. */
    if (!facts->subject.user && id != 0 && (!group || (name && id >= 1000 && account_find(rootfs, name, 0, &account))))
        replace(&name, NULL);
    *VEC_ADD(facts->names) = (struct id_name){group, id, name};
}

static void learn_names(const char *rootfs, struct facts *facts, const struct path_facts *file) {
    VEC_FOREACH(step, file->steps) {
        learn_name(rootfs, facts, false, step->uid);
        learn_name(rootfs, facts, true, step->gid);
        VEC_FOREACH(rule, step->acl)
            learn_name(rootfs, facts, rule->kind != RULE_USER, rule->id);
    }
}

void facts_probe_gpu(const char *rootfs, struct facts *facts) {
    gpu_free(&facts->gpu);
    facts->gpu = gpu_probe(rootfs, &facts->board);
    /* A node that was not passed in looks like one that is still to come. */
    facts->gpu.asleep &= !facts->container || json_get_flag(facts->container->board, "asleep");
    VEC_FOREACH(node, facts->gpu.nodes) {
        learn_names(rootfs, facts, &node->file);
        /* No file shows a container's device rules. This asks the kernel, and opens nothing. */
        if (facts->board.container && !facts->simulated && !node->file.error &&
            access(node->file.path, (int)node->wanted) < 0)
            node->refusal = -errno;
    }
}

/* Where the image's own server cannot be used, the board's stands in. */
static void borrow_server(const struct facts_query *query, struct facts *facts) {
    struct cuda_facts *cuda = &facts->cuda;
    const struct container_facts *container = query->container;
    if (!container->seen_at && cuda->server && cuda->server->state != SERVER_MISSING)
        return;
    const char *configured = json_get_text(container->board, "configured");
    const json_t *lender =
        configured ? NULL : container_lender(container, cuda->chosen ? cuda->chosen->version : query->toolkit);
    const char *path = json_get_text_or(lender, "path", configured);
    cuda->server = NULL;
    cuda->lent = path != NULL;
    cuda->configured.release = json_get_version(lender, "release");
    if (path)
        cuda_use_server(&(struct cuda_query){.gdbserver = path, .execute = query->execute}, cuda);
}

struct facts *facts_probe(const struct facts_query *query, struct subject subject) {
    const struct container_facts *container = query->container;
    const char *rootfs = container ? container->seen_at : query->rootfs;
    struct facts *facts = xzalloc(sizeof *facts);
    *facts = (struct facts){.simulated = rootfs && !container, .container = container, .subject = subject};
    facts->board = container ? container_board(container) : board_probe(rootfs);
    facts_probe_gpu(rootfs, facts);
    /* Whoever can write to a toolkit must not become root by that. */
    struct identity nobody = {.uid = 65534, .gid = 65534};
    const struct identity *as = geteuid() != 0 || container ? NULL : subject.user ? &subject.identity : &nobody;
    cuda_probe(&(struct cuda_query){.rootfs = rootfs,
                                    /* The settings name paths of the board. */
                                    .more_toolkits = container ? &(struct strv){0} : &query->config->toolkits,
                                    .gdbserver = container ? NULL : query->config->gdbserver,
                                    .library_path = subject.library_path,
                                    .toolkit = query->toolkit,
                                    .execute = query->execute && !(container && container->seen_at),
                                    .as = as && as->uid ? as : NULL},
               &facts->board, &facts->cuda);
    if (container)
        borrow_server(query, facts);
    if (facts->cuda.libraries.libcuda)
        facts->libcuda_file = permissions_probe(rootfs, facts->cuda.libraries.libcuda);
    if (facts->cuda.server)
        facts->server_file = permissions_probe(facts->cuda.lent ? NULL : rootfs, facts->cuda.server->path);
    for (size_t i = 0; i < TOOL_COUNT; i++)
        facts->tools[i] =
            tool_find(rootfs, &tools[i], facts->cuda.chosen ? facts->cuda.chosen->path : "/usr/local/cuda");
    facts->system = system_probe(container ? NULL : rootfs, container && rootfs ? rootfs : subject.view,
                                 after_prefix(subject.tmpdir, "/") ? subject.tmpdir : "/tmp");
    if (container)
        container_mend_system(container, &facts->system);

    learn_names(rootfs, facts, &facts->system.debugger_folder);
    facts->debug_group = group_id(rootfs, "debug");
    facts->video_group = group_id(rootfs, "video");
    return facts;
}

void facts_free(struct facts *facts) {
    if (!facts)
        return;
    subject_free(&facts->subject);
    board_free(&facts->board);
    gpu_free(&facts->gpu);
    cuda_free(&facts->cuda);
    permissions_free(&facts->libcuda_file);
    permissions_free(&facts->server_file);
    system_free(&facts->system);
    for (size_t i = 0; i < TOOL_COUNT; i++)
        free(facts->tools[i]);
    VEC_FOREACH(entry, facts->names)
        free(entry->name);
    free(facts->names.items);
    free(facts);
}

const char *facts_name(const struct facts *facts, bool group, unsigned id) {
    const struct id_name *entry = find_name(facts, group, id);
    return entry ? entry->name : NULL;
}

char *facts_label(const struct facts *facts, bool group, unsigned id) {
    const char *name = facts_name(facts, group, id);
    return name ? xstrdup(name) : xformat("%u", id);
}
