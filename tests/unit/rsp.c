#include "rsp/libraries.h"
#include "rsp/tracker.h"
#include "unit.h"

TEST(text_between_packets_is_set_apart_however_the_bytes_arrive) {
    static const char stream[] = "+core = 4 >= cuda-gdb 100% + 4!\n$0* 1#00\003half$OK#9a%Stop:W07#00";
    for (size_t step = 1; step < 4; step += 2) {
        CLEANUP(rsp_reader_free) struct rsp_reader reader = {.has_runs = true};
        AUTO_BUFFER struct buffer packets = {0};
        AUTO_BUFFER struct buffer all = {0};
        struct rsp_item item;
        for (size_t at = 0; at < strlen(stream); at += step) {
            buffer_add(&reader.in, stream + at, min_size(step, strlen(stream) - at));
            while (rsp_take(&reader, &item)) {
                buffer_add(&all, item.raw, item.raw_length);
                if (item.kind != RSP_NOISE)
                    buffer_format(&packets, "%d%s ", item.kind, item.body);
            }
        }
        assert_string_equal(all.data, stream);
        assert_string_equal(packets.data, "0 200001 1 2OK 3Stop:W07 ");
    }
}

static void say(struct tracker *tracker, bool gdb, const char *body) {
    struct rsp_item item = {.kind = RSP_PACKET, .body = (char *)body, .body_length = strlen(body)};
    (gdb ? tracker_from_gdb : tracker_from_server)(tracker, &item);
}

TEST(the_tracker_knows_when_the_program_runs_and_how_it_ended) {
    struct tracker tracker = {0};
    say(&tracker, true, "vCont?");
    assert_false(tracker.running);
    say(&tracker, true, "vCont;c:p1.-1");
    say(&tracker, false, "O6869");
    assert_true(tracker.running);
    say(&tracker, false, "X0b;process:1");
    assert_true(!tracker.running && tracker.exited);
    assert_int_equal(tracker.exit_code, 139);
    say(&tracker, true, "vRun;");
    assert_false(tracker.exited);
}

TEST(library_names_are_unescaped_and_escaped_again) {
    static const char list[] =
        "<library-list-svr4><library name=\"/a &amp;&quot;.so\" lm=\"1\"/><library name=\"v\"/></library-list-svr4>";
    AUTO_STRV struct strv names = {0};
    AUTO_BUFFER struct buffer copy = {0};
    library_list_names(list, &names);
    assert_int_equal(names.count, 2);
    assert_string_equal(names.items[0], "/a &\".so");
    library_list_rename(list, &names, &copy);
    assert_string_equal(copy.data, list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_between_packets_is_set_apart_however_the_bytes_arrive),
        cmocka_unit_test(the_tracker_knows_when_the_program_runs_and_how_it_ended),
        cmocka_unit_test(library_names_are_unescaped_and_escaped_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
