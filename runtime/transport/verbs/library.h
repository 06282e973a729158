/* libibverbs, loaded when it is first wanted, so that libtutti works where it is missing. The calls
 * of the data path are inline in its header and need no symbol. */
#ifndef TUTTI_RUNTIME_TRANSPORT_VERBS_LIBRARY_H
#define TUTTI_RUNTIME_TRANSPORT_VERBS_LIBRARY_H

#include <infiniband/verbs.h>

#include "runtime/transport/verbs/load.h"

/* X(field, symbol, required) */
#define TUTTI_VERBS_CALLS(X)                                \
    X(fork_init, ibv_fork_init, true)                       \
    X(get_device_list, ibv_get_device_list, true)           \
    X(free_device_list, ibv_free_device_list, true)         \
    X(open_device, ibv_open_device, true)                   \
    X(close_device, ibv_close_device, true)                 \
    X(query_device, ibv_query_device, true)                 \
    X(query_gid, _ibv_query_gid_ex, true)                   \
    X(alloc_pd, ibv_alloc_pd, true)                         \
    X(dealloc_pd, ibv_dealloc_pd, true)                     \
    X(reg_mr, ibv_reg_mr_iova2, true)                       \
    X(reg_dmabuf_mr, ibv_reg_dmabuf_mr, false)              \
    X(dereg_mr, ibv_dereg_mr, true)                         \
    X(create_comp_channel, ibv_create_comp_channel, true)   \
    X(destroy_comp_channel, ibv_destroy_comp_channel, true) \
    X(create_cq, ibv_create_cq, true)                       \
    X(destroy_cq, ibv_destroy_cq, true)                     \
    X(get_cq_event, ibv_get_cq_event, true)                 \
    X(ack_cq_events, ibv_ack_cq_events, true)               \
    X(create_qp, ibv_create_qp, true)                       \
    X(modify_qp, ibv_modify_qp, true)                       \
    X(destroy_qp, ibv_destroy_qp, true)                     \
    X(wc_status_str, ibv_wc_status_str, true)

struct tutti_verbs_library {
#define TUTTI_VERBS_FIELD(field, symbol, required) __typeof__(symbol) *(field);
    TUTTI_VERBS_CALLS(TUTTI_VERBS_FIELD)
};

/* Filled once tutti_verbs_load has succeeded. */
extern struct tutti_verbs_library tutti_ibv;

#endif
