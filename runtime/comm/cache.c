/* The files in which measurements are kept for later runs. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "runtime/cache_folder.h"
#include "runtime/comm/policy.h"
#include "runtime/frontends/interface.h"
#include "support/file.h"
#include "support/signals.h"
#include "support/standard_streams.h"

static bool find_paths(const char *kind, uint64_t key, char folder[PATH_MAX], char path[PATH_MAX])
{
    char name[64];
    snprintf(name, sizeof name, "%s-%016" PRIx64 ".json", kind, key);
    return tutti_cache_folder(folder) && tutti_folder_path(folder, name, path, NULL) == TUTTI_OK;
}

json_t *tutti_cache_read(const char *kind, uint64_t key)
{
    char folder[PATH_MAX], path[PATH_MAX];
    json_t *object = find_paths(kind, key, folder, path)
                         ? TUTTI_ABOVE_STANDARD_STREAMS(json_load_file(path, 0, NULL))
                         : NULL;
    if (json_is_object(object))
        return object;
    json_decref(object);
    return NULL;
}

static enum tutti_status write_object(FILE *stream, const void *object, struct tutti_error *err)
{
    return json_dumpf(object, stream, JSON_INDENT(1) | JSON_SORT_KEYS | JSON_REAL_PRECISION(6)) == 0
               ? TUTTI_OK
               : tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot write the cache");
}

void tutti_cache_write(const char *kind, uint64_t key, const char *name, json_t *value)
{
    char folder[PATH_MAX], path[PATH_MAX];
    int lock = find_paths(kind, key, folder, path) && tutti_folder_create(folder, NULL) == TUTTI_OK
                   ? TUTTI_ABOVE_STANDARD_STREAMS(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC))
                   : -1;
    if (lock < 0) {
        json_decref(value);
        return;
    }
    for (int i = 0; i < TUTTI_CACHE_LOCK_TRIES && flock(lock, LOCK_EX | LOCK_NB) != 0; i++)
        nanosleep(&(struct timespec){0, TUTTI_CACHE_LOCK_PAUSE_NS}, NULL);
    json_t *object = tutti_cache_read(kind, key);
    object = object ? object : json_object();
    struct tutti_write_signals signals = tutti_write_signals_block();
    if (json_object_set_new(object, name, value) == 0)
        TUTTI_ABOVE_STANDARD_STREAMS(tutti_file_write(path, write_object, object, NULL));
    tutti_write_signals_discard(&signals);
    json_decref(object);
    close(lock);
}
