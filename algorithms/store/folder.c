#include "algorithms/store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ir/json.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/file.h"
#include "support/json.h"
#include "support/random.h"

static int is_json(const struct dirent *file)
{
    return tutti_file_is_json(file->d_name);
}

enum tutti_status tutti_folder_place(const char *folder, const char *name, int place,
                                     char path[PATH_MAX], struct tutti_error *err)
{
    char within[PATH_MAX];
    if (place == TUTTI_PLACE_STAGED)
        snprintf(within, sizeof within, TUTTI_FOLDER_STAGING "/%s", name);
    else if (place == TUTTI_PLACE_CURRENT)
        snprintf(within, sizeof within, "%s", name);
    else
        snprintf(within, sizeof within, TUTTI_FOLDER_RETIRED "/%.240s.%d", name,
                 place - TUTTI_PLACE_CURRENT);
    return tutti_folder_path(folder, within, path, err);
}

/* Looks in the staging folder first, since a build moves files out of it and never back. */
static bool locate(const char *folder, const struct tutti_index *index, const char *name,
                   char path[PATH_MAX], struct stat *facts)
{
    for (int place = index->is_pending ? TUTTI_PLACE_STAGED : TUTTI_PLACE_CURRENT;
         place <= TUTTI_PLACE_CURRENT; place++)
        if (tutti_folder_place(folder, name, place, path, NULL) == TUTTI_OK &&
            stat(path, facts) == 0)
            return S_ISREG(facts->st_mode);
    return false;
}

static bool is_known(const struct tutti_folder *folder, size_t staged_count, const char *name)
{
    for (size_t i = 0; i < staged_count; i++)
        if (strcmp(folder->files[i].name, name) == 0)
            return true;
    return strcmp(name, TUTTI_INDEX_FILE) == 0 || json_object_get(folder->index.retiring, name);
}

static enum tutti_status add_file(const char *base, const char *name, struct tutti_folder *folder,
                                  struct tutti_error *err)
{
    char path[PATH_MAX];
    struct stat facts;
    if (!locate(base, &folder->index, name, path, &facts))
        return TUTTI_OK;
    char *copy = strdup(path);
    if (!copy || !TUTTI_RESERVE(folder->files, folder->capacity, folder->count + 1)) {
        free(copy);
        return tutti_fail_memory(err, "listing files");
    }
    const struct tutti_index_entry *summary = tutti_index_find(&folder->index, name);
    folder->files[folder->count++] = (struct tutti_folder_file){
        .path = copy,
        .name = strrchr(copy, '/') + 1,
        .summary = summary && summary->file_bytes == facts.st_size ? summary : NULL,
        .is_listed = summary != NULL,
    };
    return TUTTI_OK;
}

static enum tutti_status add_files(const char *base, int place, struct tutti_folder *folder,
                                   struct tutti_error *err)
{
    char path[PATH_MAX];
    struct dirent **names = NULL;
    TUTTI_TRY(tutti_folder_place(base, "", place, path, err));
    int count = scandir(path, &names, is_json, NULL);
    if (count < 0 && !(place == TUTTI_PLACE_STAGED && errno == ENOENT))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: %s", path, strerror(errno));
    enum tutti_status status = TUTTI_OK;
    size_t staged_count = folder->count;
    for (int i = 0; i < count; i++) {
        if (status == TUTTI_OK && !is_known(folder, staged_count, names[i]->d_name))
            status = add_file(base, names[i]->d_name, folder, err);
        free(names[i]);
    }
    free(names);
    return status;
}

/* It does not follow the locale, unlike alphasort. */
static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct tutti_folder_file *)a)->name,
                      ((const struct tutti_folder_file *)b)->name);
}

enum tutti_status tutti_folder_list(const char *path, struct tutti_folder *folder,
                                    struct tutti_error *err)
{
    enum tutti_status status = tutti_index_load(path, &folder->index, err);
    if (status != TUTTI_OK && status != TUTTI_ERR_UNSUPPORTED)
        return status;
    if (folder->index.is_pending)
        TUTTI_TRY(add_files(path, TUTTI_PLACE_STAGED, folder, err));
    TUTTI_TRY(add_files(path, TUTTI_PLACE_CURRENT, folder, err));
    if (folder->count > 0)
        qsort(folder->files, folder->count, sizeof *folder->files, by_name);
    return TUTTI_OK;
}

