#include "cli/transfer/sysroot.h"
#include "archive/archive.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/scratch.h"
#include "base/text.h"
#include "unit.h"

static struct scratch cache;
static struct client client;
static const char *script;
static struct buffer asked;

/* A word is "same", "gone", or STAMP=CONTENT. After a content that ends in "..." the link is cut. */
static void add_answer(struct buffer *plain, char *word) {
    const char *stamp = strsep(&word, "=");
    AUTO_ENTRY struct entry entry = entry_make(word                   ? ENTRY_FILE
                                               : streq(stamp, "same") ? ENTRY_SAME
                                                                      : ENTRY_GONE,
                                               "", "");
    replace(&entry.stamp, xstrdup(stamp));
    entry.size = word ? strlen(word) : 0;
    entry_add(plain, &entry);
    if (word)
        frame_add(plain, ARCHIVE_BYTES, word, entry.size);
    if (word && !has_suffix(word, "..."))
        frame_add(plain, ARCHIVE_SEAL, digest_of(word, entry.size).hex, sizeof(struct digest) - 1);
}

static void note_request(const struct call *call) {
    AUTO_ARCHIVE_READER struct archive_reader reader = {0};
    AUTO_ENTRY struct entry entry = {0};
    char piece[4096];
    for (size_t length = 0; (length = call->source(piece, 1, sizeof piece, call->context));)
        buffer_add(&reader.packed, piece, length);
    buffer_clear(&asked);
    for (struct frame frame; archive_take(&reader, &frame) > 0 && entry_read(&frame, &entry);)
        buffer_format(&asked, "%s:%s ", entry.name, entry.stamp);
}

/* This takes the place of the real one, which the linker then leaves out. The answer comes in small pieces, and then in
 * large. */
json_t *client_call(UNUSED struct client *caller, const struct call *call) {
    AUTO_STRV struct strv words = strv_of(script, " ");
    AUTO_BUFFER struct buffer plain = {0};
    AUTO_BUFFER struct buffer block = {0};
    note_request(call);
    STRV_FOREACH(word, words)
        add_answer(&plain, *word);
    frame_add(&block, streq(script, "nonsense") ? '?' : BLOCK_RAW, plain.data, plain.length);
    for (size_t at = 0, size = 1; at < block.length; at += size, size = 1 + at / 16)
        if (!call->sink(call->context, block.data + at, min_size(size, block.length - at)))
            return NULL;
    return json_object();
}

static int set_up(UNUSED void **state) {
    client.board = (struct board){.name = "orin", .pin = "sha256//one"};
    unsetenv("JETSON_DEBUG_CACHE_MB");
    return scratch_make(&cache) || setenv("XDG_CACHE_HOME", cache.path, 1);
}

static int tear_down(UNUSED void **state) {
    scratch_remove(&cache);
    buffer_free(&asked);
    return 0;
}

/* One run, which asks for these paths and gets this answer. Then the sysroot must have these contents; "-" for none. */
static void run(const char *list, const char *answer, const char *wanted) {
    AUTO_SYSROOT struct sysroot sysroot = {0};
    AUTO_STRV struct strv paths = strv_of(list, " ");
    AUTO_STRV struct strv contents = {0};
    script = answer;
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
    run("/lib/a /lib/b", "s1=one s2=", "one ");
    run("/lib/a /lib/b", "same gone", "one -");
    assert_string_equal(asked.data, "/lib/a:s1 /lib/b:s2 ");
    run("/lib/a", "s3=two", "two");
}

TEST(no_stale_or_partial_copy_is_left) {
    run("/a /b /c", "s=a s=b s=c", "a b c");
    run("/a /b /c", "same t=cut...", "a - -");
    run("/a /b", "nonsense", "- -");
    run("/a", "same", "-");
}

TEST(a_path_cannot_lead_out) {
    run("/../../../escape", "s=in", "in");
    run("/escape", "same", "in");
}

TEST(another_key_is_another_board) {
    run("/a", "s=a", "a");
    client.board.pin = "sha256//two";
    run("/a", "same", "-");
    assert_string_equal(asked.data, "/a: ");
}

TEST(the_cap_evicts_only_what_this_run_does_not_need) {
    AUTO_FREE char *big = xformat("s=%0600000d", 0);
    AUTO_FREE char *both = xformat("same %s", big);
    setenv("JETSON_DEBUG_CACHE_MB", "1", 1);
    run("/a", big, "00000000");
    run("/a /b", both, "00000000 -");
    run("/b", big, "00000000");
    run("/a", "same", "-");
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
