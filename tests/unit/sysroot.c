#include "cli/transfer/sysroot.h"
#include "base/file.h"
#include "base/scratch.h"
#include "base/text.h"
#include "unit.h"

static struct scratch cache;
static struct client client;
static const char *bundle;
static char *asked;

/* These take the place of the real ones, which the linker then leaves out. The answer comes in small pieces, and then
 * in large. */
json_t *client_call(UNUSED struct client *caller, const struct call *call) {
    replace(&asked, json_dumps(json_object_get(call->json, "files"), JSON_COMPACT | JSON_SORT_KEYS));
    for (size_t at = 0, size = 1, length = strlen(bundle); at < length; at += size, size = 1 + at / 16)
        if (!call->sink(call->context, bundle + at, min_size(size, length - at)))
            return NULL;
    return json_object();
}

int client_too_old(UNUSED const struct client *caller, UNUSED const char *what) {
    return -1;
}

static int set_up(UNUSED void **state) {
    client.without_parcels = true;
    client.board = (struct board){.name = "orin", .pin = "sha256//one"};
    unsetenv("JETSON_DEBUG_CACHE_MB");
    return scratch_make(&cache) || setenv("XDG_CACHE_HOME", cache.path, 1);
}

static int tear_down(UNUSED void **state) {
    scratch_remove(&cache);
    replace(&asked, NULL);
    return 0;
}

/* One run, which asks for these paths and gets this answer. Then the sysroot must have these contents; "-" for none. */
static void run(const char *list, const char *answer, const char *wanted) {
    AUTO_SYSROOT struct sysroot sysroot = {0};
    AUTO_STRV struct strv paths = strv_of(list, " ");
    AUTO_STRV struct strv contents = {0};
    bundle = answer;
    assert_int_equal(sysroot_open(&sysroot, &client, NULL), 0);
    sysroot_update(&sysroot, &paths);
    STRV_FOREACH(path, paths) {
        AUTO_FREE char *file = sysroot_file(&sysroot, *path);
        AUTO_FREE char *text = NULL;
        assert_non_null(after_prefix(file, sysroot.path));
        assert_int_equal(file_read_text(file, 2 << 20, &text) == 0, sysroot_has(&sysroot, *path));
        strv_format(&contents, "%.8s", text ? text : "-");
    }
    AUTO_FREE char *seen = strv_join(&contents, " ");
    assert_string_equal(seen, wanted);
}

TEST(a_copy_is_kept_while_its_stamp_is_current) {
    run("/lib/a /lib/b", "file 3 s1\nonefile 0 s2\n", "one ");
    run("/lib/a /lib/b", "same\ngone\n", "one -");
    assert_string_equal(asked, "[{\"path\":\"/lib/a\",\"stamp\":\"s1\"},{\"path\":\"/lib/b\",\"stamp\":\"s2\"}]");
    run("/lib/a", "file 3 s3\ntwo", "two");
}

TEST(no_stale_or_partial_copy_is_left) {
    run("/a /b /c", "file 1 s\nafile 1 s\nbfile 1 s\nc", "a b c");
    run("/a /b /c", "same\nfile 9 t\ncut", "a - -");
    run("/a /b", "nonsense\n", "- -");
    run("/a", "same\n", "-");
}

TEST(a_path_cannot_lead_out) {
    run("/../../../escape", "file 2 s\nin", "in");
    run("/escape", "same\n", "in");
}

TEST(another_key_is_another_board) {
    run("/a", "file 1 s\na", "a");
    client.board.pin = "sha256//two";
    run("/a", "same\n", "-");
    assert_string_equal(asked, "[{\"path\":\"/a\"}]");
}

TEST(the_cap_evicts_only_what_this_run_does_not_need) {
    AUTO_FREE char *big = xformat("file 600000 s\n%0600000d", 0);
    AUTO_FREE char *both = xformat("same\n%s", big);
    setenv("JETSON_DEBUG_CACHE_MB", "1", 1);
    run("/a", big, "00000000");
    run("/a /b", both, "00000000 -");
    run("/b", big, "00000000");
    run("/a", "same\n", "-");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_copy_is_kept_while_its_stamp_is_current, set_up, tear_down),
        cmocka_unit_test_setup_teardown(no_stale_or_partial_copy_is_left, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_path_cannot_lead_out, set_up, tear_down),
        cmocka_unit_test_setup_teardown(another_key_is_another_board, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_cap_evicts_only_what_this_run_does_not_need, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
