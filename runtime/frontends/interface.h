/* All that a front end may use of a communicator beyond tutti.h. runtime/comm implements it, and
 * tools/check-layers keeps the front ends to it. "Collective" means that every rank must make the
 * call, and "local" that it waits for no other rank. */
#ifndef TUTTI_RUNTIME_FRONTENDS_INTERFACE_H
#define TUTTI_RUNTIME_FRONTENDS_INTERFACE_H

#include <jansson.h>

#include "runtime/call.h"
#include "runtime/settings.h"

/* Failures */

/* The message that tutti_last_error returns on this thread. Public functions write it. */
struct tutti_error *tutti_thread_error(void);

static inline enum tutti_result tutti_result_of(enum tutti_status status)
{
    return (enum tutti_result)status;
}

/* Unless `status` is TUTTI_OK, fails the communicator on all ranks with the message in `err`. If it
 * had failed already, this returns that failure instead. */
enum tutti_status tutti_comm_fail(struct tutti_comm *comm, enum tutti_status status,
                                  struct tutti_error *err);
/* Fails the communicator with TUTTI_ERR_PEER, because of that rank, or of none for -1. */
void tutti_comm_blame(struct tutti_comm *comm, int rank, const char *message);
bool tutti_comm_has_failed(const struct tutti_comm *comm);
/* Refuses NULL, and returns the failure of a communicator that has failed. */
enum tutti_status tutti_comm_require_usable(struct tutti_comm *comm, struct tutti_error *err);
/* From now on, the other ranks are not told of a failure on this one. */
void tutti_comm_keep_failure_local(struct tutti_comm *comm);
/* Local. Takes the place of TUTTI_TIMEOUT in this rank's later waits. */
void tutti_comm_set_timeout(struct tutti_comm *comm, int64_t timeout_ns);
/* Whether that rank is known to have died or left, which fails nothing. Any thread may call it. The
 * first call may only begin to find out, and what the rank sent may still be on its way. */
bool tutti_comm_has_left(struct tutti_comm *comm, int rank);

/* Creation
 *
 * A communicator is made in two collective steps. After the bootstrap, its ranks know each other
 * and can exchange out-of-band messages. Initializing then lets it move data. The caller destroys
 * whatever a bootstrap leaves in `*comm`, after a failure too. */

/* As tutti_unique_id_create, with `overrides` as in the settings of struct tutti_config. */
enum tutti_result tutti_unique_id_create_with(const char *const *overrides,
                                              struct tutti_unique_id *id);
enum tutti_status tutti_comm_bootstrap(const struct tutti_config *config, struct tutti_comm **comm,
                                       struct tutti_error *err);
/* Leaves NULL for a negative color. The parent's agents are not told, and do not join. */
enum tutti_status tutti_comm_bootstrap_split(struct tutti_comm *parent, int color, int key,
                                             const struct tutti_settings *settings,
                                             struct tutti_comm **comm, struct tutti_error *err);
enum tutti_status tutti_comm_bootstrap_shrink(struct tutti_comm *parent, const int *excluded,
                                              int count, struct tutti_comm **comm,
                                              struct tutti_error *err);
/* Before initializing: caps the thread blocks of this rank's GPU launches. 0 sets no cap. */
void tutti_comm_limit_blocks(struct tutti_comm *comm, uint32_t most);
/* Creates the executor, loads the parent's algorithm files or without a parent those that the
 * settings name, and on GPUs runs the self-check. */
enum tutti_status tutti_comm_initialize(struct tutti_comm *comm, const struct tutti_comm *parent,
                                        struct tutti_error *err);

/* Marks in the launcher's key-value store, all local
 *
 * A rank leaves one before the barrier in MPI_Init, and reads those of other ranks after it. Each
 * function returns false where that store cannot be used. */

bool tutti_hydra_leave_mark(void);
bool tutti_hydra_has_mark(int rank);
/* `library` is the handle of the libpmix that MPI has initialized, and is about to commit. */
bool tutti_pmix_leave_mark(void *library);
bool tutti_pmix_has_mark(void *library, int rank);

/* Queries, all local */

struct tutti_rank_location {
    uint64_t process; /* equal for ranks in one process */
    int local_rank;   /* its position among the ranks of its host, before any split */
    int gpu_index;    /* as NVML numbers the host's GPUs, or -1 */
};

struct tutti_rank_location tutti_comm_locate(const struct tutti_comm *comm, int rank);
const struct tutti_settings *tutti_comm_settings(const struct tutti_comm *comm);
/* A hash of all its collectives so far, which is equal on ranks that made the same ones. */
uint32_t tutti_comm_history(const struct tutti_comm *comm);

/* Out-of-band messages, all collective */

/* Succeeds only if every rank passes TUTTI_OK and the same digest. `what` names the digest in the
 * message about a mismatch. */
enum tutti_status tutti_comm_agree(struct tutti_comm *comm, enum tutti_status status,
                                   uint64_t digest, const char *what, struct tutti_error *err);
