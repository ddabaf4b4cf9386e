#include "unit.h"
#include "wire/frame.h"
#include "wire/lasting.h"
#include "wire/schema.h"

TEST(a_frame_is_taken_only_when_whole_and_within_the_limit) {
    AUTO_BUFFER struct buffer sent = {0};
    AUTO_BUFFER struct buffer in = {0};
    struct frame frame;
    frame_add(&sent, FRAME_DATA, "abc", 3);
    for (size_t i = 0; i < sent.length; i++) {
        assert_int_equal(frame_take(&in, &frame), 0);
        buffer_add(&in, sent.data + i, 1);
    }
    assert_int_equal(frame_take(&in, &frame), 1);
    assert_memory_equal(frame.data, "abc", frame.length);
    buffer_add(&in, "D\xff\xff\xff\xff", 5);
    assert_int_equal(frame_take(&in, &frame), -1);
}

TEST(a_wrong_request_names_the_field) {
    static const char *const rows[][2] = {
        {"{\"program\": \"\"}", "\"program\" must be a path, or a name to look for on PATH"},
        {"{\"program\": \"a\", \"tool\": \"ncu\"}", "\"tool\" does not go with that \"debugger\""},
        {"{\"pid\": 1, \"args\": []}", "\"args\" does not go with \"pid\""},
        {"{\"pid\": 1.5}", "\"pid\" must be a process id"},
        {"{\"program\": \"/a\", \"uid\": 0}", "Unknown field \"uid\""},
        {"[[[[[[[[[]]]]]]]]]", "The body must be a JSON object"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_DESCRIPTION struct job_description asked = {0};
        AUTO_FREE char *fault = description_read(JOB_DEBUG, rows[i][0], strlen(rows[i][0]), &asked);
        assert_string_equal(fault, rows[i][1]);
    }
}

struct end {
    struct lasting stream;
    struct buffer wire, arrived; /* on its way to the other end; from there, and not yet read */
    struct buffer given, got;
};

static uint64_t seed = 27;

static void carry(struct end *from, struct end *to) {
    lasting_write(&from->stream, &from->wire);
    size_t count = chance(&seed, (unsigned)from->wire.length + 1);
    buffer_add(&to->arrived, from->wire.data, count);
    buffer_drop(&from->wire, count);
    assert_true(lasting_read(&to->stream, &to->arrived, &to->got));
}

TEST(a_lasting_stream_is_exact_wherever_its_connections_break) {
    struct end ends[2] = {0};
    for (int turn = 0; !ends[0].stream.other_ended || !ends[1].stream.other_ended; turn++) {
        struct end *end = &ends[chance(&seed, 2)];
        assert_in_range(turn, 0, 10000);
        end->stream.ends = turn > 2000;
        for (size_t count = end->stream.ends ? 0 : chance(&seed, 3000); count; count--) {
            char byte = (char)chance(&seed, 256);
            buffer_add(&end->given, &byte, 1);
            buffer_add(&end->stream.kept, &byte, 1);
        }
        carry(end, end == ends ? &ends[1] : ends);
        for (size_t i = chance(&seed, 20) ? COUNT(ends) : 0; i < COUNT(ends); i++) {
            buffer_clear(&ends[i].wire);
            buffer_clear(&ends[i].arrived);
            lasting_restart(&ends[i].stream, &ends[i].wire);
        }
    }
    for (size_t i = 0; i < COUNT(ends); i++) {
        assert_int_equal(ends[i].got.length, ends[!i].given.length);
        assert_memory_equal(ends[i].got.data, ends[!i].given.data, ends[i].got.length);
        assert_in_range(ends[i].stream.kept.length, 0, ends[i].given.length / 10);
    }
    for (struct end *end = ends; end < ends + COUNT(ends); end++) {
        lasting_free(&end->stream);
        FREE_ALL(end->wire.block, end->arrived.block, end->given.block, end->got.block);
    }
}

TEST(a_lasting_stream_takes_no_gap_and_no_word_of_what_was_never_sent) {
    static const enum frame_type types[] = {LASTING_DATA, LASTING_END, LASTING_ACK};
    for (size_t i = 0; i < COUNT(types); i++) {
        AUTO_BUFFER struct buffer wire = {0};
        AUTO_BUFFER struct buffer got = {0};
        frame_add(&wire, types[i], "\0\0\0\0\0\0\0\1x", 9);
        assert_false(lasting_read(&(struct lasting){0}, &wire, &got));
        assert_int_equal(got.length, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_taken_only_when_whole_and_within_the_limit),
        cmocka_unit_test(a_wrong_request_names_the_field),
        cmocka_unit_test(a_lasting_stream_is_exact_wherever_its_connections_break),
        cmocka_unit_test(a_lasting_stream_takes_no_gap_and_no_word_of_what_was_never_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
