#include "archive/archive.h"

#include <errno.h>

#include "archive/content.h"
#include "base/io.h"
#include "base/path.h"
#include "base/scratch.h"
#include "unit.h"

static struct scratch scratch;
static char *source, *copy;

static int set_up(UNUSED void **state) {
    int r = scratch_make(&scratch);
    replace(&source, path_under(scratch.path, "source"));
    replace(&copy, path_under(scratch.path, "copy"));
    return r;
}

static int tear_down(UNUSED void **state) {
    scratch_remove(&scratch);
    return 0;
}

static void store(const char *path, const struct buffer *content) {
    AUTO_FILE FILE *file = fopen(path, "we");
    assert_int_equal(fwrite(buffer_text(content), 1, content->length, file), content->length);
}

static void assert_holds(const char *path, const struct buffer *content) {
    AUTO_BUFFER struct buffer found = {0};
    assert_int_equal(file_read(path, 1 << 24, &found), 0);
    assert_int_equal(found.length, content->length);
    assert_memory_equal(buffer_text(&found), buffer_text(content), found.length);
}

static void add_noise(struct buffer *content, uint64_t *seed, size_t length) {
    while (length--)
        buffer_add_char(content, (char)chance(seed, 256));
}

static int produce(void *context, struct buffer *plain) {
    struct outgoing *outgoing = context;
    outgoing_step(outgoing, plain);
    return outgoing->hash != NULL;
}

/* Brings the copy up to date, and gives the bytes that took, or the error. `changed` is emptied once both ends have
 * begun. */
static ssize_t transfer(const char *changed) {
    AUTO_BUFFER struct buffer signature = {0};
    AUTO_ARCHIVE_WRITER struct archive_writer writer = {0};
    AUTO_ARCHIVE_READER struct archive_reader reader = {0};
    struct outgoing outgoing = {0};
    struct incoming incoming = {0};
    struct frame frame;
    struct stat status;
    signature_add(&signature, copy);
    if (frame_take(&signature, &frame) > 0)
        signature_read(&outgoing.signature, frame.data, frame.length);
    int fd = file_open(source, &status);
    AUTO_ENTRY struct entry entry = entry_of("name", &status, "");
    outgoing_begin(&outgoing, fd, &entry, &writer.plain);
    if (changed)
        store(changed, &(struct buffer){0});
    while (archive_fill(&writer, produce, &outgoing) > 0)
        continue;
    buffer_add(&reader.packed, writer.packed.data, writer.packed.length);
    assert_true(archive_take(&reader, &frame) > 0 && entry_read(&frame, &entry));
    incoming_begin(&incoming, copy, &entry, copy);
    do
        assert_int_equal(archive_take(&reader, &frame), 1);
    while (!incoming_take(&incoming, &frame));
    return incoming.error ? incoming.error : (ssize_t)writer.packed.length;
}

TEST(an_edit_anywhere_costs_little_and_gives_the_same_file) {
    AUTO_BUFFER struct buffer content = {0};
    uint64_t seed = 14;
    add_noise(&content, &seed, 1 << 20);
    for (int i = 0; i < 20; i++) {
        struct buffer edited = {0};
        size_t at = chance(&seed, (unsigned)content.length);
        size_t end = min_size(content.length, at + chance(&seed, 5000));
        buffer_add(&edited, content.data, at);
        add_noise(&edited, &seed, chance(&seed, 5000));
        buffer_add(&edited, content.data + end, content.length - end);
        buffer_free(&content);
        content = edited;
        store(source, &content);
        assert_in_range(transfer(NULL), 1, i ? 50000 : 2 << 20);
        assert_holds(copy, &content);
    }
}

TEST(a_file_that_changes_meanwhile_at_either_end_is_not_taken) {
    AUTO_BUFFER struct buffer content = {0};
    add_noise(&content, &(uint64_t){1}, 100000);
    store(source, &content);
    store(copy, &content);
    assert_int_equal(transfer(source), -ESTALE);
    assert_holds(copy, &content);
    store(source, &content);
    assert_int_equal(transfer(copy), -EBADMSG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_edit_anywhere_costs_little_and_gives_the_same_file, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_that_changes_meanwhile_at_either_end_is_not_taken, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
