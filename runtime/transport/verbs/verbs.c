/* Setting up RDMA connections. A rail counts as working only when a message has crossed it, so NICs
 * on separate fabrics lead to other NICs or to TCP, and not to a hang. */
#include "runtime/transport/verbs/search.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "runtime/control/links.h"
#include "runtime/socket/socket.h"
#include "runtime/socket/token.h"
#include "support/rounding.h"

/* A header, behind padding that puts the payload after it on a cache line. */
#define PREFIX_BYTES 64
#define HEADER_BYTES sizeof(struct tutti_frame_header)

struct fabric {
    struct tutti_control *control;
    struct tutti_nics nics;
    struct tutti_port_watch watches[TUTTI_MAX_NICS];
    struct tutti_regions regions;
    struct tutti_unreachable unreachable[]; /* by peer */
};

static void destroy(void *state)
{
    struct fabric *fabric = state;
    for (int i = 0; i < fabric->nics.count; i++)
        tutti_control_unwatch_port(fabric->control, &fabric->watches[i]);
    tutti_nics_close(&fabric->nics);
    free(state);
}

/* From rank 0 of a job that spans hosts, once in a process. */
static void warn(const struct fabric *fabric)
{
    static atomic_flag has_looked = ATOMIC_FLAG_INIT;
    const struct tutti_control *control = fabric->control;
    const char *range = control->settings->ib_addr_range;
    if (control->endpoint != 0 || tutti_address_is_loopback(&control->address) ||
        atomic_flag_test_and_set(&has_looked))
        return;
    if (fabric->nics.count == 0 && *fabric->nics.foreign.message)
        tutti_log(control->settings, TUTTI_LOG_WARN, "hosts will talk by TCP: %s",
                  fabric->nics.foreign.message);
    if (range && !tutti_gid_range_parse(range, &(union ibv_gid){0}, &(int){0}))
        tutti_log(control->settings, TUTTI_LOG_WARN,
                  "TUTTI_IB_ADDR_RANGE or NCCL_IB_ADDR_RANGE: '%s' is not a range such as "
                  "10.0.0.0/8, and is ignored",
                  range);
}

static enum tutti_status probe(struct tutti_control *control, struct tutti_transport_info *info,
                               void **state, struct tutti_error *err)
{
    /* Spares most machines the loading of every provider. */
    if (access("/dev/infiniband", F_OK) != 0)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "no RDMA device (no /dev/infiniband)");
    TUTTI_TRY(tutti_verbs_load(err));
    struct fabric *fabric =
        calloc(1, sizeof *fabric + control->endpoints * sizeof *fabric->unreachable);
    if (!fabric)
        return tutti_fail_memory(err, "probing RDMA devices");
    fabric->control = control;
    fabric->regions.nics = &fabric->nics;
    fabric->regions.relaxed_ordering = control->settings->ib_relaxed_ordering;
    enum tutti_status status = tutti_nics_open(control->settings, &fabric->nics, err);
    warn(fabric);
    if (status != TUTTI_OK) {
        destroy(fabric);
        return status;
    }
    for (const struct tutti_nic *nic = fabric->nics.nics;
         nic < fabric->nics.nics + fabric->nics.count; nic++)
        tutti_log(control->settings, TUTTI_LOG_INFO, "rank %d: %s port %d, GID index %u",
                  control->endpoint, nic->name, nic->port, nic->gid.gid_index);
    info->bytes[0] = tutti_nic_is_ethernet(&fabric->nics.nics[0]);
    *state = fabric;
    return TUTTI_OK;
}

static bool reaches(const struct tutti_transport_info *a, const struct tutti_transport_info *b)
{
    return a->bytes[0] == b->bytes[0];
}

static void rank_nics(const struct fabric *fabric, const struct tutti_connection_request *request,
                      struct tutti_nic_ranking *ranking)
{
    struct tutti_pci_place gpu;
    char link[128];
    if (request->near) {
        snprintf(link, sizeof link, "/sys/bus/pci/devices/%s", request->near);
        tutti_pci_locate(link, &gpu);
    }
    tutti_nics_rank(&fabric->nics, tutti_request_nic(request), request->near ? &gpu : NULL,
                    fabric->control->endpoint + request->connector.peer, ranking);
}

/* Asks only of the NICs that the connection would try first. */
static bool reaches_device(void *state, const struct tutti_connection_request *request,
                           size_t bytes)
{
    struct fabric *fabric = state;
    struct tutti_nic_ranking ranking;
    struct tutti_region *region = NULL;
    struct ibv_mr *ignored;
    enum tutti_pci_distance limit = tutti_pci_gpudirect_limit(fabric->control->settings);
    rank_nics(fabric, request, &ranking);
    bool reached =
        tutti_region_adopt(&fabric->regions, request->slots.base, bytes, &region, NULL) == TUTTI_OK;
    for (int i = 0; reached && i < ranking.count && ranking.nics[i].cost == ranking.nics->cost; i++)
        reached = ranking.nics[i].distance <= limit &&
                  tutti_region_register(&fabric->regions, region, ranking.nics[i].nic,
                                        &request->slots, &ignored, NULL) == TUTTI_OK;
    tutti_region_drop(&fabric->regions, region);
    return reached;
}

static void close_queue(struct tutti_connection *connection)
{
    struct tutti_verbs_queue *queue = (struct tutti_verbs_queue *)connection;
    tutti_socket_close(&queue->events);
    for (int rail = 0; rail < TUTTI_MAX_RAILS; rail++)
        tutti_rail_close(&queue->rails[rail]);
    tutti_region_drop(queue->regions, queue->own_region);
    tutti_region_drop(queue->regions, queue->callers_region);
    free(queue->search);
    free(queue);
}

