#include "runtime/transport/verbs/nic.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>

#include "ir/support/array.h"
#include "runtime/socket/interface.h"

#define MOST_GIDS 256

/* Only RoCE v2 with a configured address crosses a router, and the first entries are never that. */
static int roce_merit(const struct ibv_gid_entry *entry, int family)
{
    struct in6_addr address;
    memcpy(&address, entry->gid.raw, sizeof address);
    if (IN6_IS_ADDR_UNSPECIFIED(&address))
        return 0;
    bool v4 = IN6_IS_ADDR_V4MAPPED(&address);
    bool link_local = v4 ? address.s6_addr[12] == 169 && address.s6_addr[13] == 254
                         : IN6_IS_ADDR_LINKLOCAL(&address);
    return 1 + 4 * !link_local + 2 * (entry->gid_type == IBV_GID_TYPE_ROCE_V2) +
           (v4 == (family == AF_INET));
}

static int merit(const struct tutti_nic *nic, const struct ibv_gid_entry *entry,
                 const struct tutti_settings *settings)
{
    bool named = entry->gid_index == settings->ib_gid_index;
    /* A LID proves nothing: some Ethernet NICs report one. And clusters that set an index for
     * their RoCE ports set it for the InfiniBand ones too, where it may not exist. */
    if (!tutti_nic_is_ethernet(nic))
        return named && entry->gid.global.interface_id ? 2 : entry->gid_index == 0;
    return named || settings->ib_gid_index < 0 ? roce_merit(entry, tutti_interface_family(settings))
                                               : 0;
}

enum tutti_status tutti_nic_assess(struct tutti_nic *nic, const struct ibv_gid_entry *gids,
                                   size_t count, const struct tutti_settings *settings,
                                   struct tutti_error *err)
{
    if (!tutti_name_selected(settings->ib_hca, nic->name, nic->port))
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "%s port %d is left out by TUTTI_IB_HCA or NCCL_IB_HCA", nic->name,
                          nic->port);
    if (nic->attributes.state != IBV_PORT_ACTIVE)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s port %d is not active", nic->name,
                          nic->port);
    int best = 0;
    for (size_t i = 0; i < count; i++)
        if (merit(nic, &gids[i], settings) > best) {
            best = merit(nic, &gids[i], settings);
            nic->gid = gids[i];
        }
    if (best > 0)
        return TUTTI_OK;
    if (settings->ib_gid_index < 0)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s port %d has no GID", nic->name,
                          nic->port);
    return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                      "%s port %d has no GID at index %d (TUTTI_IB_GID_INDEX or NCCL_IB_GID_INDEX)",
                      nic->name, nic->port, (int)settings->ib_gid_index);
}

static enum tutti_status refused(const struct tutti_nic *nic, const char *doing, int code,
                                 struct tutti_error *err)
{
    return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "cannot %s %s: %s", doing, nic->name,
                      strerror(code));
}

static enum tutti_status open_port(struct ibv_device *device, const struct tutti_settings *settings,
                                   struct tutti_nic *nic, int *ports, struct tutti_error *err)
{
    struct ibv_device_attr about;
    nic->context = tutti_ibv.open_device(device);
    if (!nic->context)
        return refused(nic, "open", errno, err);
    struct verbs_context *extended = verbs_get_ctx_op(nic->context, query_port);
    int code = extended ? tutti_ibv.query_device(nic->context, &about) : EOPNOTSUPP;
    if (code == 0) {
        *ports = about.phys_port_cnt;
        code =
            extended->query_port(nic->context, nic->port, &nic->attributes, sizeof nic->attributes);
    }
    if (code != 0)
        return refused(nic, "query", code, err);
    struct ibv_gid_entry gids[MOST_GIDS];
    size_t count = 0;
    /* An empty entry fails, and so does one that belongs to another container. */
    for (int index = 0; index < TUTTI_MIN(nic->attributes.gid_tbl_len, MOST_GIDS); index++)
        count +=
            !tutti_ibv.query_gid(nic->context, nic->port, index, &gids[count], 0, sizeof *gids);
    TUTTI_TRY(tutti_nic_assess(nic, gids, count, settings, err));
    nic->domain = tutti_ibv.alloc_pd(nic->context);
    return nic->domain ? TUTTI_OK : refused(nic, "allocate a protection domain on", errno, err);
}

