#include "runtime/select/snapshot.h"

#include <unistd.h>

#include "algorithms/store/folder.h"
#include "support/array.h"
#include "support/file.h"
#include "support/standard_streams.h"

struct snapshot {
    struct snapshot *next;
    bool is_kept;
    uint64_t stamp;
    struct tutti_select_catalogue catalogue;
    char absolute[PATH_MAX];
    char given[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct snapshot *snapshots; /* They last as long as the process. */
static char first_directory[PATH_MAX];

/* A setting is written for the directory that the program starts in, and many programs move to one
 * for their output before their first collective. */
__attribute__((constructor)) static void note_first_directory(void)
{
    if (!getcwd(first_directory, sizeof first_directory))
        first_directory[0] = '\0';
}

bool tutti_snapshot_in_first_directory(const char *given, char path[PATH_MAX])
{
    return given[0] != '/' && access(given, F_OK) != 0 && first_directory[0] &&
           tutti_folder_path(first_directory, given, path, NULL) == TUTTI_OK &&
           access(path, F_OK) == 0;
}

static enum tutti_status make_absolute(struct snapshot *snapshot, struct tutti_error *err)
{
    const char *given = snapshot->given;
    char directory[PATH_MAX] = "/";
    if (given[0] == '/')
        return tutti_folder_path(directory, given + 1, snapshot->absolute, err);
    if (snapshot->is_kept && tutti_snapshot_in_first_directory(given, snapshot->absolute))
        return TUTTI_OK;
    return tutti_folder_path(getcwd(directory, sizeof directory) ? directory : ".", given,
                             snapshot->absolute, err);
}

/* Reads the path again, unless some snapshot has the same unchanged files. A failure leaves the
 * snapshot as it was. */
static enum tutti_status renew(struct snapshot *snapshot, struct tutti_error *err)
{
    uint64_t stamp = tutti_folder_stamp(snapshot->absolute);
    const struct snapshot *same = stamp ? snapshots : NULL;
    while (same && same->stamp != stamp)
        same = same->next;
    struct tutti_select_catalogue catalogue = {0};
    enum tutti_status status =
        same ? tutti_select_catalogue_append(&catalogue, &same->catalogue, err)
             : tutti_select_catalogue_read_path(&catalogue, snapshot->absolute, err);
    tutti_select_catalogue_clear(status == TUTTI_OK ? &snapshot->catalogue : &catalogue);
    if (status == TUTTI_OK) {
        snapshot->catalogue = catalogue;
        snapshot->stamp = stamp;
    }
    return status;
}

static enum tutti_status create(const char *path, bool is_kept, struct snapshot **out,
                                struct tutti_error *err)
{
    size_t bytes = strlen(path) + 1;
    struct snapshot *snapshot = calloc(1, sizeof *snapshot + bytes);
    if (!snapshot)
        return tutti_fail_memory(err, "listing algorithms");
    memcpy(snapshot->given, path, bytes);
    snapshot->is_kept = is_kept;
    enum tutti_status status = make_absolute(snapshot, err);
    if (status == TUTTI_OK)
        status = renew(snapshot, err);
    if (status != TUTTI_OK) {
        free(snapshot);
        return status;
    }
    snapshot->next = snapshots;
    *out = snapshots = snapshot;
    return TUTTI_OK;
}

static enum tutti_status find(const char *path, enum tutti_snapshot_age age, struct snapshot **out,
                              struct tutti_error *err)
{
    bool is_kept = age != TUTTI_SNAPSHOT_CURRENT;
    for (*out = snapshots; *out; *out = (*out)->next) {
        if ((*out)->is_kept != is_kept || strcmp((*out)->given, path) != 0)
            continue;
        if (age == TUTTI_SNAPSHOT_CURRENT)
            TUTTI_TRY(make_absolute(*out, err));
        return age == TUTTI_SNAPSHOT_KEPT ? TUTTI_OK : renew(*out, err);
    }
    return create(path, is_kept, out, err);
}

enum tutti_status tutti_snapshot_read_path(struct tutti_select_catalogue *catalogue,
                                           const char *path, enum tutti_snapshot_age age,
                                           struct tutti_error *err)
{
    struct snapshot *snapshot;
    pthread_mutex_lock(&lock);
    enum tutti_status status = TUTTI_ABOVE_STANDARD_STREAMS(find(path, age, &snapshot, err));
    if (status == TUTTI_OK)
        status = tutti_select_catalogue_append(catalogue, &snapshot->catalogue, err);
    pthread_mutex_unlock(&lock);
    return status;
}

enum tutti_status tutti_snapshot_read(struct tutti_select_catalogue *catalogue, const char *paths,
                                      enum tutti_snapshot_age age, struct tutti_error *err)
{
    while (*(paths += strspn(paths, ":"))) {
        size_t length = strcspn(paths, ":");
        char *path = strndup(paths, length);
        enum tutti_status status = path ? tutti_snapshot_read_path(catalogue, path, age, err)
                                        : tutti_fail_memory(err, "listing algorithms");
        free(path);
        TUTTI_TRY(status);
        paths += length;
    }
    return TUTTI_OK;
}
