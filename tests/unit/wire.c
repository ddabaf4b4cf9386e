#include "unit.h"
#include "wire/frame.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_taken_only_when_whole_and_within_the_limit),
        cmocka_unit_test(a_wrong_request_names_the_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
