/* Our judgement of access against the kernel's, on random nodes. */
#include <sys/acl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "broker/ceiling.h"
#include "rules/access.h"
#include "unit.h"

enum { NODES = 3000, FIRST_ID = 61000, IDS = 4 };

static unsigned some_id(uint64_t *seed) {
    return chance(seed, IDS + 1) ? FIRST_ID + chance(seed, IDS) : 0;
}

static const char *some_rights(uint64_t *seed, bool folder) {
    static const char *const rights[] = {"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"};
    /* Most folders let most people through, or few nodes would be reached. */
    return rights[chance(seed, 8) | (folder && chance(seed, 4))];
}

static void shuffle(const char *path, uint64_t *seed, bool folder) {
    AUTO_BUFFER struct buffer text = {0};
    uid_t owner = some_id(seed);
    assert_int_equal(chown(path, owner, some_id(seed)), 0);
    for (const char *class = "ugo"; *class; class ++)
        buffer_format(&text, "%c::%s,", *class, some_rights(seed, folder));
    if (chance(seed, 2)) {
        for (unsigned i = 0; i < 2 * IDS; i++)
            if (!chance(seed, 4))
                buffer_format(&text, "%c:%u:%s,", i < IDS ? 'u' : 'g', FIRST_ID + i % IDS, some_rights(seed, folder));
        buffer_format(&text, "m::%s", some_rights(seed, folder));
    }
    acl_t acl = acl_from_text(text.data);
    assert_int_equal(acl_set_file(path, ACL_TYPE_ACCESS, acl), 0);
    acl_free(acl);
}

static bool kernel_allows(const char *path, const struct identity *who, unsigned wanted) {
    pid_t pid = fork();
    if (pid == 0)
        _exit(!identity_assume(who) ? 2 : access(path, (int)wanted) != 0);
    int code = spawn_wait(pid);
    assert_in_range(code, 0, 1);
    return code == 0;
}

static void check_the_ladder(const char *path, struct gpu_node *node, const struct identity *who, bool allowed) {
    struct gpu_facts gpu = {.layout = GPU_NVGPU, .nodes = {node, 1}};
    AUTO_NEED struct need need = need_for_gpu(&gpu, NODES_ALL, who);
    AUTO_IDENTITY struct identity raised = identity_with(who, &need.groups);
    assert_int_equal(need.level == NEED_NONE, allowed);
    assert_false(gids_contain(&need.groups, 0));
    if (need.level == NEED_GROUPS)
        assert_true(kernel_allows(path, &raised, node->wanted));
}

TEST(our_answer_is_the_kernels) {
    if (geteuid() != 0)
        skip();
    AUTO_SCRATCH struct scratch scratch = {0};
    assert_int_equal(scratch_make(&scratch), 0);
    assert_int_equal(chmod(scratch.path, 0755), 0);
    AUTO_FREE char *outer = xformat("%s/outer", scratch.path);
    AUTO_FREE char *inner = xformat("%s/outer/inner", scratch.path);
    AUTO_FREE char *real = xformat("%s/outer/inner/node", scratch.path);
    AUTO_FREE char *link = xformat("%s/link", scratch.path);
    assert_int_equal(folder_make(inner, 0755), 0);
    assert_int_equal(symlink("outer/inner/../inner/node", link), 0);

    uint64_t seed = 20260101;
    unsigned allowed_count = 0;
    for (int i = 0; i < NODES; i++) {
        unlink(real);
        assert_int_equal(mknod(real, S_IFCHR, makedev(1, 3)), 0);
        shuffle(outer, &seed, true);
        shuffle(inner, &seed, true);
        shuffle(real, &seed, false);
        AUTO_IDENTITY struct identity who = {.uid = chance(&seed, 20) ? FIRST_ID + chance(&seed, IDS) : 0};
        who.gid = some_id(&seed);
        gids_add(&who.groups, who.gid);
        while (chance(&seed, 2))
            gids_add(&who.groups, some_id(&seed));

        const char *path = chance(&seed, 2) ? real : link;
        struct gpu_node node = {.file = permissions_probe(NULL, path), .wanted = chance(&seed, 2) ? R_OK : R_OK | W_OK};
        bool allowed = kernel_allows(path, &who, node.wanted);
        assert_int_equal(access_obstacle(&node.file, &who, node.wanted) == NULL, allowed);
        check_the_ladder(path, &node, &who, allowed);
        allowed_count += allowed;
        permissions_free(&node.file);
    }
    assert_in_range(allowed_count, NODES / 10, NODES * 9 / 10);
}

TEST(attaching_takes_root_for_another_account_or_under_yama) {
    struct identity me = {.uid = 1000, .gid = 1000};
    assert_null(attach_obstacle(&(struct process){.identity = me}, &me, 0));
    assert_non_null(attach_obstacle(&(struct process){.identity = me}, &me, 1));
    assert_non_null(attach_obstacle(&(struct process){.identity = me, .guarded = true}, &me, 0));
    assert_non_null(attach_obstacle(&(struct process){.identity = {.uid = 1001, .gid = 1000}}, &me, 0));
    assert_null(attach_obstacle(&(struct process){.identity = me}, &(struct identity){0}, 2));
}

TEST(the_broker_takes_no_advice_beyond_a_token_without_root) {
    static const struct rights account = {1000, 1000, .group_count = 2, .groups = {1000, 27}};
    static const struct {
        struct advice advice;
        bool modest;
    } rows[] = {{{{1000, 1000, 0, 2, {27, 1000}}, PRIVILEGE_GROUPS}, true},
                {{{1000, 1000, 0, 1, {0}}}},
                {{{1000, 1000, 0, 1, {54321}}}},
                {{{1001, 1000}}},
                {{{1000, 27}}},
                {{{1000, 1000, 1}}},
                {{{1000, 1000}, PRIVILEGE_ROOT}}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_int_equal(advice_is_modest(&rows[i].advice, &account), rows[i].modest);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(our_answer_is_the_kernels),
                                       cmocka_unit_test(attaching_takes_root_for_another_account_or_under_yama),
                                       cmocka_unit_test(the_broker_takes_no_advice_beyond_a_token_without_root)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
