/* Reading text files in the usual encodings, and writing files atomically. */
#ifndef TUTTI_SUPPORT_FILE_H
#define TUTTI_SUPPORT_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "support/status.h"

/* Reads the whole file ("-" is standard input) as NUL-terminated UTF-8 with "\n" line ends and no
 * byte-order mark. The file is UTF-8, or UTF-16 that starts with a byte-order mark. The caller
 * frees *text. */
enum tutti_status tutti_file_read_text(const char *path, size_t max_bytes, char **text,
                                       size_t *length, struct tutti_error *err);

/* Does that conversion on bytes from malloc(), with room for one more. It may replace *text, which
 * the caller frees even after a failure. */
enum tutti_status tutti_file_decode(char **text, size_t *length, struct tutti_error *err);

/* What messages call the file: its path, or "standard input". */
const char *tutti_file_origin(const char *path);

/* Writes the content of a file. It need not check its writes, since the caller checks the stream
 * afterwards. */
typedef enum tutti_status tutti_file_writer(FILE *stream, const void *content,
                                            struct tutti_error *err);

/* Writes a temporary file and renames it to `path`, so a failure leaves the old file as it was. "-"
 * is standard output. */
enum tutti_status tutti_file_write(const char *path, tutti_file_writer *writer, const void *content,
                                   struct tutti_error *err);

/* Whether a folder's entry ends in ".json", in any case, and is not hidden. */
bool tutti_file_is_json(const char *name);
bool tutti_file_is_folder(const char *path);

/* Joins the two as "FOLDER/NAME", with one slash. */
enum tutti_status tutti_folder_path(const char *folder, const char *name, char path[PATH_MAX],
                                    struct tutti_error *err);

/* Creates the folder and its parents, where they are missing. */
enum tutti_status tutti_folder_create(const char *path, struct tutti_error *err);

#endif
