/* Every setting of the runtime, in one table. docs/settings.md describes them. */
#ifndef TUTTI_RUNTIME_SETTINGS_H
#define TUTTI_RUNTIME_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/tutti.h"
#include "support/status.h"

#define TUTTI_MAX_LANES 64
#define TUTTI_MAX_FRAME_BYTES (1 << 26)

/* NUMBER(field, name, NCCL's name, agreed, default, least, most)   may end in K, M or G
 * SECONDS(field, name, NCCL's name, agreed, default)               held in nanoseconds
 * CHOICE(field, name, NCCL's name, agreed, "first|second")         a position; the default is 0
 * TEXT(field, name, NCCL's name, agreed)                           NULL when absent
 *
 * NCCL's name counts where ours is absent, and is read as leniently as NCCL reads it. An empty
 * value is absent. Ranks that differ in an `agreed` setting cannot form a communicator. Names and
 * values are kept for ever, except for those that start with TUTTI_TEST_. */
#define TUTTI_SETTINGS(NUMBER, SECONDS, CHOICE, TEXT)                                              \
    TEXT(algorithms, "TUTTI_ALGORITHMS", NULL, false)                                              \
    TEXT(algorithm, "TUTTI_ALGORITHM", NULL, false)                                                \
    SECONDS(timeout_ns, "TUTTI_TIMEOUT", NULL, false, 1800)                                        \
    SECONDS(link_timeout_ns, "TUTTI_LINK_TIMEOUT", NULL, false, 0.75)                              \
    CHOICE(log_level, "TUTTI_LOG", NULL, false, "warn|info|none")                                  \
    CHOICE(protocol, "TUTTI_PROTOCOL", NULL, true, "auto|flag|staged|direct")                      \
    NUMBER(invariant, "TUTTI_INVARIANT", NULL, true, 0, 0, 1)                                      \
    NUMBER(spread, "TUTTI_SPREAD", NULL, true, 1, 0, 1)                                            \
    NUMBER(lanes, "TUTTI_LANES", NULL, true, 0, 0, TUTTI_MAX_LANES)                                \
    NUMBER(slice_bytes, "TUTTI_SLICE_BYTES", NULL, true, 0, 0, TUTTI_MAX_FRAME_BYTES)              \
    NUMBER(frame_bytes, "TUTTI_FRAME_BYTES", NULL, true, 0, 0, TUTTI_MAX_FRAME_BYTES)              \
    CHOICE(portable, "TUTTI_SIMD", NULL, false, "auto|portable")                                   \
    NUMBER(cross_memory, "TUTTI_CROSS_MEMORY", NULL, false, 1, 0, 1)                               \
    NUMBER(progress_thread, "TUTTI_PROGRESS_THREAD", NULL, false, 0, 0, 1)                         \
    TEXT(topology, "TUTTI_TOPOLOGY", NULL, true)                                                   \
    TEXT(topology_dump, "TUTTI_TOPOLOGY_DUMP", NULL, false)                                        \
    TEXT(system_root, "TUTTI_TEST_SYSTEM_ROOT", NULL, false)                                       \
    TEXT(host, "TUTTI_HOST", "NCCL_HOSTID", false)                                                 \
                                                                                                   \
    CHOICE(transport, "TUTTI_TRANSPORT", NULL, true, "auto|shm|tcp|verbs")                         \
    TEXT(token, "TUTTI_TOKEN", NULL, false)                                                        \
    TEXT(socket_ifname, "TUTTI_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", false)                        \
    TEXT(socket_address, "TUTTI_SOCKET_ADDRESS", NULL, false)                                      \
    CHOICE(socket_family, "TUTTI_SOCKET_FAMILY", "NCCL_SOCKET_FAMILY", false,                      \
           "auto|AF_INET|AF_INET6")                                                                \
    TEXT(socket_map, "TUTTI_SOCKET_MAP", NULL, false)                                              \
    TEXT(emulate_slowdown, "TUTTI_EMULATE_SLOWDOWN", NULL, true)                                   \
    NUMBER(shm_disable, "TUTTI_SHM_DISABLE", NULL, false, 0, 0, 1)                                 \
    NUMBER(ib_disable, "TUTTI_IB_DISABLE", "NCCL_IB_DISABLE", false, 0, 0, 1)                      \
    TEXT(ib_hca, "TUTTI_IB_HCA", "NCCL_IB_HCA", false)                                             \
    NUMBER(ib_gid_index, "TUTTI_IB_GID_INDEX", "NCCL_IB_GID_INDEX", false, -1, -1, 255)            \
    NUMBER(ib_tc, "TUTTI_IB_TC", "NCCL_IB_TC", false, -1, -1, 255)                                 \
    NUMBER(ib_sl, "TUTTI_IB_SL", "NCCL_IB_SL", false, -1, -1, 15)                                  \
    NUMBER(ib_timeout, "TUTTI_IB_TIMEOUT", "NCCL_IB_TIMEOUT", false, 20, 0, 31)                    \
    NUMBER(ib_pkey, "TUTTI_IB_PKEY", "NCCL_IB_PKEY", false, 0, 0, UINT16_MAX)                      \
    CHOICE(ib_addr_family, "TUTTI_IB_ADDR_FAMILY", "NCCL_IB_ADDR_FAMILY", false,                   \
           "auto|AF_INET|AF_INET6")                                                                \
    TEXT(ib_addr_range, "TUTTI_IB_ADDR_RANGE", "NCCL_IB_ADDR_RANGE", false)                        \
    NUMBER(ib_relaxed_ordering, "TUTTI_IB_PCI_RELAXED_ORDERING", "NCCL_IB_PCI_RELAXED_ORDERING",   \
           false, 2, 0, 2)                                                                         \
    CHOICE(gdr_level, "TUTTI_NET_GDR_LEVEL", "NCCL_NET_GDR_LEVEL", false,                          \
           "auto|LOC|NVL|NVB|C2C|PIX|PXB|P2C|PXN|PHB|SYS|0|1|2|3|4")                               \
                                                                                                   \
    NUMBER(p2p_disable, "TUTTI_P2P_DISABLE", "NCCL_P2P_DISABLE", false, 0, 0, 1)                   \
    NUMBER(cuda_blocks, "TUTTI_CUDA_BLOCKS", NULL, true, 0, 0, 1024)                               \
    NUMBER(cuda_staging_bytes, "TUTTI_CUDA_STAGING_BYTES", NULL, true, 256 << 20, 0,               \
           INT64_C(1) << 36)                                                                       \
    NUMBER(cuda_pinned_bytes, "TUTTI_CUDA_PINNED_BYTES", NULL, true, INT64_C(2) << 30, 0,          \
           INT64_C(1) << 40)                                                                       \
    NUMBER(cuda_peer_buffers, "TUTTI_CUDA_PEER_BUFFERS", NULL, true, 0, 0, 1)                      \
    NUMBER(cuda_lockstep, "TUTTI_CUDA_LOCKSTEP", NULL, true, 1, 0, 1)                              \
    NUMBER(cuda_graph_mixing, "TUTTI_CUDA_GRAPH_MIXING", "NCCL_GRAPH_MIXING_SUPPORT", false, 1, 0, \
           1)                                                                                      \
    NUMBER(cuda_gpudirect, "TUTTI_CUDA_GPUDIRECT", NULL, false, 1, 0, 1)                           \
    CHOICE(cuda_self_check, "TUTTI_CUDA_SELF_CHECK", NULL, true, "once|always|never")              \
    NUMBER(cuda_flag_bits, "TUTTI_TEST_CUDA_FLAG_BITS", NULL, true, 31, 3, 31)                     \
                                                                                                   \
    CHOICE(nccl_use, "TUTTI_NCCL_USE", NULL, true, "auto|tutti|nccl")                              \
    NUMBER(nccl_verify, "TUTTI_NCCL_VERIFY", NULL, true, 0, 0, 1)                                  \
    TEXT(nccl_library, "TUTTI_NCCL_LIBRARY", NULL, false)                                          \
    TEXT(nccl_hand_over, "TUTTI_NCCL_HAND_OVER", NULL, true)                                       \
    NUMBER(nccl_min_bytes, "TUTTI_NCCL_MIN_BYTES", NULL, true, 0, 0, INT64_C(1) << 50)             \
    NUMBER(nccl_max_bytes, "TUTTI_NCCL_MAX_BYTES", NULL, true, 0, 0, INT64_C(1) << 50)             \
    NUMBER(nccl_report, "TUTTI_NCCL_REPORT", NULL, false, 0, 0, 1)                                 \
                                                                                                   \
    CHOICE(mpi_use, "TUTTI_MPI_USE", NULL, true, "auto|tutti")                                     \
    NUMBER(mpi_report, "TUTTI_MPI_REPORT", NULL, false, 0, 0, 1)