void tutti_folder_clear(struct tutti_folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        free(folder->files[i].path);
    free(folder->files);
    tutti_index_clear(&folder->index);
    *folder = (struct tutti_folder){0};
}

static uint64_t stamp_file(int folder, const char *name)
{
    struct stat facts;
    if (fstatat(folder, name, &facts, 0) != 0)
        return 0;
    uint64_t hash = tutti_hash_add(tutti_hash_text(facts.st_dev, name), facts.st_ino);
    hash = tutti_hash_add(tutti_hash_add(hash, facts.st_size), facts.st_ctim.tv_sec);
    return tutti_hash_add(hash, facts.st_ctim.tv_nsec);
}

uint64_t tutti_folder_stamp(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return stamp_file(AT_FDCWD, path);
    uint64_t sum = 0;
    for (const struct dirent *file; (file = readdir(folder));)
        sum += is_json(file) ? stamp_file(dirfd(folder), file->d_name) : 0;
    closedir(folder);
    return sum;
}

/* An index from before checksums gives only the size, and the fingerprint that loading checks. */
static bool read_if_described(const char *path, const struct tutti_index_entry *summary,
                              char **text, size_t *length)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || facts.st_size != summary->file_bytes ||
        tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, text, length, NULL) != TUTTI_OK)
        return false;
    if (!summary->checksum || tutti_index_checksum(*text, *length) == summary->checksum)
        return true;
    free(*text);
    *text = NULL;
    return false;
}

enum tutti_status tutti_folder_read(const char *folder, const struct tutti_index_entry *summary,
                                    int *place, char **text, size_t *length,
                                    struct tutti_error *err)
{
    char path[PATH_MAX];
    /* Without a checksum, what a build has staged could pass for the file that it will replace. */
    *place += *place == TUTTI_PLACE_STAGED && !summary->checksum;
    for (;; ++*place) {
        TUTTI_TRY(tutti_folder_place(folder, summary->file, *place, path, err));
        if (read_if_described(path, summary, text, length))
            return TUTTI_OK;
        if (*place >= TUTTI_PLACE_RETIRED && access(path, F_OK) != 0)
            break;
    }
    TUTTI_TRY(tutti_folder_path(folder, summary->file, path, err));
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "%s: it is gone, or is not the algorithm that " TUTTI_INDEX_FILE " describes",
                      path);
}

enum tutti_status tutti_folder_read_unlisted(const struct tutti_folder_file *file, char **text,
                                             size_t *length, struct tutti_error *err)
{
    *text = NULL;
    enum tutti_status status =
        tutti_file_read_text(file->path, TUTTI_MAX_FILE_BYTES, text, length, err);
    if (status != TUTTI_OK) /* What is too large, or is not text, is not ours. */
        return status == TUTTI_ERR_INPUT && !file->is_listed && access(file->path, R_OK) == 0
                   ? TUTTI_OK
                   : status;
    if (!file->is_listed && !tutti_json_has_format(*text, *length, TUTTI_ALGORITHM_FORMAT) &&
        !tutti_json_has_format(*text, *length, TUTTI_TUNING_FORMAT)) {
        free(*text);
        *text = NULL;
    }
    return TUTTI_OK;
}

/* A file that cannot be read is left for its own check to report. */
static enum tutti_status check_automorphisms(const struct tutti_folder_file *file,
                                             struct tutti_error *err)
{
    char *text = NULL;
    size_t length;
    struct tutti_topology *topology = NULL;
    enum tutti_status status = TUTTI_OK;
    if (tutti_file_read_text(file->path, TUTTI_MAX_FILE_BYTES, &text, &length, NULL) == TUTTI_OK &&
        tutti_topology_parse(text, length, file->path, &topology, NULL) == TUTTI_OK)
        status = tutti_automorphisms_check(file->summary->automorphisms, topology, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s, as " TUTTI_INDEX_FILE " lists it", file->path);
    tutti_topology_release(topology);
    free(text);
    return status;
}

enum tutti_status tutti_folder_check_automorphisms(const char *path, struct tutti_error *err)
{
    struct tutti_folder folder = {0};
    enum tutti_status status = tutti_folder_list(path, &folder, err);
    for (size_t i = 0; status == TUTTI_OK && i < folder.count; i++)
        if (folder.files[i].summary && folder.files[i].summary->automorphisms)
            status = check_automorphisms(&folder.files[i], err);
    tutti_folder_clear(&folder);
    return status;
}
