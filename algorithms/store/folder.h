/* Reading a folder of algorithms while builds change it. docs/formats.md has the layout.
 *
 * A build writes its files into STAGING, and commits them all by renaming one index into place,
 * marked as pending. It then moves what it replaces into RETIRED and the new files into the folder,
 * and removes the mark. Readers take no lock: they believe the index, and look for a file along the
 * way that it travels. */
#ifndef TUTTI_ALGORITHMS_STORE_FOLDER_H
#define TUTTI_ALGORITHMS_STORE_FOLDER_H

#include <limits.h>

#include "algorithms/store/index.h"

#define TUTTI_FOLDER_STAGING ".tutti-build"
#define TUTTI_FOLDER_RETIRED "retired"

/* A regular file that ends in ".json". It may be anybody's. */
struct tutti_folder_file {
    char *path;
    const char *name;                        /* the end of `path` */
    const struct tutti_index_entry *summary; /* NULL unless the index lists it with this size */
    bool is_listed;                          /* with any size */
};

/* All zero is empty. */
struct tutti_folder {
    struct tutti_index index;
    struct tutti_folder_file *files; /* by name */
    size_t count, capacity;
};

/* The files as of the last commit. Clear `folder` even after a failure. */
enum tutti_status tutti_folder_list(const char *path, struct tutti_folder *folder,
                                    struct tutti_error *err);
void tutti_folder_clear(struct tutti_folder *folder);

/* Changes whenever the file does, or for a folder any of its JSON files. */
uint64_t tutti_folder_stamp(const char *path);

/* Where a file of that name may be now. Place 0 is the staging folder, 1 the folder itself, and the
 * later ones hold its retired versions, from the oldest on. */
enum { TUTTI_PLACE_STAGED, TUTTI_PLACE_CURRENT, TUTTI_PLACE_RETIRED };
enum tutti_status tutti_folder_place(const char *folder, const char *name, int place,
                                     char path[PATH_MAX], struct tutti_error *err);

/* The text of the file that `summary` describes, even if a build has replaced it since. It looks
 * from *place on, and leaves that where it found the file. TUTTI_ERR_INPUT if it is gone or has
 * changed. The caller frees *text. */
enum tutti_status tutti_folder_read(const char *folder, const struct tutti_index_entry *summary,
                                    int *place, char **text, size_t *length,
                                    struct tutti_error *err);

/* The text of a file that the index does not describe, or NULL if that is somebody else's. A
 * damaged file of ours is read, so that its parser can report it. The caller frees *text. */
enum tutti_status tutti_folder_read_unlisted(const struct tutti_folder_file *file, char **text,
                                             size_t *length, struct tutti_error *err);

/* TUTTI_ERR_INVALID if the folder's index gives a file automorphisms that its wiring lacks. */
enum tutti_status tutti_folder_check_automorphisms(const char *path, struct tutti_error *err);

#endif