/* Gives every rank the bytes of rank 0. */
enum tutti_status tutti_comm_control_broadcast(struct tutti_comm *comm, void *data, size_t bytes,
                                               struct tutti_error *err);
/* Each rank has put its own `bytes` at its place in `all`. This works on a communicator that has
 * failed, and a failure of its own does not fail the communicator. Unless `limit_ns` is 0, it takes
 * the place of TUTTI_TIMEOUT on this rank. */
enum tutti_status tutti_comm_control_allgather(struct tutti_comm *comm, void *all, size_t bytes,
                                               int64_t limit_ns, struct tutti_error *err);

/* Algorithms and plans. tutti_comm_call, in call.h, makes a call. */

/* Whether TUTTI_ALGORITHM or tutti_comm_use has named the algorithm of every collective. */
bool tutti_comm_is_forced(const struct tutti_comm *comm);
/* Turns off the warning that no algorithm file fits a call. */
void tutti_comm_expect_classics(struct tutti_comm *comm);
/* The algorithm of the latest collective, even if that still waits in a group. */
const char *tutti_comm_latest_algorithm(const struct tutti_comm *comm);
/* The cost model's time for a collective, with the algorithm that it would get. */
enum tutti_status tutti_comm_predict(struct tutti_comm *comm, const struct tutti_call *call,
                                     double *us, struct tutti_error *err);

/* Makes the connections for a collective of at least one element, so that a front end can still
 * give the call to another library if that fails. It is collective unless they exist already. After
 * connecting it runs `check`. A failure on any rank fails the communicator, except where the only
 * cause is that the forced algorithm does not fit the call. */
enum tutti_status tutti_comm_connect(struct tutti_comm *comm, const struct tutti_call *call,
                                     enum tutti_status (*check)(struct tutti_error *err),
                                     struct tutti_error *err);
/* Whether the plan of this collective is cached, which implies that it is connected. */
bool tutti_comm_has_plan(const struct tutti_comm *comm, const struct tutti_call *call);

#define TUTTI_NOT_REPEATED (-1)

/* The shortest way to repeat a collective on host buffers, for a caller that has checked those, has
 * no group open and uses no agents. Returns an enum tutti_result, or TUTTI_NOT_REPEATED without
 * doing anything if no plan is cached or the communicator has failed. */
int tutti_comm_repeat(struct tutti_comm *comm, const struct tutti_call *call);

/* GPUs. Where the communicator is NULL, on the host or not initialized, these do nothing, and
 * return false, 0 or TUTTI_OK. */

/* Waits until its launches have ended, or it has failed. */
void tutti_comm_gpu_drain(struct tutti_comm *comm);
/* While this is on, a kernel that fails keeps running, so that no later work on its stream reads an
 * unfinished result. Any thread may call it. */
void tutti_comm_gpu_hold_on_failure(struct tutti_comm *comm, bool holds);
/* Lets tutti_comm_destroy return without waiting for other communicators' kernels. */
void tutti_comm_gpu_skip_release_wait(struct tutti_comm *comm);
/* Whether work that it has seen being queued has yet to end. */
bool tutti_comm_gpu_is_busy(struct tutti_comm *comm);
/* Also true if a graph's replay, which it cannot see, may be queued. Any thread may call it. */
bool tutti_comm_gpu_may_be_busy(struct tutti_comm *comm);
/* Work that the caller queues on `stream` between these two runs in order with the communicator's
 * own launches, whatever their streams. */
enum tutti_status tutti_comm_gpu_begin_other(struct tutti_comm *comm, void *stream,
                                             struct tutti_error *err);
enum tutti_status tutti_comm_gpu_end_other(struct tutti_comm *comm, void *stream,
                                           struct tutti_error *err);
/* Records a CUDA event, in the context of the communicator's GPU. */
enum tutti_status tutti_comm_gpu_record(struct tutti_comm *comm, void *event, void *stream,
                                        struct tutti_error *err);
/* The device memory that it took when it was initialized. */
uint64_t tutti_comm_gpu_memory_bytes(const struct tutti_comm *comm);

/* The cache
 *
 * What has been measured about a machine is kept for later runs, as one JSON object for each kind
 * and key in $XDG_CACHE_HOME/tutti. A file that is missing, damaged or cannot be written is no
 * error: the measurement is only made again. */

/* Collective, for an initialized communicator on GPUs. Gives a key that stays the same from run to
 * run as long as these do: the GPUs, their drivers and wiring, which ranks share a process,
 * the settings, the algorithm files, Tutti's version, and every rank's `more`. Host names do not
 * count, since containers get new ones. */
enum tutti_status tutti_comm_fingerprint(struct tutti_comm *comm, uint64_t more,
                                         uint64_t *fingerprint, struct tutti_error *err);
/* NULL where there is none. The caller releases it. */
json_t *tutti_cache_read(const char *kind, uint64_t key);
/* Sets one member and keeps the others, even those that other jobs are writing. It takes over the
 * caller's reference to `value`. */
void tutti_cache_write(const char *kind, uint64_t key, const char *name, json_t *value);

#endif
