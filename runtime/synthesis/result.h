/* The result of one search: some algorithms, and the sizes for which each is the fastest. It is a
 * list of 32-bit words with no topology in it, so that the cache can hold it as it is, and a call
 * pays only for the algorithm that it takes out. Nothing in it is trusted. */
#ifndef TUTTI_RUNTIME_SYNTHESIS_RESULT_H
#define TUTTI_RUNTIME_SYNTHESIS_RESULT_H

#include "algorithms/search/goal.h"

/* All zero is empty, which stands for a search that found nothing. */
struct tutti_synthesis_result {
    uint32_t *words;
    size_t count, capacity;
};

enum tutti_status tutti_synthesis_result_pack(const struct tutti_winners *winners,
                                              struct tutti_synthesis_result *result,
                                              struct tutti_error *err);
/* Returns false when memory runs out. */
bool tutti_synthesis_result_copy(const struct tutti_synthesis_result *result,
                                 struct tutti_synthesis_result *copy);
void tutti_synthesis_result_clear(struct tutti_synthesis_result *result);

/* The position of the algorithm for that size, or 0 if there is none. */
uint32_t tutti_synthesis_result_find(const struct tutti_synthesis_result *result,
                                     uint64_t message_bytes);

/* What an algorithm must do. */
struct tutti_synthesis_task {
    const struct tutti_topology *topology;
    enum tutti_collective collective;
    int root;
    const struct tutti_sum_tree *sum_tree; /* that it must follow, or NULL */
};

/* Makes the algorithm at that position, and verifies it. */
enum tutti_status tutti_synthesis_result_unpack(const struct tutti_synthesis_result *result,
                                                uint32_t position,
                                                const struct tutti_synthesis_task *task,
                                                struct tutti_algorithm **out,
                                                struct tutti_error *err);

#endif
