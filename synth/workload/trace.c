/* A trace has millions of events, so the text is walked in place, and only an event that mentions a
 * collective or a step is parsed. The groups are looked up afterwards, since "distributedInfo" may
 * follow the events. */
#include "synth/workload/trace.h"

#include <string.h>

#include "support/array.h"
#include "support/json_cursor.h"
#include "synth/policy.h"
#include "synth/workload/trace_event.h"

#define STEP "ProfilerStep#"

struct event {
    double time_us;
    const char *text;
    size_t length;
};

struct events {
    struct event *items;
    size_t count, capacity;
};

struct reader {
    struct tutti_workload *workload;
    json_t *job; /* "distributedInfo", or NULL */
    struct events calls[TUTTI_TRACE_SOURCE_COUNT];
    struct events starts; /* of steps */
    double end_us;        /* of the last step */
    int *ranks;
};

static bool mentions(const char *text, size_t length, const char *word)
{
    return memmem(text, length, word, strlen(word)) != NULL;
}

bool tutti_trace_is_one(const char *text, size_t length)
{
    struct tutti_cursor cursor = tutti_cursor_of(text, length);
    return tutti_cursor_peek(&cursor) == '{' && mentions(text, length, "\"traceEvents\"");
}

static enum tutti_status add_event(struct events *events, struct event event,
                                   struct tutti_error *err)
{
    if (!TUTTI_RESERVE(events->items, events->capacity, events->count + 1))
        return tutti_fail_memory(err, "listing events");
    events->items[events->count++] = event;
    return TUTTI_OK;
}

static enum tutti_status sort_event(struct reader *reader, const json_t *json, struct event event,
                                    struct tutti_error *err)
{
    event.time_us = json_number_value(json_object_get(json, "ts"));
    struct tutti_trace_call call = tutti_trace_event_call(json);
    if (call.class != TUTTI_OPERATION_OTHER)
        return add_event(&reader->calls[call.source], event, err);
    if (strncmp(tutti_trace_text(json, "name"), STEP, strlen(STEP)) != 0 ||
        strncmp(tutti_trace_text(json, "cat"), "gpu_", 4) == 0)
        return TUTTI_OK;
    double end_us = event.time_us + json_number_value(json_object_get(json, "dur"));
    reader->end_us = reader->starts.count ? TUTTI_MAX(reader->end_us, end_us) : end_us;
    return add_event(&reader->starts, event, err);
}

/* Kineto may write a key twice, which tutti_json_parse() refuses. */
static enum tutti_status parse_value(const struct tutti_cursor *cursor, const char *text,
                                     json_t **out, struct tutti_error *err)
{
    struct tutti_cursor start = *cursor;
    start.at = text;
    if (cursor->at - text > TUTTI_WORKLOAD_MOST_EVENT_BYTES)
        return tutti_cursor_fail(&start, err, "this is larger than the limit of %d bytes",
                                 TUTTI_WORKLOAD_MOST_EVENT_BYTES);
    json_error_t cause;
    *out = json_loadb(text, cursor->at - text, JSON_DECODE_ANY, &cause);
    return *out ? TUTTI_OK : tutti_cursor_fail(&start, err, "this is not JSON: %s", cause.text);
}

static enum tutti_status visit_event(struct tutti_cursor *cursor, const char *key, void *context,
                                     struct tutti_error *err)
{
    (void)key;
    tutti_cursor_peek(cursor);
    const char *text = cursor->at;
    TUTTI_TRY(tutti_cursor_skip_value(cursor, err));
    size_t length = cursor->at - text;
    if (!mentions(text, length, "\"Collective name\"") && !mentions(text, length, "\"" STEP) &&
        !mentions(text, length, "\"nccl:") && !mentions(text, length, "\"gloo:"))
        return TUTTI_OK;
    json_t *json;
    TUTTI_TRY(parse_value(cursor, text, &json, err));
    enum tutti_status status = sort_event(context, json, (struct event){0, text, length}, err);
    json_decref(json);
    return status;
}

static enum tutti_status visit_member(struct tutti_cursor *cursor, const char *key, void *context,
                                      struct tutti_error *err)
{
    struct reader *reader = context;
    if (strcmp(key, "traceEvents") == 0)
        return tutti_cursor_walk_array(cursor, visit_event, reader, err);
    const char *text = cursor->at;
    TUTTI_TRY(tutti_cursor_skip_value(cursor, err));
    return strcmp(key, "distributedInfo") == 0 && !reader->job
               ? parse_value(cursor, text, &reader->job, err)
               : TUTTI_OK;
}

static int by_time(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->time_us != b->time_us ? (a->time_us > b->time_us) - (a->time_us < b->time_us)
                                    : (a->text > b->text) - (a->text < b->text);
}

static void sort_by_time(struct events *events)
{
    if (events->count > 0)
        qsort(events->items, events->count, sizeof *events->items, by_time);
}

static bool may_have_subgroups(const struct reader *reader)
{
    const json_t *configs = json_object_get(reader->job, "pg_config");
    for (size_t i = 0; i < json_array_size(configs); i++)
        if (json_integer_value(json_object_get(json_array_get(configs, i), "pg_size")) !=
            reader->workload->machine->rank_count)
            return true;
    return json_array_size(configs) == 0;
}

