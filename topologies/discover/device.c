#include "topologies/discover/device.h"

#include <stdio.h>
#include <string.h>

#include "ir/topology.h"
#include "support/array.h"
#include "support/text.h"

#define MOST_NUMBER (1 << 20)

void tutti_found_device_init(struct tutti_found_device *device, enum tutti_found_kind kind,
                             const char *name)
{
    memset(device, 0, sizeof *device);
    device->kind = kind;
    device->index = device->numa = TUTTI_NONE;
    snprintf(device->name, sizeof device->name, "%s", name);
    tutti_text_make_printable(device->name);
}

/* The names end up in files and messages. */
static bool is_text(const char *text, size_t bytes)
{
    char copy[sizeof(struct tutti_found_device)];
    if (!memchr(text, '\0', bytes))
        return false;
    memcpy(copy, text, bytes);
    tutti_text_make_printable(copy);
    return strcmp(copy, text) == 0;
}

static const char *find_fault(const struct tutti_found_device *device)
{
    const struct tutti_found_gpu *gpu = &device->gpu;
    if (device->kind < TUTTI_FOUND_GPU || device->kind > TUTTI_FOUND_INFINIBAND)
        return "kind";
    if (!is_text(device->name, sizeof device->name) || !device->name[0])
        return "name";
    if (device->index < TUTTI_NONE || device->index > MOST_NUMBER || device->numa < TUTTI_NONE ||
        device->numa > MOST_NUMBER)
        return "number or NUMA node";
    if (device->depth < 0 || device->depth > TUTTI_MAX_PCI_DEPTH)
        return "PCI path";
    if (device->kind != TUTTI_FOUND_GPU)
        return device->nic.prefix_bits > (device->nic.is_ipv6 ? 128 : 32) ? "subnet" : NULL;
    if (gpu->direct_links > TUTTI_MAX_DIRECT_NVLINKS)
        return "count of NVLinks";
    return is_text(gpu->model, sizeof gpu->model) && is_text(gpu->failure, sizeof gpu->failure)
               ? NULL
               : "description";
}

enum tutti_status tutti_found_device_check(const struct tutti_found_device *device,
                                           struct tutti_error *err)
{
    const char *fault = find_fault(device);
    return fault ? tutti_fail(err, TUTTI_ERR_INPUT, "a device's %s is not valid", fault) : TUTTI_OK;
}

bool tutti_nics_share_subnet(const struct tutti_found_nic *a, const struct tutti_found_nic *b)
{
    if (!a->interface || !b->interface || !a->is_ipv6 != !b->is_ipv6)
        return false;
    int bits = TUTTI_MAX(a->prefix_bits, b->prefix_bits), whole = bits / 8;
    return memcmp(a->address, b->address, whole) == 0 &&
           (bits % 8 == 0 || (a->address[whole] ^ b->address[whole]) >> (8 - bits % 8) == 0);
}
