/* The tests of tests.h. An argument, such as "*graphs*", runs only some. --huge runs the one that
 * takes 17 GiB, and --is-real only asks whether there is a GPU that is not emulated. */
#include <stdio.h>

#include "tests/runtime/cuda/tests.h"

void run_in_each_protocol(struct job job, const char *setting)
{
    const char *const ways[] = {"TUTTI_PROTOCOL=flag", "TUTTI_PROTOCOL=staged",
                                "TUTTI_PROTOCOL=direct", "TUTTI_TRANSPORT=tcp"};
    for (size_t i = 0; i < TUTTI_LENGTH(ways); i++) {
        job.settings = (const char *[]){ways[i], setting, NULL};
        job_run(&job);
    }
}

int main(int argc, char **argv)
{
    tutti_gpu_widen_queues();
    enum gpu_kind kind = gpu_kind();
    if (kind == GPU_NONE)
        return SKIPPED;
    struct platform platform = {"threads", &gpu_device, .brief = kind == GPU_EMULATED,
                                .setting_of = kind == GPU_REAL ? gpu_timeout : NULL};
#define TEST(function) cmocka_unit_test_prestate(function, &platform)
    const struct CMUnitTest tests[] = {
        /* These three fork, which a process that has started CUDA cannot. */
        TEST(test_every_kernel_between_two_processes),
        TEST(test_a_killed_rank_is_named),
        TEST(test_the_self_check_finds_faults),
        TEST(test_graphs_replay_with_new_data),
        TEST(test_a_spread_alltoallv_can_be_captured),
        TEST(test_launches_keep_their_order_across_streams),
        TEST(test_calls_back_to_back),
        TEST(test_large_groups_of_transfers),
        TEST(test_a_group_is_fused_into_few_launches),
        TEST(test_fused_calls_run_in_every_protocol),
        TEST(test_fused_calls_never_depend_on_each_other),
        TEST(test_fused_calls_keep_their_types),
        TEST(test_fused_calls_wait_for_a_rank_without_a_group),
        TEST(test_a_spare_warp_posts_for_collectives),
        TEST(test_a_spare_warp_posts_for_transfers),
        TEST(test_ranks_may_free_memory_between_calls),
        TEST(test_ranks_may_share_the_legacy_stream),
        TEST(test_ranks_may_share_one_hardware_queue),
        TEST(test_launches_shrink_to_what_is_resident),
        TEST(test_too_many_ranks_for_one_gpu_are_refused),
        TEST(test_staging_beyond_the_cap_is_pinned),
        TEST(test_pinned_memory_keeps_to_its_cap),
        TEST(test_several_gpus),
        TEST(test_relays_are_pinned),
        TEST(test_disagreements_are_named),
        TEST(test_abort_ends_a_waiting_kernel),
        TEST(test_an_absent_rank_is_named),
        TEST(test_a_departed_rank_is_named),
        TEST(test_communicators_come_and_go_beside_a_waiting_kernel),
        TEST(test_a_reset_device_loads_the_kernels_again),
        TEST(test_a_late_rank_may_free_memory),
        TEST(test_a_rank_may_wait_for_anothers_call),
        TEST(test_a_stuck_lone_launch_is_named),
        TEST(test_communicators_may_be_called_in_opposite_orders),
        TEST(test_ranks_on_their_own_gpus_do_not_wait),
        TEST(test_the_end_of_a_chain_may_free_memory),
        TEST(test_sends_may_go_round_a_ring),
        TEST(test_one_thread_may_drive_all_ranks),
        TEST(test_captures_need_hardware_queues),
        TEST(test_nothing_is_synthesized_in_a_capture),
        TEST(test_a_rank_alone_takes_little_memory),
        TEST(test_blocks_follow_each_communicator),
        TEST(test_a_host_of_a_cluster_gets_all_blocks),
        TEST(test_gpudirect_leaves_the_staging_alone),
        TEST(test_an_alltoall_leaves_gpudirect_to_the_rails),
        TEST(test_communicators_fit_together),
        TEST(test_a_failed_communicator_returns_its_memory),
        TEST(test_launches_use_the_remote_domain),
        TEST(test_an_idle_proxy_sleeps),
        TEST(test_the_self_check_is_remembered),
        TEST(test_a_failure_is_printed_and_holds),
        TEST(test_any_bits_reduce_as_on_the_host),
    };
    const struct CMUnitTest huge[] = {TEST(test_beyond_four_gibibytes)};
    if (argc > 1 && strcmp(argv[1], "--huge") == 0)
        return cmocka_run_group_tests(huge, NULL, NULL);
    if (argc > 1 && strcmp(argv[1], "--is-real") == 0) {
        puts(kind == GPU_REAL ? "there is a GPU" : "the GPU is emulated");
        return kind == GPU_REAL ? 0 : SKIPPED;
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
