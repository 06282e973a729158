/* The two kinds of line that count, after a launcher's prefix:
 *
 *   host:pid:tid [dev] NCCL INFO ... comm P rank R nranks N cudaDev D ... - Init COMPLETE
 *   host:pid:tid [dev] NCCL INFO AllReduce: opCount ... count C datatype T ... comm P [nranks=N]
 *
 * Versions add fields, so these are found by name. A line that another has broken into is skipped.
 */
#include "synth/workload/nccl_log.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/random.h"
#include "synth/policy.h"

#define MARK "NCCL INFO "

struct line {
    char host[128];
    long process, device;
    char message[512]; /* with one space before it and between its words */
};

bool tutti_nccl_log_is_one(const char *text, size_t length)
{
    return memmem(text, length, MARK, strlen(MARK)) != NULL;
}

/* Steps back over spaces, `closer` unless it is 0, a number and `opener`. NULL if they are not
 * there. */
static const char *back_over(const char *start, const char *at, char opener, char closer,
                             long *number)
{
    while (at && at > start && isblank((unsigned char)at[-1]))
        at--;
    if (!at || (closer && (at == start || *--at != closer)))
        return NULL;
    const char *end = at;
    while (at > start && end - at < 10 && isdigit((unsigned char)at[-1]))
        at--;
    if (at == end || at == start || at[-1] != opener)
        return NULL;
    *number = strtol(at, NULL, 10);
    return at - 1;
}

static bool read_prefix(const char *start, const char *mark, struct line *line)
{
    long thread;
    const char *end = back_over(start, mark, '[', ']', &line->device);
    end = back_over(start, back_over(start, end, ':', 0, &thread), ':', 0, &line->process);
    const char *host = end;
    while (host && host > start && end - host + 1 < (int)sizeof line->host &&
           (isalnum((unsigned char)host[-1]) || (host[-1] && strchr("-_.", host[-1]))))
        host--;
    if (host != end)
        snprintf(line->host, sizeof line->host, "%.*s", (int)(end - host), host);
    return host != end && line->device < TUTTI_MAX_RANKS;
}

static void read_message(const char *at, const char *end, struct line *line)
{
    size_t length = 0;
    line->message[length++] = ' ';
    for (; at < end && *at != '\n' && length + 1 < sizeof line->message; at++)
        if (!isblank((unsigned char)*at) || line->message[length - 1] != ' ')
            line->message[length++] = isblank((unsigned char)*at) ? ' ' : *at;
    line->message[length] = '\0';
}

/* The number after `key`, in decimal or with "0x". */
static bool read_field(const struct line *line, const char *key, uint64_t *value)
{
    const char *at = strstr(line->message, key);
    if (!at || !isdigit((unsigned char)at[strlen(key)]))
        return false;
    *value = strtoull(at + strlen(key), NULL, 0);
    return true;
}

struct key {
    char text[192];
};

static struct key key_of(const struct line *line, const char *kind, uint64_t number)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%s:%ld %s %" PRIx64, line->host, line->process, kind,
             number);
    return key;
}

static int look_up(const struct tutti_nccl_log *log, struct key key)
{
    const json_t *number = json_object_get(log->numbers, key.text);
    return number ? (int)json_integer_value(number) : TUTTI_NONE;
}

static enum tutti_status enter(struct tutti_nccl_log *log, struct key key, size_t number,
                               struct tutti_error *err)
{
    if (number >= TUTTI_WORKLOAD_MOST_HANDLES)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more communicators than the limit of %d",
                          TUTTI_WORKLOAD_MOST_HANDLES);
    log->numbers = log->numbers ? log->numbers : json_object();
    tutti_json_set(&log->numbers, key.text, json_integer((json_int_t)number));
    return log->numbers ? TUTTI_OK : tutti_fail_memory(err, "reading a log");
}

static enum tutti_status add_handle(struct tutti_nccl_log *log, const struct line *line,
                                    uint64_t pointer, struct tutti_logged_handle handle,
                                    struct tutti_error *err)
{
    if (!TUTTI_RESERVE(log->gpus, log->gpu_capacity, log->gpu_count + 1) ||
        !TUTTI_RESERVE(log->handles, log->handle_capacity, log->handle_count + 1))
        return tutti_fail_memory(err, "reading a log");
    uint64_t device = line->device, index;
    read_field(line, " cudaDev ", &device);
    handle.gpu = look_up(log, key_of(line, "device", device));
    if (handle.gpu == TUTTI_NONE) {
        TUTTI_TRY(enter(log, key_of(line, "device", device), log->gpu_count, err));
        struct tutti_logged_gpu *gpu = &log->gpus[handle.gpu = (int)log->gpu_count++];
        index = read_field(line, " nvmlDev ", &index) ? index : device;
        *gpu = (struct tutti_logged_gpu){.index = (int)TUTTI_MIN(index, TUTTI_MAX_RANKS),
                                         .rank = TUTTI_NONE};
        memcpy(gpu->host, line->host, strlen(line->host) + 1);
    }
    TUTTI_TRY(enter(log, key_of(line, "comm", pointer), log->handle_count, err));
    log->handles[log->handle_count++] = handle;
    return TUTTI_OK;
}