/* TUTTI_LOG's last choice. The others are the levels of tutti.h. */
enum { TUTTI_LOG_NONE = TUTTI_LOG_INFO + 1 };
enum { TUTTI_NCCL_USE_AUTO, TUTTI_NCCL_USE_TUTTI, TUTTI_NCCL_USE_NCCL };
enum { TUTTI_MPI_USE_AUTO, TUTTI_MPI_USE_TUTTI };
enum { TUTTI_FAMILY_AUTO, TUTTI_FAMILY_IPV4, TUTTI_FAMILY_IPV6 };
enum { TUTTI_SELF_CHECK_ONCE, TUTTI_SELF_CHECK_ALWAYS, TUTTI_SELF_CHECK_NEVER };

struct tutti_settings {
#define TUTTI_SETTING_WIDE(field, ...) int64_t field;
#define TUTTI_SETTING_CHOICE(field, ...) int field;
#define TUTTI_SETTING_TEXT(field, ...) char *field;
    TUTTI_SETTINGS(TUTTI_SETTING_WIDE, TUTTI_SETTING_WIDE, TUTTI_SETTING_CHOICE, TUTTI_SETTING_TEXT)

    /* The application's hooks, as in struct tutti_config; either may be NULL. */
    void (*idle)(void *context);
    void (*log)(void *context, enum tutti_log_level level, const char *line);
    void *context;
};

