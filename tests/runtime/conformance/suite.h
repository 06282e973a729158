/* What every executor must do over every transport. A test program describes its platforms and
 * hands each to conformance_run. */
#ifndef TUTTI_TESTS_RUNTIME_CONFORMANCE_SUITE_H
#define TUTTI_TESTS_RUNTIME_CONFORMANCE_SUITE_H

#include "tests/common/fixtures.h"
#include "tests/runtime/conformance/trial.h"

/* Returns the number of failed tests. CONFORMANCE_FILTER, a pattern such as "*groups*", runs only
 * some. */
int conformance_run(const struct platform *platform);

/* The tests, whose state is the platform. */
void test_every_collective_on_any_number_of_ranks(void **state);
void test_counts_that_chunks_do_not_divide(void **state);
void test_many_chunks_around_the_staging_size(void **state);
void test_every_type_and_operator(void **state);
void test_host_only_types_and_operators(void **state);
void test_unaligned_buffers(void **state);
void test_same_bits_on_every_rank_and_in_every_run(void **state);
void test_one_rounding_for_a_node_and_step(void **state);
void test_averages_stay_in_range(void **state);
void test_small_counts_in_every_protocol(void **state);
void test_untidy_algorithms(void **state);
void test_premultiplied_sums(void **state);
void test_sends_and_receives(void **state);
void test_groups_of_collectives(void **state);
void test_collectives_with_counts(void **state);
void test_long_allgatherv_with_gaps(void **state);
void test_matrices_spread_over_nics(void **state);
void test_files_serve_their_matrices(void **state);
void test_custom_collectives(void **state);
void test_requests_match_blocking_calls(void **state);
void test_nobody_leaves_a_barrier_early(void **state);
void test_split_communicators(void **state);
void test_agents_run_aggregators(void **state);

/* An allreduce of host data, in place. */
bool conformance_allreduce(struct rank *rank, void *data, size_t count, enum tutti_type type,
                           enum tutti_op op);
/* Saves and destroys the algorithm, under the name `name`. The caller frees the path. */
char *conformance_save(struct tutti_algorithm *algorithm, const char *name);
/* A classic on a TOPOLOGY, with each chunk cut into `factor`. */
struct tutti_algorithm *conformance_classic(const char *classic, struct tutti_topology *topology,
                                            enum tutti_collective collective, int root, int factor);

#endif