/* A split has no id. It is known by its parent, its colour, and which of the parent's splits it is,
 * which older versions do not print. */
static uint64_t identify(struct tutti_nccl_log *log, const struct line *line)
{
    uint64_t id = 0, pointer, colour = 0, count;
    if (!read_field(line, " parent ", &pointer))
        return read_field(line, " commId ", &id) ? id : 0;
    int number = look_up(log, key_of(line, "comm", pointer));
    if (number == TUTTI_NONE || !log->handles[number].communicator)
        return 0;
    struct tutti_logged_handle *parent = &log->handles[number];
    if (!read_field(line, " splitCount ", &count) && !read_field(line, " childCount ", &count))
        count = parent->split_count++;
    read_field(line, " color ", &colour);
    return tutti_hash_add(tutti_hash_add(parent->communicator, count), colour);
}

static enum tutti_status read_creation(struct tutti_nccl_log *log, const struct line *line,
                                       struct tutti_error *err)
{
    uint64_t pointer, rank, ranks;
    if (!read_field(line, " comm ", &pointer) || !read_field(line, " rank ", &rank) ||
        !read_field(line, " nranks ", &ranks) || rank >= ranks || ranks > INT32_MAX)
        return TUTTI_OK;
    struct tutti_logged_handle handle = {
        .rank = (int)rank, .rank_count = (int)ranks, .communicator = identify(log, line)};
    return add_handle(log, line, pointer, handle, err);
}

static enum tutti_status read_call(struct tutti_nccl_log *log, const struct line *line,
                                   struct tutti_error *err)
{
    static const int element_bytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1}; /* by ncclDataType_t */
    struct tutti_workload_call call = {0};
    enum tutti_operation_class class =
        tutti_operation_classify(line->message + 1, &call.collective);
    uint64_t count, type, root = 0, pointer, ranks;
    log->omitted[TUTTI_OMITTED_POINT_TO_POINT] += class == TUTTI_OPERATION_SEND;
    log->omitted[TUTTI_OMITTED_UNKNOWN] += class == TUTTI_OPERATION_UNKNOWN;
    if (class != TUTTI_OPERATION_COLLECTIVE || !read_field(line, " count ", &count) ||
        !read_field(line, " datatype ", &type) || !read_field(line, " comm ", &pointer) ||
        !read_field(line, "[nranks=", &ranks) || ranks == 0 || ranks > INT32_MAX ||
        !strstr(line->message, "] stream"))
        return TUTTI_OK;
    double bytes = type < TUTTI_LENGTH(element_bytes) ? element_bytes[type] * (double)count : -1;
    bytes *= tutti_collective_message_blocks(call.collective, (int)ranks);
    log->omitted[TUTTI_OMITTED_WITHOUT_SIZE] +=
        bytes < 0 || bytes > TUTTI_WORKLOAD_MOST_MESSAGE_BYTES;
    if (bytes <= 0 || bytes > TUTTI_WORKLOAD_MOST_MESSAGE_BYTES)
        return TUTTI_OK;
    if (tutti_collective_has_root(call.collective) &&
        (!read_field(line, " root ", &root) || root >= ranks))
        return TUTTI_OK;
    call.group = look_up(log, key_of(line, "comm", pointer));
    if (call.group == TUTTI_NONE || log->handles[call.group].rank_count != (int)ranks) {
        call.group = (int)log->handle_count;
        struct tutti_logged_handle handle = {.rank = TUTTI_NONE, .rank_count = (int)ranks};
        TUTTI_TRY(add_handle(log, line, pointer, handle, err));
    }
    call.root = (int)root;
    call.bytes = (int64_t)bytes;
    return tutti_recording_add(&log->gpus[log->handles[call.group].gpu].recording, call, err);
}

enum tutti_status tutti_nccl_log_read(struct tutti_nccl_log *log, const char *text, size_t length,
                                      struct tutti_error *err)
{
    const char *end = text + length, *mark = memmem(text, length, MARK, strlen(MARK));
    for (const char *next; mark; mark = next) {
        const char *message = mark + strlen(MARK);
        next = memmem(message, end - message, MARK, strlen(MARK));
        struct line line;
        if (!read_prefix(text, mark, &line))
            continue;
        read_message(message, next ? next : end, &line);
        if (strstr(line.message, ": opCount "))
            TUTTI_TRY(read_call(log, &line, err));
        else if (strstr(line.message, "Init COMPLETE"))
            TUTTI_TRY(read_creation(log, &line, err));
    }
    return TUTTI_OK;
}

void tutti_nccl_log_clear(struct tutti_nccl_log *log)
{
    for (size_t i = 0; i < log->gpu_count; i++)
        free(log->gpus[i].recording.calls);
    free(log->gpus);
    free(log->handles);
    json_decref(log->numbers);
    *log = (struct tutti_nccl_log){0};
}
