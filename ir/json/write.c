#include <inttypes.h>

#include "ir/blocks_json.h"
#include "ir/claims.h"
#include "ir/json.h"
#include "ir/json/parts.h"
#include "ir/maxima.h"
#include "ir/verify.h"
#include "support/file.h"
#include "support/json.h"

/* A buffer for writing sends. Millions of numbers go through it, and fprintf would take several
 * times as long. */
struct writer {
    FILE *stream;
    size_t used, flushed;
    char buffer[8192];
};

static void flush(struct writer *writer)
{
    writer->flushed += fwrite(writer->buffer, 1, writer->used, writer->stream);
    writer->used = 0;
}

static void put_number(struct writer *writer, char before, unsigned number)
{
    char digits[10];
    if (writer->used + 2 * sizeof digits > sizeof writer->buffer) /* with room for what follows */
        flush(writer);
    int count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    writer->buffer[writer->used++] = before;
    while (count)
        writer->buffer[writer->used++] = digits[--count];
}

static void write_sends(struct writer *writer, const struct tutti_algorithm *algorithm,
                        const struct tutti_step *step, enum tutti_send_op op)
{
    bool is_open = false;
    for (size_t i = 0; i < step->send_count; i++) {
        const struct tutti_send *send = &step->sends[i];
        if (send->op != op)
            continue;
        if (is_open)
            writer->buffer[writer->used++] = ',';
        else
            fputs(op == TUTTI_SEND_COPY ? ", \"copy\": [" : ", \"reduce\": [", writer->stream);
        is_open = true;
        put_number(writer, '[', send->chunk);
        for (int position = 0; position <= send->via_count + 1; position++)
            put_number(writer, ',', tutti_send_node(algorithm, send, position));
        writer->buffer[writer->used++] = ']';
    }
    if (is_open)
        writer->buffer[writer->used++] = ']';
    flush(writer);
}

static enum tutti_status write_heading(FILE *stream, const struct tutti_algorithm *algorithm,
                                       struct tutti_error *err)
{
    struct tutti_cost cost;
    if (algorithm->claims)
        TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    json_t *json = tutti_json_heading(TUTTI_ALGORITHM_FORMAT, algorithm->name);
    json_t *topology = tutti_topology_json(algorithm->topology, algorithm->shifts != NULL);
    if (algorithm->list || tutti_json_is_version_2(topology))
        tutti_json_set(&json, "version", json_integer(2));
    tutti_json_set(&json, "collective",
                   algorithm->list ? tutti_block_list_to_json(algorithm->list)
                                   : json_string(tutti_collective_name(algorithm->collective)));
    if (tutti_collective_has_root(algorithm->collective))
        tutti_json_set(&json, "root", json_integer(algorithm->root));
    tutti_json_set(&json, "chunks", json_integer(algorithm->chunks));
    if (algorithm->sum_tree)
        tutti_json_set(&json, "summation_tree", tutti_sum_tree_to_json(algorithm->sum_tree));
    if (algorithm->provenance)
        tutti_json_set(&json, "provenance", json_incref(algorithm->provenance));
    if (algorithm->claims)
        tutti_json_set(&json, "claims", tutti_claims_to_json(algorithm, &cost));
    tutti_json_set(&json, "topology", topology);
    if (algorithm->shifts)
        tutti_json_set(&json, "symmetry", tutti_shifts_to_json(algorithm->shifts));
    enum tutti_status status = tutti_json_write_members(stream, json, 2, err);
    json_decref(json);
    return status;
}

enum tutti_status tutti_algorithm_write(FILE *stream, const void *content, struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = content;
    fputs("{\n", stream);
    TUTTI_TRY(write_heading(stream, algorithm, err));
    fputs(",\n  \"steps\": [", stream);
    struct writer writer = {.stream = stream};
    for (int i = 0; i < algorithm->step_count; i++) {
        const struct tutti_step *step = &algorithm->steps[i];
        fprintf(stream, "%s\n    {\"rounds\": %" PRId64, i ? "," : "", step->rounds);
        write_sends(&writer, algorithm, step, TUTTI_SEND_COPY);
        write_sends(&writer, algorithm, step, TUTTI_SEND_REDUCE);
        fputc('}', stream);
    }
    fputs(algorithm->step_count ? "\n  ]\n}\n" : "]\n}\n", stream);
    if (writer.flushed > TUTTI_MAX_FILE_BYTES)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' would be larger than the limit of %d bytes",
                          algorithm->name, TUTTI_MAX_FILE_BYTES);
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_save(const struct tutti_algorithm *algorithm, const char *path,
                                       struct tutti_error *err)
{
    enum tutti_status status = tutti_algorithm_verify(algorithm, err);
    if (status == TUTTI_OK)
        status = tutti_claims_verify(algorithm, err);
    if (status != TUTTI_OK) {
        tutti_error_prefix(err, "%s was not written", path);
        return status;
    }
    return tutti_file_write(path, tutti_algorithm_write, algorithm, err);
}
