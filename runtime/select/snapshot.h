/* A snapshot is what this process has read from one path. Its communicators share that, so that a
 * file is loaded once, and so that a job keeps its algorithms if the folder is changed or removed.
 */
#ifndef TUTTI_RUNTIME_SELECT_SNAPSHOT_H
#define TUTTI_RUNTIME_SELECT_SNAPSHOT_H

#include <limits.h>

#include "runtime/select/catalogue.h"

enum tutti_snapshot_age {
    /* For a setting: what the path held when the process first read it, even if the process has
       changed its directory since. */
    TUTTI_SNAPSHOT_KEPT,
    /* Reads the setting's path again, and keeps that in place of the first reading. */
    TUTTI_SNAPSHOT_RENEWED,
    /* For a call that names a path: what that holds now. */
    TUTTI_SNAPSHOT_CURRENT,
};

/* As tutti_select_catalogue_read and tutti_select_catalogue_read_path. Safe from any thread. */
enum tutti_status tutti_snapshot_read(struct tutti_select_catalogue *catalogue, const char *paths,
                                      enum tutti_snapshot_age age, struct tutti_error *err);
enum tutti_status tutti_snapshot_read_path(struct tutti_select_catalogue *catalogue,
                                           const char *path, enum tutti_snapshot_age age,
                                           struct tutti_error *err);

/* Whether a setting's relative path is only in the directory that the program started in. */
bool tutti_snapshot_in_first_directory(const char *given, char path[PATH_MAX]);

#endif
