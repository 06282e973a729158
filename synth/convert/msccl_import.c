#include <stdlib.h>

#include "support/json.h"
#include "synth/convert/msccl_custom.h"
#include "synth/convert/msccl_runtimes.h"
#include "synth/convert/msccl_steps.h"

/* What an export needs to give the file back, and what its owner should know. */
static json_t *describe(const struct tutti_msccl_program *program,
                        const struct tutti_msccl_values *values)
{
    json_t *json = json_object(), *notes = json_array();
    tutti_json_set(&json, "source", json_string("msccl-xml"));
    if (*program->protocol)
        tutti_json_set(&json, "protocol", tutti_json_text(program->protocol));
    if (program->min_bytes >= 0)
        tutti_json_set(&json, "min_bytes", json_integer(program->min_bytes));
    if (program->max_bytes >= 0)
        tutti_json_set(&json, "max_bytes", json_integer(program->max_bytes));
    if (program->list)
        tutti_json_append(
            &notes,
            json_sprintf("the XML states no collective, so the blocks are read "
                         "off what it does, with %d bytes to a chunk; synth show lists them",
                         TUTTI_MSCCL_CHUNK_BYTES));
    if (program->is_rearranged)
        tutti_json_append(&notes,
                          json_string("the import's buffers hold its blocks in their order "
                                      "and with no gaps, which is not where the XML has them"));
    if (values->orders_differ)
        tutti_json_append(&notes, json_string("the XML's ranks add in different orders, and may "
                                              "differ in the last bits; the import has one order"));
    if (!values->races_were_sought)
        tutti_json_append(&notes, json_string("the XML is too large to search for races between "
                                              "its blocks; the import has none"));
    tutti_json_set(&json, "notes", notes);
    return json;
}

static enum tutti_status convert(const struct tutti_msccl_program *program,
                                 const struct tutti_msccl_values *values,
                                 const struct tutti_topology *topology,
                                 struct tutti_algorithm **out, struct tutti_error *err)
{
    struct tutti_unrouted_algorithm unrouted = {
        program->name,        program->collective, program->ranks,
        program->root,        program->chunks,     .provenance = describe(program, values),
        .list = program->list};
    enum tutti_status status = tutti_msccl_find_steps(program, values, &unrouted, err);
    if (status == TUTTI_OK)
        status = tutti_unrouted_algorithm_route(&unrouted, topology, out, err);
    tutti_unrouted_algorithm_free(&unrouted);
    return status;
}

/* *may_guess stays set only if the collective was guessed. */
static enum tutti_status import(const struct tutti_element *algo, bool *may_guess,
                                const struct tutti_topology *topology, struct tutti_algorithm **out,
                                struct tutti_error *err)
{
    struct tutti_msccl_program program;
    struct tutti_msccl_values values = {0};
    enum tutti_status status = tutti_msccl_read(algo, *may_guess, &program, err);
    *may_guess = program.is_guessed;
    if (status == TUTTI_OK && program.collective == TUTTI_CUSTOM)
        status = tutti_msccl_infer_collective(&program, tutti_msccl_fifo_of(&program), err);
    if (status == TUTTI_OK)
        status = tutti_msccl_run(&program, tutti_msccl_fifo_of(&program), &values, err);
    if (*program.overrun.message && (status == TUTTI_OK || status == TUTTI_ERR_INVALID)) {
        struct tutti_error first = status == TUTTI_OK || !err ? (struct tutti_error){""} : *err;
        status = tutti_fail(err, TUTTI_ERR_INVALID, "%s%s%s", first.message,
                            *first.message ? "; also, " : "", program.overrun.message);
    }
    if (status == TUTTI_OK)
        status = convert(&program, &values, topology, out, err);
    tutti_msccl_values_free(&values);
    tutti_msccl_free(&program);
    return status;
}

enum tutti_status tutti_msccl_import(const struct tutti_element *algo,
                                     const struct tutti_topology *topology,
                                     struct tutti_algorithm **out, struct tutti_error *err)
{
    bool may_guess = true;
    enum tutti_status status = import(algo, &may_guess, topology, out, err);
    if (!may_guess || (status != TUTTI_ERR_INPUT && status != TUTTI_ERR_INVALID))
        return status;
    may_guess = false;
    return import(algo, &may_guess, topology, out, err);
}
