/* What the host and the board say of a tree, beyond the entries of its files.
 *
 * PUT /trees takes entries, a note, and content. The note's "purpose" says what the entries are:
 *
 *   send     what a run needs. After them may come an ENTRY_GONE for each file of other runs that is to go
 *   look     none; the host only asks where the tree is
 *   fetched  results that the host now has, with its own stamp, and as detail the SHA-256, a space and the board's
 * stamp
 *
 * The answer has the files that are lacking, a note, and if the request's note has "others", the entries that other
 * runs have left. The host judges those, since only it knows whether it still has them.
 *
 * A listing of POST /downloads starts with an ENTRY_SAME. Its name is the listed path's own in its tree, or empty. */
#pragma once

/* The detail of a file that is sent. */
#define SENT_AS_CODE "code"  /* the program or a library: the host's wins even over a change on the board */
#define SENT_UNSURE "unsure" /* its stamp proves nothing just now, so its content must be compared */
/* The stamp of a link that the host does not have, and made up for one run. */
#define STAMP_OF_ALIAS "alias"
/* The detail of an ENTRY_GONE that the host has not deleted. It stays while a run that listed it goes on. */
#define GONE_IF_IDLE "idle"

/* The mode of another run's entry. */
enum { OTHER_HELD = 1, OTHER_FETCHED = 2 };

/* The detail of a listed file is any of these, a colon, and the stamp that the host's had when both were last alike. */
enum listed_mark {
    LISTED_UNCHANGED = '=', /* no program has written it since */
    LISTED_FETCHED = 'f',   /* they were alike because the host had fetched it */
    LISTED_OPEN = 'o',      /* it is in a tree, and a process is still writing it */
};
