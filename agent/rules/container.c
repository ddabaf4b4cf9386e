/* What a container gets of the board's GPU. */

#include <errno.h>

#include "base/text.h"
#include "flags.h"
#include "rules/access.h"
#include "rules/rules.h"

/* The nodes that the kernel refuses with this error, though their modes allow them. */
static struct strv refused_nodes(const struct facts *facts, int error, gid_list *groups) {
    struct strv paths = {0};
    VEC_FOREACH(node, facts->gpu.nodes)
        if (node->refusal == error && !access_obstacle(&node->file, &facts->subject.identity, node->wanted)) {
            strv_add(&paths, node->file.path);
            if (groups)
                gids_add(groups, permissions_target(&node->file)->gid);
        }
    return paths;
}

void rules_container(const struct facts *facts, struct findings *findings) {
    const char *id = "container.runtime";
    const struct container_facts *container = facts->container;
    if (!facts->board.container)
        return;
    AUTO_VEC gid_list groups = {0};
    AUTO_STRV struct strv denied = refused_nodes(facts, -EPERM, NULL);
    /* By hand, the kernel was asked about this process, which need not be the subject. */
    AUTO_STRV struct strv closed = container ? refused_nodes(facts, -EACCES, &groups) : (struct strv){0};
    bool no_nodes = facts->gpu.layout == GPU_NONE && (!container || json_get_flag(container->board, "has_gpu"));
    bool no_driver = !cuda_has_driver(&facts->cuda) && (!container || json_get_flag(container->board, "has_driver"));
    struct finding *finding = NULL;
    if (no_nodes || no_driver) {
        finding = findings_add(findings, id, STATE_FAIL, "The container did not get the %s from NVIDIA's runtime",
                               no_nodes ? "GPU" : "driver");
        finding->symptom =
            no_nodes ? "no CUDA-capable device is detected" : "libcuda.so.1: cannot open shared object file";
        advise_runtime(facts, finding);
    } else if (denied.count) {
        finding = findings_add(findings, id, STATE_FAIL, "The container has %s, but its device rules deny that",
                               denied.items[0]);
        finding->symptom = "Operation not permitted";
        strv_add(&finding->evidence, "A node that is mounted as a volume, or made inside, is not allowed by that");
        advise_nodes(facts, finding, &denied, NULL);
    } else if (closed.count) {
        finding = findings_add(findings, id, STATE_FAIL, "The container has %s, but its user may not open that",
                               closed.items[0]);
        finding->symptom = "Permission denied";
        strv_add(&finding->evidence, container->own_ids ? "It has user ids of its own, which are not the board's"
                                                        : "Its root lacks the capability DAC_OVERRIDE");
        advise_nodes(facts, finding, NULL, &groups);
    } else if (container && !container->has_shell) {
        finding = findings_add(findings, id, STATE_WARN,
                               "The container has no /bin/sh, which a debugger needs to start a program");
        finding->symptom = "During startup program exited with code 127";
        finding_advise(finding, "'attach' and 'exec' work. For 'run', put a shell in the image.");
    } else if (facts->gpu.layout == GPU_NONE || !cuda_has_driver(&facts->cuda)) {
        finding = findings_add(findings, id, STATE_SKIP, "The board has no GPU or no driver to pass");
    } else {
        finding = findings_add(findings, id, STATE_PASS, "%s has the GPU", container ? container->name : "This one");
    }
    if (container)
        strv_format(&finding->evidence, "%s runs it as %.12s, from %s", container->podman ? "Podman" : "Docker",
                    container->id, container->image ? container->image : "a folder");
}

void rules_blame_board(const struct facts *facts, struct findings *findings) {
    JSON_FOREACH(theirs, facts->container ? json_object_get(facts->container->board, "checks") : NULL) {
        const char *id = json_get_text(theirs, "id");
        const json_t *fix = json_object_get(theirs, "fix");
        struct finding *ours = findings_get(findings, id);
        if (!is_one_of(id, "gpu.driver gpu.access gpu.debug-node cuda.driver debugger.backend") ||
            !json_is_object(fix) || ours->state < STATE_WARN ||
            state_from_name(json_get_text(theirs, "state")) < ours->state)
            continue;
        strv_format(&ours->evidence, "The board has the same trouble: %s", json_get_text(theirs, "summary"));
        replace(&ours->advice,
                xformat("On the board: %s Then start the container again.", json_get_text(fix, "advice")));
        strv_free(&ours->commands);
        json_get_texts(fix, "commands", &ours->commands);
    }
}
