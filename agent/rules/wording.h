/* Phrases that several rules share. */
#pragma once

#include "probe/facts.h"
#include "rules/finding.h"

/* "nvidia", "process 12" or "an ordinary account". */
char *subject_phrase(const struct facts *facts);
/* "/dev/nvmap is root:video 0440", and its ACL if it has one. */
char *inode_phrase(const struct facts *facts, const struct inode_facts *inode);
/* If the subject is kept from a file that everyone should be able to use, fails the check and returns true. */
bool fail_if_closed(const struct facts *facts, const struct path_facts *file, unsigned wanted, const char *id,
                    struct findings *findings);
/* Advises installing a package where there is apt, and its equal where there is not. */
void advise_install(const struct facts *facts, struct finding *finding, const char *package, const char *recipe);
/* "cuda-gdb" and 12.6 give "cuda-gdb-12-6". */
char *versioned_package(const char *stem, struct version version);
/* Advises putting a library's folder on the loader's path, by a file of that name. */
void advise_listing(struct finding *finding, const char *library, const char *name);
