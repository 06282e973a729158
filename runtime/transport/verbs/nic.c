#include "runtime/transport/verbs/nic.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>

#include "runtime/socket/interface.h"
#include "support/array.h"

#define MOST_GIDS 256

/* RoCE's GID for an IPv4 address has it behind this many fixed bits. */
#define MAPPED_BITS 96

bool tutti_gids_share_prefix(const union ibv_gid *a, const union ibv_gid *b, int bits)
{
    return memcmp(a->raw, b->raw, bits / 8) == 0 &&
           (bits % 8 == 0 || (a->raw[bits / 8] ^ b->raw[bits / 8]) >> (8 - bits % 8) == 0);
}

bool tutti_gid_range_parse(const char *text, union ibv_gid *prefix, int *bits)
{
    char host[INET6_ADDRSTRLEN], *end;
    struct tutti_address address;
    const char *slash = strchr(text, '/');
    if (!slash)
        return false;
    snprintf(host, sizeof host, "%.*s", (int)(slash - text), text);
    long length = strtol(slash + 1, &end, 10);
    if (!tutti_address_parse(host, &address) || end == slash + 1 || length < 0)
        return false;
    int skipped = address.family == AF_INET ? MAPPED_BITS : 0;
    *prefix = (union ibv_gid){.raw = {[10] = 0xff, 0xff}};
    memcpy(prefix->raw + skipped / 8, address.bytes, sizeof *prefix - skipped / 8);
    *bits = skipped + (int)TUTTI_MIN(length, 129);
    return *bits <= 128;
}

static int find_subnet_bits(const struct tutti_nic *nic)
{
    struct in6_addr gid;
    memcpy(&gid, nic->gid.gid.raw, sizeof gid);
    if (!tutti_nic_is_ethernet(nic))
        return 64;
    int skipped = IN6_IS_ADDR_V4MAPPED(&gid) ? MAPPED_BITS : 0;
    struct tutti_address address = {.family = skipped ? AF_INET : AF_INET6};
    memcpy(address.bytes, gid.s6_addr + skipped / 8, sizeof gid - skipped / 8);
    return skipped + tutti_interface_prefix_bits(&address);
}

/* Only RoCE v2 with a configured address crosses a router, and the first entries are never that. */
static int roce_merit(const struct ibv_gid_entry *entry, const struct tutti_settings *settings)
{
    struct in6_addr address;
    union ibv_gid range;
    int bits,
        family = settings->ib_addr_family ? settings->ib_addr_family : settings->socket_family;
    memcpy(&address, entry->gid.raw, sizeof address);
    if (IN6_IS_ADDR_UNSPECIFIED(&address))
        return 0;
    bool v4 = IN6_IS_ADDR_V4MAPPED(&address);
    bool link_local = v4 ? address.s6_addr[12] == 169 && address.s6_addr[13] == 254
                         : IN6_IS_ADDR_LINKLOCAL(&address);
    bool in_range = settings->ib_addr_range &&
                    tutti_gid_range_parse(settings->ib_addr_range, &range, &bits) &&
                    tutti_gids_share_prefix(&entry->gid, &range, bits);
    return 1 + 8 * in_range + 4 * !link_local + 2 * (entry->gid_type == IBV_GID_TYPE_ROCE_V2) +
           (v4 == (family != TUTTI_FAMILY_IPV6));
}

static int merit(const struct tutti_nic *nic, const struct ibv_gid_entry *entry,
                 const struct tutti_settings *settings)
{
    bool named = entry->gid_index == settings->ib_gid_index;
    /* A LID proves nothing: some Ethernet NICs report one. And clusters that set an index for
     * their RoCE ports set it for the InfiniBand ones too, where it may not exist. */
    if (!tutti_nic_is_ethernet(nic))
        return named && entry->gid.global.interface_id ? 2 : entry->gid_index == 0;
    return named || settings->ib_gid_index < 0 ? roce_merit(entry, settings) : 0;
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
    char link[PATH_MAX];
    snprintf(link, sizeof link, "%s/device", device->ibdev_path);
    tutti_pci_locate(link, &nic->place);
    nic->is_remote = tutti_pci_is_remote(&nic->place);
    nic->subnet_bits = find_subnet_bits(nic);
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

enum tutti_status tutti_nic_check_kind(const struct ibv_device *device, struct tutti_error *err)
{
    if (device->transport_type == IBV_TRANSPORT_IB)
        return TUTTI_OK;
    const char *kind = device->transport_type == IBV_TRANSPORT_IWARP         ? "iWARP"
                       : device->transport_type == IBV_TRANSPORT_UNSPECIFIED ? "EFA"
                                                                             : "usNIC";
    return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                      "%s is an %s device, and Tutti's RDMA needs InfiniBand or RoCE", device->name,
                      kind);
}

enum tutti_status tutti_nics_open(const struct tutti_settings *settings, struct tutti_nics *nics,
                                  struct tutti_error *err)
{
    struct tutti_error reasons = {""};
    struct ibv_device **devices = tutti_ibv.get_device_list(NULL);
    for (size_t i = 0; devices && devices[i]; i++)
        if (tutti_nic_check_kind(devices[i], &nics->foreign) == TUTTI_OK)
            open_device(devices[i], settings, nics, &reasons);
    if (devices)
        tutti_ibv.free_device_list(devices);
    if (nics->count == 0)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s",
                          *reasons.message         ? reasons.message
                          : *nics->foreign.message ? nics->foreign.message
                                                   : "no InfiniBand or RoCE device");
    qsort(nics->nics, nics->count, sizeof *nics->nics, compare_nics);
    while (tutti_nic_is_ethernet(&nics->nics[nics->count - 1]) !=
           tutti_nic_is_ethernet(&nics->nics[0]))
        close_port(&nics->nics[--nics->count]);
    return TUTTI_OK;
}

bool tutti_nic_is_active(const struct tutti_nic *nic)
{
    struct ibv_port_attr now;
    struct verbs_context *extended = verbs_get_ctx_op(nic->context, query_port);
    return extended && extended->query_port(nic->context, nic->port, &now, sizeof now) == 0 &&
           now.state == IBV_PORT_ACTIVE;
}

void tutti_nics_close(struct tutti_nics *nics)
{
    while (nics->count > 0)
        close_port(&nics->nics[--nics->count]);
}
