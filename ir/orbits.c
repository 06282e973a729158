#include "ir/orbits.h"

#include <inttypes.h>

#include "ir/maxima.h"
#include "ir/switch_tree.h"
#include "support/array.h"

struct tutti_chunk_position tutti_representative_image(const struct tutti_algorithm *algorithm,
                                                       int representative, int element)
{
    const struct tutti_shifts *shifts = algorithm->shifts;
    if (algorithm->collective == TUTTI_ALLREDUCE)
        return (struct tutti_chunk_position){0, element * (algorithm->chunks / shifts->order) +
                                                    representative};
    int ranks = algorithm->topology->rank_count, block = representative / algorithm->chunks;
    bool has_pairs = algorithm->collective == TUTTI_ALLTOALL;
    int64_t rank =
        shifts->orbit_ranks[(has_pairs ? block / ranks : block) * shifts->order + element];
    return (struct tutti_chunk_position){
        has_pairs ? rank * ranks + tutti_shifts_move_rank(shifts, element, block % ranks) : rank,
        representative % algorithm->chunks};
}

int64_t tutti_algorithm_all_sends(const struct tutti_algorithm *algorithm)
{
    return (int64_t)algorithm->send_count * (algorithm->shifts ? algorithm->shifts->order : 1);
}

static enum tutti_status check_size(const struct tutti_algorithm *algorithm,
                                    struct tutti_error *err)
{
    int64_t order = algorithm->shifts->order, via = 0;
    for (int step = 0; step < algorithm->step_count; step++)
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++)
            via += algorithm->steps[step].sends[i].via_count;
    const struct {
        const char *what;
        int64_t count;
        int most;
    } sizes[] = {
        {"sends", tutti_algorithm_all_sends(algorithm), TUTTI_MAX_SENDS},
        {"nodes that sends pass through", via * order, TUTTI_MAX_VIA_NODES},
        {"chunks", algorithm->chunks, TUTTI_MAX_CHUNKS},
        {"chunk ids", tutti_algorithm_chunk_count(algorithm) * order, TUTTI_MAX_CHUNK_IDS},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(sizes); i++)
        if (sizes[i].count > sizes[i].most)
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "this needs '%s' without its symmetry, which makes %" PRId64
                              " %s, past the limit of %d; synthesize it for fewer ranks",
                              algorithm->name, sizes[i].count, sizes[i].what, sizes[i].most);
    return TUTTI_OK;
}

static enum tutti_status add_images(const struct tutti_algorithm *algorithm, int step,
                                    const struct tutti_send *send, int *nodes,
                                    struct tutti_algorithm *expanded, struct tutti_error *err)
{
    struct tutti_route model = tutti_send_route(algorithm, send);
    for (int element = 0; element < algorithm->shifts->order; element++) {
        struct tutti_chunk_position image =
            tutti_representative_image(algorithm, send->chunk, element);
        struct tutti_route route =
            tutti_shifts_move_route(algorithm->shifts, element, &model, nodes);
        TUTTI_TRY(tutti_algorithm_add_send(expanded, step, send->op,
                                           (int)image.block * algorithm->chunks + image.index,
                                           &route, err));
    }
    return TUTTI_OK;
}

static enum tutti_status add_steps(const struct tutti_algorithm *algorithm, int *nodes,
                                   struct tutti_algorithm *expanded, struct tutti_error *err)
{
    TUTTI_TRY(tutti_algorithm_extend(expanded, algorithm->step_count, err));
    for (int step = 0; step < algorithm->step_count; step++) {
        const struct tutti_step *from = &algorithm->steps[step];
        for (size_t i = 0; i < from->send_count; i++)
            TUTTI_TRY(add_images(algorithm, step, &from->sends[i], nodes, expanded, err));
        expanded->steps[step].rounds = from->rounds;
        tutti_step_sort(&expanded->steps[step]);
    }
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_create_expanded(const struct tutti_algorithm *algorithm,
                                                  struct tutti_algorithm **out,
                                                  struct tutti_error *err)
{
    struct tutti_algorithm *expanded;
    TUTTI_TRY(check_size(algorithm, err));
    TUTTI_TRY(tutti_algorithm_create(algorithm->name, algorithm->topology, algorithm->collective, 0,
                                     algorithm->chunks, &expanded, err));
    int *nodes = tutti_array_create(algorithm->via_count + TUTTI_MAX_TRUNKS, sizeof *nodes);
    enum tutti_status status = nodes ? add_steps(algorithm, nodes, expanded, err)
                                     : tutti_fail_memory(err, "expanding an algorithm");
    free(nodes);
    if (status == TUTTI_OK)
        *out = expanded;
    else
        tutti_algorithm_destroy(expanded);
    return status;
}

enum tutti_status tutti_algorithm_expand(struct tutti_algorithm **algorithm,
                                         struct tutti_error *err)
{
    struct tutti_algorithm *symmetric = *algorithm;
    if (!symmetric->shifts)
        return TUTTI_OK;
    TUTTI_TRY(tutti_algorithm_create_expanded(symmetric, algorithm, err));
    (*algorithm)->claims = symmetric->claims;
    (*algorithm)->provenance = symmetric->provenance;
    symmetric->claims = NULL;
    symmetric->provenance = NULL;
    tutti_algorithm_destroy(symmetric);
    return TUTTI_OK;
}