static int list_ranks(struct reader *reader, const json_t *json, enum tutti_trace_source source)
{
    int most = reader->workload->machine->rank_count;
    if (source != TUTTI_TRACE_ANNOTATION)
        return tutti_trace_event_ranks(json_object_get(json, "args"),
                                       json_object_get(reader->job, "pg_config"), most,
                                       reader->ranks);
    reader->workload->assumes_whole_job |= may_have_subgroups(reader);
    for (int rank = 0; rank < most; rank++)
        reader->ranks[rank] = rank;
    return most;
}

/* Some versions give a rooted call's root as "Rank" and others the caller's rank, so it is unknown.
 */
static enum tutti_status add_call(struct reader *reader, const json_t *json,
                                  struct tutti_recording *recording, struct tutti_error *err)
{
    struct tutti_workload *workload = reader->workload;
    struct tutti_trace_call found = tutti_trace_event_call(json);
    if (found.class != TUTTI_OPERATION_COLLECTIVE) {
        workload->omitted[found.class == TUTTI_OPERATION_SEND ? TUTTI_OMITTED_POINT_TO_POINT
                                                              : TUTTI_OMITTED_UNKNOWN]++;
        return TUTTI_OK;
    }
    int count = list_ranks(reader, json, found.source);
    double bytes = found.bytes * (found.is_one_rank_only ? count : 1);
    if (count == 0 || !(bytes >= 0 && bytes <= TUTTI_WORKLOAD_MOST_MESSAGE_BYTES)) {
        workload->omitted[count ? TUTTI_OMITTED_WITHOUT_SIZE : TUTTI_OMITTED_WITHOUT_GROUP]++;
        return TUTTI_OK;
    }
    struct tutti_workload_call call = {
        .collective = found.collective, .root = TUTTI_NONE, .bytes = (int64_t)bytes};
    TUTTI_TRY(tutti_workload_find_group(workload, reader->ranks, count, &call.group, err));
    return bytes > 0 ? tutti_recording_add(recording, call, err) : TUTTI_OK;
}

/* Only steps that hold a call count, since a profile often ends with an empty one. */
static enum tutti_status record_calls(struct reader *reader, struct events *calls,
                                      struct tutti_recording *recording, struct tutti_error *err)
{
    sort_by_time(calls);
    sort_by_time(&reader->starts);
    size_t begun = 0, counted = 0;
    for (const struct event *event = calls->items; event && event < calls->items + calls->count;
         event++) {
        size_t before = recording->count;
        json_t *json = json_loadb(event->text, event->length, 0, NULL);
        enum tutti_status status = json ? add_call(reader, json, recording, err)
                                        : tutti_fail_memory(err, "reading events");
        json_decref(json);
        TUTTI_TRY(status);
        while (begun < reader->starts.count &&
               reader->starts.items[begun].time_us <= event->time_us)
            begun++;
        if (begun == 0 || recording->count == before ||
            (event->time_us > reader->end_us && calls != &reader->calls[TUTTI_TRACE_KERNEL]))
            continue;
        recording->first = recording->steps ? recording->first : before;
        recording->end = recording->count;
        recording->steps += counted != begun;
        counted = begun;
    }
    return TUTTI_OK;
}

static struct events *choose_source(struct reader *reader)
{
    struct events *records = &reader->calls[TUTTI_TRACE_RECORD];
    struct events *kernels = &reader->calls[TUTTI_TRACE_KERNEL];
    return kernels->count > records->count ? kernels
           : records->count                ? records
                                           : &reader->calls[TUTTI_TRACE_ANNOTATION];
}

static enum tutti_status read_rank(const struct reader *reader, int *rank, struct tutti_error *err)
{
    int ranks = reader->workload->machine->rank_count, world = ranks;
    *rank = TUTTI_NONE;
    if (!json_is_object(reader->job))
        return TUTTI_OK;
    TUTTI_TRY(
        tutti_json_get_int(reader->job, "world_size", TUTTI_OPTIONAL, 1, INT32_MAX, &world, err));
    if (world != ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "the job has %d ranks, and the topology %d; use %s to make them agree",
                          world, ranks, world > ranks ? "--hosts" : "--ranks");
    return tutti_json_get_int(reader->job, "rank", TUTTI_OPTIONAL, 0, ranks - 1, rank, err);
}

enum tutti_status tutti_trace_read(const char *text, size_t length, struct tutti_workload *workload,
                                   struct tutti_error *err)
{
    struct reader reader = {.workload = workload,
                            .ranks =
                                tutti_array_create(workload->machine->rank_count, sizeof(int))};
    struct tutti_recording recording = {0};
    struct tutti_cursor cursor = tutti_cursor_of(text, length);
    int rank = TUTTI_NONE;
    enum tutti_status status = reader.ranks
                                   ? tutti_cursor_walk_object(&cursor, visit_member, &reader, err)
                                   : tutti_fail_memory(err, "reading a trace");
    if (status == TUTTI_OK && tutti_cursor_peek(&cursor))
        status = tutti_cursor_fail_expecting(&cursor, "the end of the trace", err);
    if (status == TUTTI_OK)
        status = read_rank(&reader, &rank, err);
    if (status == TUTTI_OK)
        status = record_calls(&reader, choose_source(&reader), &recording, err);
    if (status == TUTTI_OK)
        status = tutti_workload_add_recording(workload, rank, &recording, err);
    for (int i = 0; i < TUTTI_TRACE_SOURCE_COUNT; i++)
        free(reader.calls[i].items);
    free(reader.starts.items);
    free(reader.ranks);
    free(recording.calls);
    json_decref(reader.job);
    return status;
}
