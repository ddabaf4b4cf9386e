/* What the host lists for the board: the files that were named, and the libraries that they need. */
#include "base/spawn.h"
#include "base/text.h"
#include "cli/transfer/needs.h"
#include "files.h"
#include "wire/tree.h"

struct listing {
    struct options options;
    struct manifest manifest;
};

static void listing_free(struct listing *listing) {
    manifest_free(&listing->manifest);
    options_free(&listing->options);
}

/* Of a project that is the current folder. */
#define LISTING(name) \
    CLEANUP(listing_free) struct listing name = {{.here = realpath(".", NULL), .project = realpath(".", NULL)}}; \
    manifest_begin(&(name).manifest, &(name).options)

/* The entries within the project, in order. A folder has a slash, and a link its target. */
static void assert_listed(struct listing *listing, const char *wanted) {
    AUTO_STRV struct strv names = {0};
    entries_sort(&listing->manifest.entries);
    VEC_FOREACH(entry, listing->manifest.entries) {
        const char *name = path_below(entry->name, listing->options.project + 1);
        if (name && *name)
            strv_format(&names,
                        entry->kind == ENTRY_LINK     ? "%s>%s"
                        : entry->kind == ENTRY_FOLDER ? "%s/%s"
                                                      : "%s%s",
                        name, entry->detail);
    }
    assert_words(&names, wanted);
}

TEST(a_folder_goes_without_what_is_hidden_or_excluded) {
    static const char *const files[] = {"data/a",     "data/.env",       "data/big.bag",   "data/__pycache__/x.pyc",
                                        "data/log/b", "data/sub/log",    "data/sub/old/c", "data/old/d",
                                        "other",      "data/.named/kept"};
    for (size_t i = 0; i < COUNT(files); i++)
        save(files[i], "");
    LISTING(listing);
    STRV_ADD_ALL(&listing.options.exclude, "*.bag", "log/", "./data/old");
    assert_int_equal(manifest_add_tree(&listing.manifest, "data"), 0);
    assert_int_equal(manifest_add_tree(&listing.manifest, "data/.named"), 0);
    assert_listed(&listing, "data/|data/.named/|data/.named/kept|data/a|data/sub/|data/sub/log|data/sub/old/|"
                            "data/sub/old/c");
}

TEST(a_link_is_followed_only_within_the_project) {
    save("secret", "");
    save("project/shared/map", "");
    save("project/data/a", "");
    assert_false(chdir("project") || symlink("../shared", "data/inside") || symlink("../../secret", "data/outside") ||
                 symlink(".", "data/circle"));
    LISTING(listing);
    AUTO_FREE char *secret = realpath("../secret", NULL);
    assert_int_equal(manifest_add_tree(&listing.manifest, "data"), 0);
    assert_null(manifest_get(&listing.manifest, secret));
    assert_true(listing.manifest.strays.count == 1 && has_suffix(listing.manifest.strays.items[0], "/data/outside"));
    assert_listed(&listing, "data/|data/a|data/circle>.|data/inside>../shared|data/outside>../../secret|shared/|"
                            "shared/map");
}

TEST(another_runs_file_stays_while_the_host_has_it_unchanged) {
    struct stat status;
    save("data", "one");
    LISTING(listing);
    AUTO_FREE char *path = realpath("data", NULL);
    assert_int_equal(stat(path, &status), 0);
    AUTO_ENTRY struct entry other = entry_of(path + 1, &status, "");
    other.mode = 0;
    assert_null(manifest_judge(&listing.manifest, &other));
    save("data", "another");
    assert_string_equal(manifest_judge(&listing.manifest, &other), GONE_IF_IDLE);
    other.mode = OTHER_HELD;
    assert_null(manifest_judge(&listing.manifest, &other));
    assert_int_equal(unlink("data"), 0);
    assert_string_equal(manifest_judge(&listing.manifest, &other), "");
}

/* CMake has built bin/app, which needs lib/libouter.so by its run path. That needs deep/libinner.so.1 by its own. */
static void find_libraries(struct listing *listing, const char *wanted_folders) {
    AUTO_STRV struct strv code = {0};
    AUTO_STRV struct strv folders = {0};
    AUTO_FREE char *program = manifest_add_route(&listing->manifest, "bin/app");
    needs_add_libraries(&listing->manifest, program, &code, &folders);
    STRV_FOREACH(folder, folders)
        replace(folder, xstrdup(path_below(*folder, listing->options.project)));
    assert_words(&folders, wanted_folders);
}

static void copy_build(void) {
    AUTO_BUFFER struct buffer output = {0};
    char *argv[] = {"/bin/cp", "-aT", LINKED_PROJECT, ".", NULL};
    assert_int_equal(spawn_capture((struct spawn){.argv = argv, .env = environ}, NULL, 60000, &output), 0);
}

TEST(libraries_are_found_by_each_files_run_path_and_go_with_their_links) {
    copy_build();
    LISTING(listing);
    find_libraries(&listing, "lib|deep");
    assert_listed(&listing, "bin/|bin/app|deep/|deep/libinner.so.1>libinner.so.1.2|deep/libinner.so.1.2|lib/|"
                            "lib/libouter.so");
}

TEST(a_folder_with_a_c_library_is_the_systems) {
    copy_build();
    save("deep/libc.so.6", "");
    LISTING(listing);
    find_libraries(&listing, "lib");
    assert_listed(&listing, "bin/|bin/app|lib/|lib/libouter.so");
}

TEST(a_script_takes_its_modules_and_what_it_names) {
    copy_build();
    save("tools/run.py", "import helper\nstart('../bin/app')\nsource('env.sh')\n");
    save("tools/helper.py", "");
    save("tools/env.sh", "");
    save("tools/deploy.sh", "");
    save("tools/notes.txt", "");
    LISTING(listing);
    AUTO_FREE char *script = manifest_add_route(&listing.manifest, "tools/run.py");
    assert_int_equal(needs_add_modules(&listing.manifest, script), 0);
    assert_listed(&listing, "bin/|bin/app|tools/|tools/env.sh|tools/helper.py|tools/run.py");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_folder_goes_without_what_is_hidden_or_excluded),
        IN_FOLDER(a_link_is_followed_only_within_the_project),
        IN_FOLDER(another_runs_file_stays_while_the_host_has_it_unchanged),
        IN_FOLDER(libraries_are_found_by_each_files_run_path_and_go_with_their_links),
        IN_FOLDER(a_folder_with_a_c_library_is_the_systems),
        IN_FOLDER(a_script_takes_its_modules_and_what_it_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
