/* A file is a result's words and a checksum, which also covers the key. It gets its name only when
 * it is whole, so readers need no lock, and the checksum makes a sync unnecessary. */
#include "runtime/synthesis/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "algorithms/store/index.h"
#include "runtime/cache_folder.h"
#include "runtime/identity.h"
#include "runtime/synthesis/policy.h"
#include "support/array.h"
#include "support/random.h"
#include "support/signals.h"
#include "support/standard_streams.h"

#define LOCK_NAME "lock"
/* A named pipe in a file's place must not make the job wait. */
#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

enum { NAME_BYTES = 40 };

/* Returns -1 unless it is the user's own, and nobody else may write to it. */
static int open_own(int folder, const char *name, int flags, struct stat *facts)
{
    int file = TUTTI_ABOVE_STANDARD_STREAMS(openat(folder, name, flags | OPEN_FLAGS, 0600));
    if (file < 0 ||
        (fstat(file, facts) == 0 && facts->st_uid == geteuid() && !(facts->st_mode & 022)))
        return file;
    close(file);
    return -1;
}

static int open_folder(bool creates)
{
    char parent[PATH_MAX], path[PATH_MAX];
    struct stat facts;
    if (!tutti_cache_folder(parent) ||
        tutti_folder_path(parent, "algorithms", path, NULL) != TUTTI_OK)
        return -1;
    if (creates && tutti_folder_create(parent, NULL) == TUTTI_OK)
        mkdir(path, 0700);
    return open_own(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, &facts);
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

static uint64_t checksum_of(uint64_t key, const struct tutti_synthesis_result *result)
{
    return tutti_hash_add(key, tutti_index_checksum((const char *)result->words,
                                                    result->count * sizeof *result->words));
}

static bool read_file(int file, off_t bytes, uint64_t key, struct tutti_synthesis_result *result)
{
    uint64_t checksum;
    if (bytes <= (off_t)sizeof checksum || bytes > TUTTI_SYNTHESIS_CACHE_BYTES)
        return false;
    size_t count = (bytes - sizeof checksum) / sizeof *result->words;
    *result = (struct tutti_synthesis_result){tutti_array_create(count, sizeof *result->words),
                                              count, count};
    struct iovec parts[] = {{result->words, count * sizeof *result->words},
                            {&checksum, sizeof checksum}};
    if (result->words && readv(file, parts, 2) == bytes && checksum == checksum_of(key, result))
        return true;
    tutti_synthesis_result_clear(result);
    return false;
}

bool tutti_disk_read(uint64_t key, struct tutti_synthesis_result *result)
{
    char name[NAME_BYTES];
    struct stat facts;
    snprintf(name, sizeof name, "%016" PRIx64, key);
    int folder = open_folder(false);
    int file = folder >= 0 ? open_own(folder, name, O_RDONLY, &facts) : -1;
    bool is_read = file >= 0 && read_file(file, facts.st_size, key, result);
    if (is_read && time(NULL) - facts.st_mtime > TUTTI_SYNTHESIS_RENEWAL_S)
        futimens(file, NULL);
    close_if_open(file);
    close_if_open(folder);
    return is_read;
}

/* The turn is a lock on one byte of one file, which leaves nothing to tidy up. Each host has bytes
 * of its own, since a file from another host may take long to appear. */
struct tutti_disk_turn tutti_disk_begin_turn(uint64_t key, bool waits)
{
    struct stat facts;
    struct tutti_disk_turn turn = {.folder = open_folder(true), .lock = -1};
    if (turn.folder >= 0)
        turn.lock = open_own(turn.folder, LOCK_NAME, O_RDWR | O_CREAT, &facts);
    struct flock byte = {.l_type = F_WRLCK,
                         .l_start = (off_t)(tutti_hash_add(key, tutti_machine_id()) >> 33),
                         .l_len = 1};
    int64_t end_ns = tutti_clock_ns() + TUTTI_SYNTHESIS_LONGEST_WAIT_NS;
    while (turn.lock >= 0 && !turn.is_held) {
        /* Where the file system has no locks, everyone writes. */
        turn.is_held =
            fcntl(turn.lock, F_OFD_SETLK, &byte) == 0 || (errno != EAGAIN && errno != EACCES);
        if (turn.is_held || !waits || tutti_clock_ns() > end_ns)
            break;
        nanosleep(&(struct timespec){0, TUTTI_SYNTHESIS_POLL_NS}, NULL);
    }
    return turn;
}

/* Closing would not release the lock if another thread has forked meanwhile. */
void tutti_disk_end_turn(const struct tutti_disk_turn *turn)
{
    if (turn->is_held)
        fcntl(turn->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close_if_open(turn->lock);
    close_if_open(turn->folder);
}

struct listed_file {
    char name[NAME_BYTES];
    int64_t used_ns, bytes;
};

static int compare_newest_first(const void *first, const void *second)
{
    const struct listed_file *a = first, *b = second;
    return (a->used_ns < b->used_ns) - (a->used_ns > b->used_ns);
}

/* This also lists what a job that was killed had begun to write. */
static size_t list_files(int folder, struct listed_file **files)
{
    struct dirent **entries;
    struct stat facts;
    int count = TUTTI_ABOVE_STANDARD_STREAMS(scandirat(folder, ".", &entries, NULL, NULL));
    size_t listed = 0;
    *files = tutti_array_create(TUTTI_MAX(count, 0), sizeof **files);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (*files && strspn(name, "0123456789abcdef") == 16 && strlen(name) < NAME_BYTES &&
            fstatat(folder, name, &facts, AT_SYMLINK_NOFOLLOW) == 0) {
            struct listed_file *file = &(*files)[listed++];
            snprintf(file->name, sizeof file->name, "%s", name);
            file->used_ns = facts.st_mtim.tv_sec * TUTTI_NS_PER_S + facts.st_mtim.tv_nsec;
            file->bytes = facts.st_size;
        }
        free(entries[i]);
    }
    free(count >= 0 ? entries : NULL);
    return listed;
}

static void make_room(int folder, int64_t bytes)
{
    struct listed_file *files;
    size_t count = list_files(folder, &files);
    if (count)
        qsort(files, count, sizeof *files, compare_newest_first);
    for (size_t i = 0; i < count; i++) {
        bytes += files[i].bytes;
        if (i + 1 >= TUTTI_SYNTHESIS_CACHE_FILES || bytes > TUTTI_SYNTHESIS_CACHE_BYTES)
            unlinkat(folder, files[i].name, 0);
    }
    free(files);
}

void tutti_disk_write(const struct tutti_disk_turn *turn, uint64_t key,
                      const struct tutti_synthesis_result *result)
{
    uint64_t checksum = checksum_of(key, result);
    struct iovec parts[] = {{result->words, result->count * sizeof *result->words},
                            {&checksum, sizeof checksum}};
    ssize_t bytes = (ssize_t)(parts[0].iov_len + parts[1].iov_len);
    if (!turn->is_held || bytes > TUTTI_SYNTHESIS_CACHE_BYTES)
        return;
    make_room(turn->folder, bytes);
    char name[NAME_BYTES], draft[NAME_BYTES];
    struct stat facts;
    snprintf(name, sizeof name, "%016" PRIx64, key);
    snprintf(draft, sizeof draft, "%016" PRIx64 ".%016" PRIx64, key,
             tutti_hash_add(tutti_process_id(), tutti_clock_ns()));
    int file = open_own(turn->folder, draft, O_WRONLY | O_CREAT | O_EXCL, &facts);
    struct tutti_write_signals signals = tutti_write_signals_block();
    bool is_written = file >= 0 && writev(file, parts, 2) == bytes;
    tutti_write_signals_discard(&signals);
    close_if_open(file);
    if (!is_written || renameat(turn->folder, draft, turn->folder, name) != 0)
        unlinkat(turn->folder, draft, 0);
}
