/* What was typed, and what the project's file adds to it. */
#include <getopt.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/project.h"
#undef fail
#include "files.h"

#define ALLOWED "board send env cwd stdin display no-display remote on-host on-board ex x batch gdb-arg"

struct typed_line {
    struct strv words;
    struct options options;
    struct buffer errors;
};

static void command_free(struct typed_line *command) {
    strv_free(&command->words);
    options_free(&command->options);
    buffer_free(&command->errors);
}
#define COMMAND(name) CLEANUP(command_free) struct typed_line name = {0}

/* The line's words have a | between them. */
static int type(struct typed_line *command, const char *line) {
    command->words = strv_of(line, "|");
    optind = 0;
    log_copy_errors(&command->errors);
    int r = options_parse(&command->options, (int)command->words.count, command->words.items, ALLOWED);
    r = r < 0 ? r : project_apply(&command->options, ALLOWED, true);
    log_copy_errors(NULL);
    return r;
}

static void assert_refused(const char *line, const char *cause) {
    COMMAND(command);
    assert_int_equal(type(&command, line), -1);
    if (!strstr(buffer_text(&command.errors), cause))
        fail_msg("'%s' gives '%s', not '%s'", line, buffer_text(&command.errors), cause);
}

/* Each test starts in a project that has a folder src, and a link `out` to the folder above. */
static int enter_project(void **state) {
    return enter_folder(state) || file_write("config", 0644, "") < 0 || folder_make("project/src", 0755) < 0 ||
           chdir("project") < 0 || symlink("..", "out") < 0 || file_write(PROJECT_FILE, 0644, "") < 0;
}

TEST(gdbs_options_keep_their_order) {
    COMMAND(command);
    assert_int_equal(type(&command, "run|-ex|break a|--gdb-arg=-nx|app|-x|file|-batch|--|-ex|--env"), 0);
    assert_words(&command.options.gdb_args, "-ex|break a|-nx|-x|file|-batch");
    assert_words(&command.options.operands, "app|-ex|--env");
    assert_int_equal(command.options.named_operands, 1);
}

TEST(all_that_follows_the_program_of_exec_is_the_programs) {
    static const char *const rows[][2] = {{"exec|--remote|app|--board|x", "app|--board|x"},
                                          {"exec|app|--|--help", "app|--help"},
                                          {"exec|app|a|--|b", "app|a|--|b"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        COMMAND(command);
        assert_int_equal(type(&command, rows[i][0]), 0);
        assert_words(&command.options.operands, rows[i][1]);
        assert_true(!command.options.board && !command.options.help);
    }
}

TEST(a_slip_is_named) {
    assert_refused("run|--board|a|--board|b|app", "--board is given twice");
    assert_refused("run|app|--board", "--board needs a value");
    assert_refused("run|app|-ex", "-ex needs a value");
    assert_refused("run|app|-v", "run has no option -v");
    assert_refused("run|app|--fast", "as in 'jetson-debug run ./app -- --fast'");
    assert_refused("run|--json", "run does not take --json. See");
}

TEST(options_are_written_one_word_each) {
    COMMAND(first);
    AUTO_STRV struct strv words = {0};
    assert_int_equal(type(&first, "run|--env|A=1 2|--remote|--cwd|--x=y|--env=B|app"), 0);
    options_write(&first.options, ALLOWED, &words);
    assert_words(&words, "--remote|--env=A=1 2|--env=B|--cwd=--x=y");
}

TEST(what_was_typed_counts_over_the_file) {
    COMMAND(plain);
    COMMAND(typed);
    save(PROJECT_FILE, "board = lab\nprogram = build/app\nenv = A=file\ndisplay = yes\non-host = yes\ncwd = data\n");
    assert_int_equal(chdir("src"), 0);
    assert_int_equal(type(&plain, "run|--|argument"), 0);
    AUTO_FREE char *operands = xformat("%s/build/app|argument", plain.options.project);
    assert_true(has_suffix(plain.options.project, "/project") && plain.options.display && plain.options.on_host);
    assert_words(&plain.options.operands, operands);
    assert_string_equal(plain.options.board, "lab");
    assert_string_equal(plain.options.cwd, "../data");

    assert_int_equal(type(&typed, "run|--board|desk|--env|A=typed|--no-display|--on-board|other"), 0);
    assert_true(streq(typed.options.board, "desk") && !typed.options.display && !typed.options.on_host);
    assert_words(&typed.options.operands, "other");
    assert_words(&typed.options.env, "A=file|A=typed");
}

TEST(someone_elses_file_cannot_reach_out_of_the_project) {
    static const char *const rows[][2] = {
        {"send = ../config", "outside the project"},   {"send = /etc/passwd", "outside the project"},
        {"send = out", "outside the project"},         {"program = out/config", "outside the project"},
        {"env = SECRET", "only the command line"},     {"gdb = /bin/touch", "cannot set this"},
        {"ex = shell touch pwned", "cannot set this"}, {"stdin = /etc/passwd", "cannot set this"},
        {"fetch = .git/hooks", "cannot set this"},     {"privilege = root", "cannot set this"},
        {"container = robot", "cannot set this"},      {"version = 2", "newer jetson-debug"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_FREE char *text = xformat("# Theirs.\n%s\n", rows[i][0]);
        save(PROJECT_FILE, text);
        assert_refused("run|app", rows[i][1]);
        assert_refused("run|app", PROJECT_FILE ":2");
    }
}

#define IN_PROJECT(test) cmocka_unit_test_setup_teardown(test, enter_project, leave_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_PROJECT(gdbs_options_keep_their_order),
        IN_PROJECT(all_that_follows_the_program_of_exec_is_the_programs),
        IN_PROJECT(a_slip_is_named),
        IN_PROJECT(options_are_written_one_word_each),
        IN_PROJECT(what_was_typed_counts_over_the_file),
        IN_PROJECT(someone_elses_file_cannot_reach_out_of_the_project),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
