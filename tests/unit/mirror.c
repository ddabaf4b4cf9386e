/* A project's tree on the board: whose version of a file stands, and that none of a program's is lost. */
#include "worker/trees/mirror.h"
#include "base/digest.h"
#include "base/text.h"
#include "files.h"
#include "wire/tree.h"

/* Each word is NAME=CONTENT, in order, and a ! after it marks a program or a library. With no content it is a folder,
 * and with a - in front the host has deleted that version. A file's content serves as its stamp. */
static void add_entry(struct mirror *mirror, char *word) {
    bool gone = *word == '-';
    char *content = word + gone;
    const char *name = strsep(&content, "=");
    bool code = content && has_suffix(content, "!");
    struct entry entry = entry_make(gone      ? ENTRY_GONE
                                    : content ? ENTRY_FILE
                                              : ENTRY_FOLDER,
                                    name, code ? SENT_AS_CODE : "");
    entry.mode = content ? 0644 : 0755;
    entry.size = content ? strlen(content) - code : 0;
    replace(&entry.stamp, xstrndup(content ? content : "", entry.size));
    if (gone)
        *VEC_ADD(mirror->gone) = entry;
    else
        *VEC_ADD(mirror->wanted) = entry;
}

/* Does what a run's upload does, and asserts whose content had to be sent. */
static void upload(const char *files, const char *sent) {
    AUTO_MIRROR struct mirror mirror = {0};
    AUTO_STRV struct strv words = strv_of(files, " ");
    AUTO_STRV struct strv lacking = {0};
    mirror_open(&mirror, home.path);
    STRV_FOREACH(word, words)
        add_entry(&mirror, *word);
    assert_int_equal(mirror_arrange(&mirror), 0);
    VEC_FOREACH(entry, mirror.wanted) {
        AUTO_FREE char *path = record_path(home.path, entry->name);
        if (!entry_is_lacking(entry))
            continue;
        save(path, entry->stamp);
        strv_add(&lacking, entry->name);
        mirror_note(&mirror, entry, digest_of(entry->stamp, entry->size).hex, false);
    }
    assert_int_equal(mirror_finish(&mirror), 0);
    assert_words(&lacking, sent);
}

static void list(const char *folder, struct strv *found) {
    AUTO_STRV struct strv names = folder_names(folder);
    STRV_FOREACH(name, names) {
        AUTO_FREE char *path = path_under(folder, *name);
        AUTO_FREE char *text = NULL;
        if (file_read_text(path, 100, &text) == 0)
            strv_format(found, "%s=%s", path, text);
        else
            list(path, found);
    }
}

static void assert_holds(const char *wanted) {
    AUTO_STRV struct strv found = {0};
    list("root", &found);
    list("kept", &found);
    assert_words(&found, wanted);
}

TEST(only_what_has_changed_is_sent) {
    upload("a=1 sub sub/b=2", "a|sub/b");
    upload("a=1 sub sub/b=2", "");
    assert_int_equal(unlink("root/a"), 0);
    upload("a=1 sub sub/b=3", "a|sub/b");
    assert_holds("root/a=1|root/sub/b=3");
}

TEST(a_programs_change_stands_until_the_host_has_a_later_one) {
    upload("app=1! data=1", "app|data");
    save("root/app", "patched");
    save("root/data", "written");
    upload("app=1! data=1", "app");
    assert_holds("root/app=1|root/data=written|kept/app=patched");
    upload("app=1! data=2", "data");
    assert_holds("root/app=1|root/data=2|kept/app=patched|kept/data=written");
}

TEST(another_runs_file_stays_until_the_host_has_deleted_that_version) {
    upload("a=1 b=1", "a|b");
    upload("c=1", "c");
    upload("-a=0 -b=1 c=1", "");
    assert_holds("root/a=1|root/c=1");
}

TEST(a_result_makes_way_but_is_never_deleted) {
    upload("out out/sent=1", "out/sent");
    save("root/out/result", "first");
    upload("out=file", "out");
    assert_holds("root/out=file|kept/out/result=first");
    save("root/result", "second");
    assert_int_equal(mirror_empty(home.path), 0);
    assert_holds("root/result=second|kept/out/result=first");
}

TEST(a_link_in_a_folders_place_leads_nothing_astray) {
    upload("sub sub/a=1", "sub/a");
    assert_false(rename("root/sub", "elsewhere") || symlink("../elsewhere", "root/sub"));
    upload("-sub/a=1", "");
    upload("sub sub/a=2", "sub/a");
    assert_holds("root/sub/a=2|kept/sub/a=1");
    assert_int_equal(access("elsewhere/a", F_OK), 0);
}

TEST(a_damaged_record_costs_no_file) {
    upload("a=1", "a");
    save("root/result", "r");
    save(RECORD_NAME, "nonsense");
    upload("a=2", "a");
    assert_holds("root/a=2|root/result=r|kept/a=1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(only_what_has_changed_is_sent),
        IN_FOLDER(a_programs_change_stands_until_the_host_has_a_later_one),
        IN_FOLDER(another_runs_file_stays_until_the_host_has_deleted_that_version),
        IN_FOLDER(a_result_makes_way_but_is_never_deleted),
        IN_FOLDER(a_link_in_a_folders_place_leads_nothing_astray),
        IN_FOLDER(a_damaged_record_costs_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
