/* The ladder of privileges, from the least. A container's rights are not more than root's, but take root to get. */
#pragma once

enum privilege { PRIVILEGE_USER, PRIVILEGE_GROUPS, PRIVILEGE_ROOT, PRIVILEGE_CONTAINER };
#define PRIVILEGE_NAMES \
    { "user", "groups", "root", "container" }
