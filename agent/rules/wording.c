#include "wording.h"

#include <unistd.h>

#include "base/buffer.h"
#include "base/path.h"
#include "base/text.h"
#include "rules/access.h"

char *subject_phrase(const struct facts *facts) {
    if (facts->subject.process)
        return xformat("process %d", facts->subject.process);
    return xstrdup(facts->subject.user ? facts->subject.user : "an ordinary account");
}

char *inode_phrase(const struct facts *facts, const struct inode_facts *inode) {
    AUTO_FREE char *owner = facts_label(facts, false, inode->uid);
    AUTO_FREE char *group = facts_label(facts, true, inode->gid);
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&text, "%s is %s:%s %04o%s", inode->path, owner, group, inode->mode & 07777,
                  inode->acl.count ? ", with the ACL" : "");
    VEC_FOREACH(rule, inode->acl) {
        AUTO_FREE char *name = facts_label(facts, rule->kind != RULE_USER, rule->id);
        buffer_format(&text, " %s:%s:%c%c%c", rule->kind == RULE_USER ? "user" : "group",
                      rule->kind == RULE_OWNING_GROUP ? "" : name, rule->permissions & R_OK ? 'r' : '-',
                      rule->permissions & W_OK ? 'w' : '-', rule->permissions & X_OK ? 'x' : '-');
    }
    return xstrdup(text.data);
}

bool fail_if_closed(const struct facts *facts, const struct path_facts *file, unsigned wanted, const char *id,
                    struct findings *findings) {
    const struct inode_facts *obstacle = access_obstacle(file, &facts->subject.identity, wanted);
    if (!obstacle)
        return false;
    AUTO_FREE char *who = subject_phrase(facts);
    struct finding *finding = findings_add(findings, id, STATE_FAIL, "%s may not use %s", who, file->path);
    finding->symptom = "Permission denied";
    strv_take(&finding->evidence, inode_phrase(facts, obstacle));
    finding_advise(finding, "Open it to all users.");
    strv_format(&finding->commands, "sudo chmod a+rX %s", QUOTED(obstacle->path));
    return true;
}

void advise_install(const struct facts *facts, struct finding *finding, const char *package, const char *recipe) {
    const char *name = strrchr(package, ' ') ? strrchr(package, ' ') + 1 : package;
    if (!facts->board.apt) {
        finding_advise(finding, "Add what JetPack's package %s holds to this %s, in its own way.", name,
                       facts->board.container ? "image" : "system");
        if (facts->board.may_be_yocto && *recipe)
            finding_advise(finding, "With Yocto, that is meta-tegra's recipe: IMAGE_INSTALL:append = \" %s\".", recipe);
        return;
    }
    finding_advise(finding,
                   facts->board.container ? "Install %s in the container's image."
                   : name == package      ? "Install %s."
                                          : "Install %s again.",
                   name);
    strv_format(&finding->commands, "sudo apt install %s", package);
}

char *versioned_package(const char *stem, struct version version) {
    return version.parts ? xformat("%s-%d-%d", stem, version.major, version.minor) : xstrdup("cuda-toolkit");
}

void advise_listing(struct finding *finding, const char *library, const char *name) {
    finding_advise(finding, "Tell the loader where it is.");
    strv_format(&finding->commands, "echo %s | sudo tee -a /etc/ld.so.conf.d/%s.conf && sudo ldconfig",
                FOLDER_OF(library), name);
}