/* `overrides` is NULL, or "NAME=value" strings ending with NULL. Release even after a failure. */
enum tutti_status tutti_settings_read(const char *const *overrides, struct tutti_settings *settings,
                                      struct tutti_error *err);
enum tutti_status tutti_settings_copy(const struct tutti_settings *from, struct tutti_settings *to,
                                      struct tutti_error *err);
void tutti_settings_release(struct tutti_settings *settings);
/* Warns, once in a process, of each TUTTI_ variable in the environment that is no setting, and of
 * each NCCL_ variable whose value is not valid. */
void tutti_settings_warn_of_unknown(const struct tutti_settings *settings);

#define TUTTI_SETTING_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses) */
enum {
    TUTTI_SETTING_COUNT =
        TUTTI_SETTINGS(TUTTI_SETTING_ONE, TUTTI_SETTING_ONE, TUTTI_SETTING_ONE, TUTTI_SETTING_ONE)
};

/* What ranks exchange: a hash of each agreed setting. */
struct tutti_settings_digest {
    uint32_t hashes[TUTTI_SETTING_COUNT];
};

struct tutti_settings_digest tutti_settings_digest(const struct tutti_settings *settings);
/* A hash of the settings that can affect speed or results. It leaves out those that only name this
 * run, or say what it prints or how long it waits. */
uint64_t tutti_settings_fingerprint(const struct tutti_settings *settings);
/* The name of a setting in which they differ, or NULL. */
const char *tutti_settings_difference(const struct tutti_settings_digest *a,
                                      const struct tutti_settings_digest *b);

/* NULL when absent or empty. An NCCL_ variable that is not set may come from nccl.conf. */
const char *tutti_environment(const char *name);

/* Every wait for another rank calls this, since that rank may in turn be waiting for this process
 * to move its requests, or another library such as MPI. True if it needs calling again soon. */
static inline bool tutti_idle(const struct tutti_settings *settings)
{
    if (settings->idle)
        settings->idle(settings->context);
    return tutti_progress() || settings->idle;
}

/* One line, to the application's hook or else standard error, if TUTTI_LOG asks for that level. */
void tutti_log(const struct tutti_settings *settings, enum tutti_log_level level,
               const char *format, ...) TUTTI_PRINTF(3);

#endif
