#include "runtime/select/host_time.h"

#include <math.h>

#include "ir/orbits.h"
#include "ir/peers.h"
#include "runtime/select/policy.h"
#include "support/array.h"

struct counts {
    int64_t frames, chunks;
};

enum tutti_status tutti_host_work_measure(const struct tutti_algorithm *algorithm,
                                          struct tutti_host_work *work, struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    const struct tutti_shifts *shifts = algorithm->shifts;
    size_t ranks = topology->rank_count;
    struct counts *counts = tutti_array_create(2 * ranks, sizeof *counts); /* sent, then received */
    struct tutti_peers peers;
    bool has_memory = tutti_peers_init(&peers, algorithm) && counts;
    for (int step = 0; has_memory && step < algorithm->step_count; step++) {
        tutti_peers_count(&peers, step, step + 1);
        for (const int *rank = peers.active; rank < peers.active + peers.active_count; rank++) {
            counts[*rank].frames += peers.counts[*rank].receivers;
            counts[ranks + *rank].frames += peers.counts[*rank].senders;
        }
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
            const struct tutti_send *send = &algorithm->steps[step].sends[i];
            counts[tutti_shifts_leader(shifts, topology->nodes[send->source].rank)].chunks++;
            counts[ranks + tutti_shifts_leader(shifts, topology->nodes[send->destination].rank)]
                .chunks++;
        }
    }
    double share = 1.0 / algorithm->chunks /
                   tutti_collective_message_blocks(algorithm->collective, topology->rank_count);
    *work = (struct tutti_host_work){.moved = (double)tutti_algorithm_all_sends(algorithm) * share};
    for (size_t i = 0; has_memory && i < 2 * ranks; i++) {
        work->most_frames = fmax(work->most_frames, (double)counts[i].frames);
        work->most_moved = fmax(work->most_moved, (double)counts[i].chunks * share);
        work->frames += i < ranks ? (double)counts[i].frames * (shifts ? shifts->order : 1) : 0;
    }
    free(counts);
    tutti_peers_free(&peers);
    return has_memory ? TUTTI_OK : tutti_fail_memory(err, "counting an algorithm's frames");
}

/* The call ends when the busiest rank is done, and when the cores have done the work of all. Each
 * step after the first also waits for one slice to cross. */
double tutti_host_work_predict_us(const struct tutti_host_work *work, const struct tutti_cost *cost,
                                  int cores, double message_bytes)
{
    double busiest_us = work->most_frames * TUTTI_SELECT_HOST_FRAME_US +
                        message_bytes * (work->most_moved * TUTTI_SELECT_HOST_COPY_US_PER_BYTE +
                                         cost->reduced * TUTTI_SELECT_HOST_REDUCE_US_PER_BYTE);
    double slice_us =
        fmin(message_bytes, TUTTI_SELECT_HOST_SLICE_BYTES) * TUTTI_SELECT_HOST_COPY_US_PER_BYTE;
    if (cores >= cost->ranks)
        return cost->steps * TUTTI_SELECT_HOST_STEP_US + TUTTI_MAX(cost->steps - 1, 0) * slice_us +
               busiest_us;
    double all_us = work->frames * TUTTI_SELECT_HOST_FRAME_US +
                    message_bytes * work->moved * TUTTI_SELECT_HOST_SHARED_COPY_US_PER_BYTE;
    return cost->steps * TUTTI_SELECT_HOST_TURN_US * cost->ranks / cores +
           fmax(busiest_us, all_us / cores) +
           TUTTI_SELECT_HOST_IDLE_SHARE * fmin(busiest_us, all_us / cores);
}
