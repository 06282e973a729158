#include "synth/workload/files.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "support/array.h"
#include "support/cli.h"
#include "support/file.h"
#include "support/text.h"
#include "synth/policy.h"
#include "synth/workload/nccl_log.h"
#include "synth/workload/trace.h"

struct reader {
    struct tutti_workload *workload;
    struct tutti_nccl_log log;
    int trace_count, log_count;
};

static enum tutti_status refuse_size(struct tutti_error *err)
{
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "larger than the limit of %d MiB uncompressed; record fewer steps",
                      TUTTI_WORKLOAD_MOST_FILE_BYTES >> 20);
}

/* zlib passes a file that is not compressed through. Free *text even after a failure. */
static enum tutti_status inflate_all(gzFile file, char **text, size_t *length,
                                     struct tutti_error *err)
{
    for (size_t capacity = 0; *length == capacity;) {
        if (capacity > TUTTI_WORKLOAD_MOST_FILE_BYTES)
            return refuse_size(err);
        capacity = TUTTI_MIN(2 * capacity + 65536, TUTTI_WORKLOAD_MOST_FILE_BYTES + 1);
        char *grown = realloc(*text, capacity + 1);
        if (!grown)
            return tutti_fail_memory(err, "reading it");
        *text = grown;
        *length += gzfread(grown + *length, 1, capacity - *length, file);
    }
    int cause;
    gzerror(file, &cause);
    if (cause == Z_OK)
        return TUTTI_OK;
    return tutti_fail(
        err, cause == Z_MEM_ERROR ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_INPUT, "cannot read: %s",
        cause == Z_ERRNO || cause == Z_MEM_ERROR ? strerror(errno)
                                                 : "its compressed data is damaged or truncated");
}

static enum tutti_status load(const char *path, char **text, size_t *length,
                              struct tutti_error *err)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && facts.st_size > TUTTI_WORKLOAD_MOST_FILE_BYTES)
        return refuse_size(err);
    gzFile file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "r") : gzopen(path, "re");
    if (!file)
        return tutti_fail(err, TUTTI_ERR_INPUT, "cannot open: %s", strerror(errno));
    enum tutti_status status = inflate_all(file, text, length, err);
    gzclose(file);
    return status;
}

static enum tutti_status read_log(struct reader *reader, const char *text, size_t length,
                                  struct tutti_error *err)
{
    reader->log_count++;
    return tutti_nccl_log_read(&reader->log, text, length, err);
}

/* TUTTI_ERR_UNSUPPORTED for any other kind of file. */
static enum tutti_status read_text(struct reader *reader, char **text, size_t length,
                                   struct tutti_error *err)
{
    if (tutti_file_decode(text, &length, err) != TUTTI_OK)
        return TUTTI_ERR_UNSUPPORTED;
    /* This takes a second copy, which only a pasted log needs. */
    if (memmem(*text, length, "\xc2\xa0", 2)) {
        char *plain = tutti_text_with_plain_spaces(*text, length);
        if (!plain)
            return tutti_fail_memory(err, "reading it");
        free(*text);
        length = strlen(*text = plain);
    }
    if (tutti_trace_is_one(*text, length)) {
        reader->trace_count++;
        return tutti_trace_read(*text, length, reader->workload, err);
    }
    return tutti_nccl_log_is_one(*text, length)
               ? read_log(reader, *text, length, err)
               : tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                            "neither a trace of the PyTorch profiler, with \"traceEvents\", nor a "
                            "log of NCCL_DEBUG=INFO");
}

static enum tutti_status read_file(struct reader *reader, const char *path, struct tutti_error *err)
{
    char *text = NULL;
    size_t length = 0;
    enum tutti_status status = load(path, &text, &length, err);
    if (status == TUTTI_OK)
        status = read_text(reader, &text, length, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", tutti_file_origin(path));
    free(text);
    return status;
}

static enum tutti_status read_folder(struct reader *reader, const char *folder,
                                     struct tutti_error *err)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, NULL, versionsort), found = 0;
    if (count < 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: %s", folder, strerror(errno));
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct stat facts;
        if (status == TUTTI_OK && names[i]->d_name[0] != '.' &&
            (status = tutti_folder_path(folder, names[i]->d_name, path, err)) == TUTTI_OK &&
            stat(path, &facts) == 0 && S_ISREG(facts.st_mode)) {
            status = read_file(reader, path, err);
            found += status == TUTTI_OK;
            status = status == TUTTI_ERR_UNSUPPORTED ? TUTTI_OK : status;
        }
        free(names[i]);
    }
    free(names);
    return status == TUTTI_OK && found == 0
               ? tutti_fail(err, TUTTI_ERR_INPUT, "%s: the folder has no trace and no NCCL log",
                            folder)
               : status;
}

static enum tutti_status read_paths(struct reader *reader, char *paths, struct tutti_error *err)
{
    char *rest = NULL;
    for (char *path = strtok_r(paths, "\n", &rest); path; path = strtok_r(NULL, "\n", &rest)) {
        enum tutti_status status =
            (tutti_file_is_folder(path) ? read_folder : read_file)(reader, path, err);
        TUTTI_TRY(status == TUTTI_ERR_UNSUPPORTED ? TUTTI_ERR_INPUT : status);
    }
    return tutti_nccl_log_finish(&reader->log, reader->workload, err);
}

static enum tutti_status report_gaps(const struct reader *reader, struct tutti_error *err)
{
    const struct tutti_workload *workload = reader->workload;
    const char *const causes[] = {
        [TUTTI_OMITTED_POINT_TO_POINT] = "sends and uneven alltoalls, which use no algorithm file",
        [TUTTI_OMITTED_UNKNOWN] = "calls of no known collective",
        [TUTTI_OMITTED_WITHOUT_SIZE] =
            reader->trace_count ? "calls of no known size; profile with record_shapes=True"
                                : "calls of no known size",
        [TUTTI_OMITTED_WITHOUT_GROUP] =
            reader->log_count ? "calls of no known group; give the logs of all ranks, with "
                                "NCCL_DEBUG_SUBSYS=INIT,COLL and NCCL 2.17 or later, and name "
                                "their hosts with --hosts"
                              : "calls of no known group",
    };
    bool is_empty = true;
    for (size_t i = 0; i < workload->count; i++)
        is_empty &= workload->groups[i].use_count == 0;
    for (size_t i = TUTTI_LENGTH(causes); i-- > 0;)
        if (workload->omitted[i] && is_empty)
            return tutti_fail(err, TUTTI_ERR_INPUT, "it has only %s", causes[i]);
        else if (workload->omitted[i])
            tutti_cli_warn("--workload leaves out %" PRId64 " %s", workload->omitted[i], causes[i]);
    if (is_empty)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it has no collective of several ranks%s",
                          reader->log_count ? "; run with NCCL_DEBUG_SUBSYS=INIT,COLL" : "");
    if (workload->assumes_whole_job)
        tutti_cli_warn("the trace names no groups, so its calls are taken to be on all ranks; "
                       "PyTorch names them from 2.3 on, for NCCL");
    return TUTTI_OK;
}

enum tutti_status tutti_workload_read(const char *paths, struct tutti_workload *workload,
                                      struct tutti_error *err)
{
    struct reader reader = {.workload = workload};
    char *copy = strdup(paths);
    enum tutti_status status =
        copy ? read_paths(&reader, copy, err) : tutti_fail_memory(err, "listing files");
    if (status == TUTTI_OK)
        status = report_gaps(&reader, err);
    tutti_nccl_log_clear(&reader.log);
    free(copy);
    return status;
}
