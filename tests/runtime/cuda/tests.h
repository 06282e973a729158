/* What is particular to GPUs. Each test's state is the platform, whose `brief` is set on the
 * emulator. */
#ifndef TUTTI_TESTS_RUNTIME_CUDA_TESTS_H
#define TUTTI_TESTS_RUNTIME_CUDA_TESTS_H

#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "tests/runtime/cuda/device.h"
#include "tests/runtime/cuda/emulator/statistics.h"

/* ordering.c */
void test_graphs_replay_with_new_data(void **state);
void test_a_spread_alltoallv_can_be_captured(void **state);
void test_launches_keep_their_order_across_streams(void **state);
void test_calls_back_to_back(void **state);
void test_large_groups_of_transfers(void **state);

/* fusion.c */
void test_a_group_is_fused_into_few_launches(void **state);
void test_fused_calls_run_in_every_protocol(void **state);
void test_fused_calls_never_depend_on_each_other(void **state);
void test_fused_calls_keep_their_types(void **state);
void test_fused_calls_wait_for_a_rank_without_a_group(void **state);

/* posting.c */
void test_a_spare_warp_posts_for_collectives(void **state);
void test_a_spare_warp_posts_for_transfers(void **state);

/* sharing.c */
void test_ranks_may_free_memory_between_calls(void **state);
void test_ranks_may_share_the_legacy_stream(void **state);
void test_ranks_may_share_one_hardware_queue(void **state);
void test_launches_shrink_to_what_is_resident(void **state);
void test_too_many_ranks_for_one_gpu_are_refused(void **state);
void test_staging_beyond_the_cap_is_pinned(void **state);
void test_pinned_memory_keeps_to_its_cap(void **state);
void test_several_gpus(void **state);
void test_relays_are_pinned(void **state);

/* failures.c */
void test_disagreements_are_named(void **state);
void test_abort_ends_a_waiting_kernel(void **state);
void test_an_absent_rank_is_named(void **state);
void test_a_departed_rank_is_named(void **state);
void test_a_killed_rank_is_named(void **state);
void test_communicators_come_and_go_beside_a_waiting_kernel(void **state);
void test_a_reset_device_loads_the_kernels_again(void **state);

/* lockstep.c */
void test_a_late_rank_may_free_memory(void **state);
void test_a_rank_may_wait_for_anothers_call(void **state);
void test_a_stuck_lone_launch_is_named(void **state);
void test_communicators_may_be_called_in_opposite_orders(void **state);
void test_ranks_on_their_own_gpus_do_not_wait(void **state);
void test_the_end_of_a_chain_may_free_memory(void **state);
void test_sends_may_go_round_a_ring(void **state);
void test_one_thread_may_drive_all_ranks(void **state);
void test_captures_need_hardware_queues(void **state);

/* resources.c */
void test_a_rank_alone_takes_little_memory(void **state);
void test_blocks_follow_each_communicator(void **state);
void test_a_host_of_a_cluster_gets_all_blocks(void **state);
void test_gpudirect_leaves_the_staging_alone(void **state);
void test_an_alltoall_leaves_gpudirect_to_the_rails(void **state);
void test_communicators_fit_together(void **state);
void test_a_failed_communicator_returns_its_memory(void **state);
void test_launches_use_the_remote_domain(void **state);
void test_an_idle_proxy_sleeps(void **state);

/* self_check.c */
void test_the_self_check_finds_faults(void **state);
void test_the_self_check_is_remembered(void **state);
void test_a_failure_is_printed_and_holds(void **state);

/* synthesis.c */
void test_nothing_is_synthesized_in_a_capture(void **state);

/* values.c */
void test_any_bits_reduce_as_on_the_host(void **state);
void test_every_kernel_between_two_processes(void **state);
void test_beyond_four_gibibytes(void **state);

/* Runs the job once in each protocol, and once more through the proxy. */
void run_in_each_protocol(struct job job, const char *setting);

/* helpers.c */
bool allreduce(struct rank *rank, size_t count);
/* Runs the job with one of the emulator's variables set. */
void run_emulating(const struct job *job, const char *name, const char *value);
void need_emulator(const struct platform *platform);
struct emulated_statistics statistics_now(void);
/* Allocates and frees at once, which waits for every kernel on the GPU. */
void free_memory(void);
void *new_stream(void);
int32_t *ones(struct rank *rank, size_t count);
enum tutti_result sum_in_place(struct tutti_comm *comm, int32_t *data, size_t count, void *stream);
/* Waits for the stream, checks both ends of the data, and releases it. */
bool ends_as(struct rank *rank, int32_t *data, size_t count, void *stream, int32_t expected);

static inline bool is_emulated(const struct rank *rank)
{
    return rank->job->platform->brief;
}

#endif