static void close_port(struct tutti_nic *nic)
{
    if (nic->domain)
        tutti_ibv.dealloc_pd(nic->domain);
    if (nic->context)
        tutti_ibv.close_device(nic->context);
}

static void open_device(struct ibv_device *device, const struct tutti_settings *settings,
                        struct tutti_nics *nics, struct tutti_error *reasons)
{
    for (int port = 1, ports = 1; port <= ports && nics->count < TUTTI_MAX_NICS; port++) {
        struct tutti_nic *nic = &nics->nics[nics->count];
        struct tutti_error reason;
        *nic = (struct tutti_nic){.port = port};
        snprintf(nic->name, sizeof nic->name, "%s", device->name);
        if (open_port(device, settings, nic, &ports, &reason) == TUTTI_OK) {
            nics->count++;
            continue;
        }
        close_port(nic);
        size_t length = strlen(reasons->message);
        snprintf(reasons->message + length, sizeof reasons->message - length, "%s%s",
                 length ? "; " : "", reason.message);
    }
}

/* Every host lists its NICs alike, so that the n-th of one talks to the n-th of another. */
static int compare_nics(const void *left, const void *right)
{
    const struct tutti_nic *a = left, *b = right;
    if (tutti_nic_is_ethernet(a) != tutti_nic_is_ethernet(b))
        return tutti_nic_is_ethernet(a) - tutti_nic_is_ethernet(b);
    int order = strverscmp(a->name, b->name);
    return order ? order : a->port - b->port;
}

enum tutti_status tutti_nics_open(const struct tutti_settings *settings, struct tutti_nics *nics,
                                  struct tutti_error *err)
{
    struct tutti_error reasons = {""};
    struct ibv_device **devices = tutti_ibv.get_device_list(NULL);
    for (size_t i = 0; devices && devices[i]; i++)
        if (devices[i]->transport_type == IBV_TRANSPORT_IB)
            open_device(devices[i], settings, nics, &reasons);
    if (devices)
        tutti_ibv.free_device_list(devices);
    if (nics->count == 0)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s",
                          *reasons.message ? reasons.message : "no InfiniBand or RoCE device");
    qsort(nics->nics, nics->count, sizeof *nics->nics, compare_nics);
    while (tutti_nic_is_ethernet(&nics->nics[nics->count - 1]) !=
           tutti_nic_is_ethernet(&nics->nics[0]))
        close_port(&nics->nics[--nics->count]);
    return TUTTI_OK;
}

void tutti_nics_close(struct tutti_nics *nics)
{
    while (nics->count > 0)
        close_port(&nics->nics[--nics->count]);
}

/* How many levels of the PCI tree the two have in common. */
static int nearness(const struct tutti_nic *nic, const char *gpu)
{
    char link[PATH_MAX], one[PATH_MAX], other[PATH_MAX];
    snprintf(link, sizeof link, "/sys/class/infiniband/%s/device", nic->name);
    if (!realpath(link, one))
        return 0;
    snprintf(link, sizeof link, "/sys/bus/pci/devices/%s", gpu);
    if (!realpath(link, other))
        return 0;
    int levels = 0;
    for (size_t i = 0; one[i] && one[i] == other[i]; i++)
        levels += one[i] == '/';
    return levels;
}

int tutti_nics_choose(const struct tutti_nics *nics, const struct tutti_channel_request *request,
                      int turn, int chosen[TUTTI_MAX_RAILS])
{
    const struct tutti_node *named = tutti_request_nic(request);
    int candidates[TUTTI_MAX_NICS], count = 0, best = 0;
    for (int i = 0; i < nics->count; i++) {
        int score = named && named->device && strcmp(named->device, nics->nics[i].name) == 0
                        ? INT_MAX
                    : request->near ? nearness(&nics->nics[i], request->near)
                                    : 0;
        if (score > best)
            count = 0;
        best = TUTTI_MAX(best, score);
        if (score == best)
            candidates[count++] = i;
    }
    int first = count > TUTTI_MAX_RAILS ? turn % count * TUTTI_MAX_RAILS : 0;
    for (int rail = 0; rail < TUTTI_MIN(count, TUTTI_MAX_RAILS); rail++)
        chosen[rail] = candidates[(first + rail) % count];
    return TUTTI_MIN(count, TUTTI_MAX_RAILS);
}