static enum tutti_status lay_out_ring(struct tutti_verbs_queue *queue,
                                      const struct tutti_slots *slots, struct tutti_error *err)
{
    uint32_t frames = queue->connection.frames, frame_bytes = queue->connection.frame_bytes;
    struct tutti_verbs_ring *ring = &queue->local;
    char *memory;
    ring->header_stride =
        PREFIX_BYTES + (slots->base ? 0 : tutti_round_up(frame_bytes, PREFIX_BYTES));
    TUTTI_TRY(tutti_region_allocate(queue->regions, (size_t)frames * ring->header_stride,
                                    &queue->own_region, &memory, err));
    ring->headers = (uintptr_t)memory + PREFIX_BYTES - HEADER_BYTES;
    ring->payloads = (uintptr_t)(slots->base ? slots->base : memory + PREFIX_BYTES);
    ring->payload_stride = slots->base ? frame_bytes : ring->header_stride;
    queue->remote = *ring;
    if (!slots->base)
        return TUTTI_OK;
    return tutti_region_adopt(queue->regions, slots->base, (size_t)frames * frame_bytes,
                              &queue->callers_region, err);
}

static enum tutti_status create(struct fabric *fabric, const struct tutti_connection *common,
                                const struct tutti_connection_request *request, uint64_t tag,
                                struct tutti_connection **out, struct tutti_error *err)
{
    struct tutti_verbs_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return tutti_fail_memory(err, "creating an RDMA connection");
    *out = &queue->connection;
    queue->connection = *common;
    queue->connection.ops = common->outgoing ? &tutti_queue_sender : &tutti_queue_receiver;
    queue->regions = &fabric->regions;
    queue->on_device = request->slots.on_device;
    queue->events = epoll_create1(EPOLL_CLOEXEC);
    if (queue->events < 0)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot create an epoll set: %s",
                          tutti_socket_reason(errno));
    struct tutti_rail_search *search = queue->search = calloc(1, sizeof *search);
    if (!search)
        return tutti_fail_memory(err, "creating an RDMA connection");
    search->tag = tag >> 1; /* the upper half of the tags is reserved */
    search->slots = request->slots;
    search->unreachable = &fabric->unreachable[common->peer];
    rank_nics(fabric, request, &search->own);
    return lay_out_ring(queue, &request->slots, err);
}

/* The offer holds only the tag of the messages that follow. */
static enum tutti_status offer(void *state, const struct tutti_connection *common,
                               const struct tutti_connection_request *request,
                               struct tutti_transport_offer *wire_offer,
                               struct tutti_connection **out, struct tutti_error *err)
{
    struct tutti_token random;
    TUTTI_TRY(tutti_token_random(&random, err));
    memcpy(wire_offer, random.words, sizeof *random.words);
    return create(state, common, request, *random.words, out, err);
}

static enum tutti_status accept_offer(void *state, const struct tutti_connection *common,
                                      const struct tutti_connection_request *request,
                                      const struct tutti_transport_offer *wire_offer,
                                      struct tutti_connection **out, struct tutti_error *err)
{
    uint64_t tag;
    memcpy(&tag, wire_offer, sizeof tag);
    TUTTI_TRY(create(state, common, request, tag, out, err));
    const struct tutti_rail_search *search = ((struct tutti_verbs_queue *)*out)->search;
    return tutti_control_send(common->control, common->peer, search->tag, &search->own,
                              sizeof search->own, err);
}

static bool is_lost(const struct tutti_port_watch *watch)
{
    const struct fabric *fabric = watch->context;
    if (tutti_nic_is_active(&fabric->nics.nics[watch - fabric->watches]))
        return false;
    for (int i = 0; i < fabric->nics.count; i++)
        if (tutti_nic_is_active(&fabric->nics.nics[i]))
            return true;
    return false;
}

static void watch_ports(const struct tutti_verbs_queue *queue)
{
    struct fabric *fabric =
        (struct fabric *)((char *)queue->regions - offsetof(struct fabric, regions));
    for (int rail = 0; fabric->nics.count > 1 && rail < queue->rail_count; rail++) {
        const struct tutti_nic *nic = queue->rails[rail].nic;
        struct tutti_port_watch *watch = &fabric->watches[nic - fabric->nics.nics];
        if (watch->context)
            continue;
        *watch = (struct tutti_port_watch){.device = nic->name,
                                           .peer = queue->connection.peer,
                                           .is_lost = is_lost,
                                           .context = fabric};
        tutti_control_watch_port(fabric->control, watch);
    }
}

static enum tutti_status establish(struct tutti_connection *connection, bool *done,
                                   struct tutti_error *err)
{
    struct tutti_verbs_queue *queue = (struct tutti_verbs_queue *)connection;
    TUTTI_TRY(tutti_rail_search_advance(queue, done, err));
    if (*done) {
        free(queue->search);
        queue->search = NULL;
        watch_ports(queue);
    }
    return TUTTI_OK;
}

const struct tutti_transport tutti_verbs_transport = {
    .name = "verbs",
    .probe = probe,
    .destroy = destroy,
    .reaches = reaches,
    .offer = offer,
    .accept = accept_offer,
    .establish = establish,
    .close = close_queue,
    .reaches_device = reaches_device,
};
