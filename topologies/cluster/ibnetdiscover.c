/* The output of rdma-core's ibnetdiscover. Each node has a line, and then one for each cable:
 *
 *   Switch  40 "S-0c42a10300000001"         # "MF0;leaf1:MQM8700/U1" enhanced port 0 lid 1 lmc 0
 *   [1]     "H-0c42a10300000002"[1](c42a10300000002)     # "gpu01 mlx5_0" lid 5 4xHDR
 *
 * Only an adapter's description tells its host. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/random.h"
#include "topologies/cluster/cabling.h"
#include "topologies/policy.h"
#include "topologies/words.h"

#define SPACES " \t"
#define DIGITS "0123456789"

struct device {
    const char *id; /* a letter for its type, and its GUID */
    const char *description;
    bool has_record;
    int order;    /* by name */
    int position; /* of its switch or its host, or TUTTI_NONE */
    char host[TUTTI_HOST_NAME_BYTES];
    struct tutti_host_port port; /* what all its ports have in common */
};

struct cable {
    int ends[2];
    int orders[2]; /* of its ends, the lower first */
    double gb_per_s;
};

struct reader {
    struct tutti_cabling *cabling;
    struct tutti_wiring *wiring;
    struct device *devices;
    struct cable *cables;
    size_t device_count, device_capacity, cable_count, cable_capacity;
    struct tutti_counters numbers, plugged, names;
    int line, current;
};

/* Where the quoted id of a node's first line is, or NULL for any other line. */
static const char *find_record(const char *line)
{
    size_t length = strcspn(line, SPACES "\n");
    if ((length != 6 || strncmp(line, "Switch", 6) != 0) &&
        (length != 2 || (strncmp(line, "Ca", 2) != 0 && strncmp(line, "Rt", 2) != 0)))
        return NULL;
    line += length + strspn(line + length, SPACES DIGITS);
    return line[0] == '"' && line[1] && strchr("SHR", line[1]) && line[2] == '-' ? line : NULL;
}

bool tutti_is_ibnetdiscover(const char *text)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"))
        if (find_record(line += strspn(line, SPACES "\n")))
            return true;
    return false;
}

/* Cuts out the next text in quotes, which with `is_last` may have quotes within it. NULL if there
 * is none. */
static char *take_quoted(char **at, bool is_last)
{
    char *start = strchr(*at, '"');
    char *end = !start ? NULL : is_last ? strrchr(start + 1, '"') : strchr(start + 1, '"');
    if (!end)
        return NULL;
    *end = '\0';
    *at = end + 1;
    return start + 1;
}

static int find_device(struct reader *reader, const char *id)
{
    uint32_t *number = tutti_cabling_counter(reader->cabling, &reader->numbers, id, strlen(id));
    if (!number || *number)
        return number ? (int)*number - 1 : TUTTI_NONE;
    if (reader->device_count == TUTTI_MAX_CABLES)
        tutti_wiring_refuse(reader->wiring, "past the limit of %d nodes", TUTTI_MAX_CABLES);
    else if (!TUTTI_RESERVE(reader->devices, reader->device_capacity, reader->device_count + 1))
        reader->wiring->status = tutti_fail_memory(reader->wiring->err, "reading a cluster");
    if (!tutti_wiring_ok(reader->wiring))
        return TUTTI_NONE;
    reader->devices[reader->device_count] =
        (struct device){.id = id, .description = "", .position = TUTTI_NONE};
    *number = ++reader->device_count;
    return (int)*number - 1;
}

/* rdma-core writes "HOST DEVICE", and Mellanox's driver "HOST HCA-1" for the first device. A map of
 * node names may give the host alone. An adapter that nobody has named has its maker's text. */
static void describe(struct device *device, const char *description)
{
    char host[TUTTI_HOST_NAME_BYTES + 1], name[TUTTI_DEVICE_NAME_BYTES] = "";
    int number = 0;
    if (!description || *device->host)
        return;
    device->description = description;
    if (*device->id != 'H' || sscanf(description, "%64s %31s", host, name) < 1 ||
        strlen(host) >= sizeof device->host || tutti_word_starts(host, "localhost"))
        return;
    for (const char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == host || !strchr("-._", *at)))
            return;
    bool is_numbered =
        tutti_word_starts(name, "HCA-") && tutti_word_to_int(name + 4, 1, 999, &number);
    if (*name && !is_numbered && !(islower((unsigned char)*name) && strpbrk(name, DIGITS)))
        return;
    snprintf(device->host, sizeof device->host, "%s", host);
    device->port.is_device_guessed = !*name || is_numbered;
    if (is_numbered)
        snprintf(name, sizeof name, "mlx5_%d", number - 1);
    memcpy(device->port.device, name, sizeof name);
}

/* Finds a word such as "4xHDR". The figures are what one lane carries after its encoding. */
static double find_gb_per_s(char *rest)
{
    static const struct {
        const char *name;
        double gbit_per_s;
    } speeds[] = {{"SDR", 2},  {"DDR", 4},  {"QDR", 8},   {"FDR10", 10}, {"FDR", 14.0625 * 64 / 66},
                  {"EDR", 25}, {"HDR", 50}, {"NDR", 100}, {"XDR", 200}};
    for (char *word; (word = strsep(&rest, SPACES));) {
        char *end;
        long lanes = strtol(word, &end, 10);
        for (size_t i = 0; i < TUTTI_LENGTH(speeds) && lanes > 0 && lanes <= 12 &&
                           tolower((unsigned char)*end) == 'x';
             i++)
            if (strcmp(end + 1, speeds[i].name) == 0)
                return (double)lanes * speeds[i].gbit_per_s / 8;
    }
    return 0;
}

/* Both ends list a cable. Returns whether this is the first time. */
static bool plug(struct reader *reader, const int devices[2], const long ports[2])
{
    uint32_t marks[2], before[2];
    for (int end = 0; end < 2; end++)
        marks[end] = ((uint32_t)devices[end] << 8 | (uint32_t)ports[end]) + 1;
    for (int end = 0; end < 2; end++) {
        uint32_t *other = tutti_counter_at(&reader->plugged, tutti_hash_add(0, marks[end]));
        if (!other) {
            reader->wiring->status = tutti_fail_memory(reader->wiring->err, "reading a cluster");
            return false;
        }
        before[end] = *other;
        *other = marks[!end];
        if (before[end] && before[end] != marks[!end])
            tutti_wiring_refuse(
                reader->wiring,
                "line %d: port %ld of %.40s has another cable already; are these two outputs?",
                reader->line, ports[end], reader->devices[devices[end]].id);
    }
    return tutti_wiring_ok(reader->wiring) && !before[0];
}

static void read_cable(struct reader *reader, char *line)
{
    long ports[2] = {strtol(line + 1, NULL, 10)};
    const char *id = take_quoted(&line, false);
    ports[1] = id && *line == '[' && strchr(line, ']') ? strtol(line + 1, NULL, 10) : 0;
    if (!id || reader->current == TUTTI_NONE || TUTTI_MIN(ports[0], ports[1]) < 1 ||
        TUTTI_MAX(ports[0], ports[1]) > UINT8_MAX) {
        tutti_wiring_refuse(
            reader->wiring,
            "line %d: expected a cable such as [1] \"S-...\"[2], below the line of its node",
            reader->line);
        return;
    }
    struct cable cable = {.ends = {reader->current, find_device(reader, id)}};
    if (cable.ends[1] == TUTTI_NONE)
        return;
    describe(&reader->devices[cable.ends[1]], take_quoted(&line, true));
    cable.gb_per_s = find_gb_per_s(line);
    if (!plug(reader, cable.ends, ports))
        return;
    if (reader->cable_count == TUTTI_MAX_CABLES)
        tutti_wiring_refuse(reader->wiring, "past the limit of %d cables", TUTTI_MAX_CABLES);
    else if (TUTTI_RESERVE(reader->cables, reader->cable_capacity, reader->cable_count + 1))
        reader->cables[reader->cable_count++] = cable;
    else
        reader->wiring->status = tutti_fail_memory(reader->wiring->err, "reading a cluster");
}

static void read_line(struct reader *reader, char *line)
{
    line += strspn(line, SPACES);
    size_t digits = *line == '[' ? strspn(line + 1, DIGITS) : 0;
    if (digits && line[1 + digits] == ']') {
        read_cable(reader, line);
    } else if (find_record(line)) {
        const char *id = take_quoted(&line, false);
        if (!id)
            tutti_wiring_refuse(reader->wiring, "line %d: the node's id is cut off", reader->line);
        reader->current = id ? find_device(reader, id) : TUTTI_NONE;
        if (reader->current == TUTTI_NONE)
            return;
        reader->devices[reader->current].has_record = true;
        describe(&reader->devices[reader->current], take_quoted(&line, true));
    }
}

/* A managed switch calls itself "MF0;NAME:MODEL/U1". */
static const char *switch_name(const struct device *device, int *length)
{
    const char *name = device->description;
    name += strncmp(name, "MF0;", 4) == 0 ? 4 : 0;
    *length = (int)TUTTI_MIN(strcspn(name, ":"), TUTTI_HOST_NAME_BYTES);
    return name;
}

/* Unmanaged switches all have the same description, and so go by their ids. */
static void add_switches(struct reader *reader, struct device **sorted)
{
    for (int adding = 0; adding < 2; adding++)
        for (size_t i = 0; i < reader->device_count; i++) {
            struct device *device = sorted[i];
            char own[TUTTI_HOST_NAME_BYTES + 1];
            int length;
            const char *name = switch_name(device, &length);
            uint32_t *uses =
                *device->id == 'S'
                    ? tutti_cabling_counter(reader->cabling, &reader->names, name, length)
                    : NULL;
            snprintf(own, sizeof own, "%.*s", length, name);
            if (uses && !adding)
                ++*uses;
            else if (uses)
                device->position = tutti_cabling_add_switch(
                    reader->cabling, *uses == 1 && length && !strchr(own, ' ') ? own : device->id);
        }
}

static void add_hosts(struct reader *reader, struct device **sorted)
{
    int unnamed = 0, unlisted = 0, nameless_devices = 0;
    for (size_t i = 0; i < reader->device_count; i++) {
        struct device *device = sorted[i];
        unlisted += !device->has_record;
        if (!*device->host) {
            unnamed += *device->id == 'H' && !strstr(device->description, "Aggregation Node");
            continue;
        }
        if (i == 0 || strcmp(device->host, sorted[i - 1]->host) != 0)
            nameless_devices = 0;
        if (!*device->port.device)
            snprintf(device->port.device, sizeof device->port.device, "mlx5_%d",
                     nameless_devices++);
        device->position = device->port.host =
            tutti_cabling_add_host(reader->cabling, device->host);
    }
    if (unnamed && reader->cabling->host_count == 0)
        tutti_wiring_refuse(reader->wiring, "no adapter's description names its host; run rdma-ndd "
                                            "on the hosts, or ibnetdiscover with --node-name-map");
    if (unnamed)
        tutti_wiring_add_note(
            reader->wiring, "warning: %d adapters are left out, as their descriptions name no host",
            unnamed);
    if (unlisted)
        tutti_wiring_add_note(
            reader->wiring,
            "warning: %d nodes have no lines of their own, so cables may be missing", unlisted);
}

static int add_port(struct reader *reader, const struct device *device, int to_switch, int to_port,
                    double gb_per_s)
{
    struct tutti_host_port port = device->port;
    port.to_switch = to_switch;
    port.to_port = to_port;
    port.gb_per_s = gb_per_s;
    return tutti_cabling_add_port(reader->cabling, port);
}

static void add_cable(struct reader *reader, const struct cable *cable)
{
    bool swaps = *reader->devices[cable->ends[0]].id == 'S';
    const struct device *a = &reader->devices[cable->ends[swaps]],
                        *b = &reader->devices[cable->ends[!swaps]];
    if (a->position == TUTTI_NONE || b->position == TUTTI_NONE)
        return;
    if (*a->id == 'S') {
        double gb_per_s = tutti_wiring_stated(reader->wiring, TUTTI_FIGURE_LINK, cable->gb_per_s,
                                              TUTTI_DEFAULT_NIC_GB_PER_S);
        tutti_cabling_add_trunk(reader->cabling,
                                (struct tutti_trunk){a->position, b->position, gb_per_s});
    } else if (*b->id == 'S') {
        add_port(reader, a, b->position, TUTTI_NONE, cable->gb_per_s);
    } else if (a->position != b->position) {
        int first =
            add_port(reader, a, TUTTI_NONE, reader->cabling->port_count + 1, cable->gb_per_s);
        add_port(reader, b, TUTTI_NONE, first, cable->gb_per_s);
    }
}

/* The order of the output depends on the host that it was made on. */
static int compare_devices(const void *left, const void *right)
{
    const struct device *a = *(struct device *const *)left, *b = *(struct device *const *)right;
    int order =
        strverscmp(*a->host ? a->host : a->description, *b->host ? b->host : b->description);
    return order ? order : strcmp(a->id, b->id);
}

static int compare_cables(const void *left, const void *right)
{
    const int *a = ((const struct cable *)left)->orders, *b = ((const struct cable *)right)->orders;
    return a[0] != b[0] ? a[0] - b[0] : a[1] - b[1];
}

static void sort_cables(struct reader *reader, struct device **sorted)
{
    for (size_t i = 0; i < reader->device_count; i++)
        sorted[i]->order = (int)i;
    for (size_t i = 0; i < reader->cable_count; i++) {
        struct cable *cable = &reader->cables[i];
        bool swaps = reader->devices[cable->ends[0]].order > reader->devices[cable->ends[1]].order;
        int low = cable->ends[swaps], high = cable->ends[!swaps];
        *cable = (struct cable){{low, high},
                                {reader->devices[low].order, reader->devices[high].order},
                                cable->gb_per_s};
    }
    if (reader->cables)
        qsort(reader->cables, reader->cable_count, sizeof *reader->cables, compare_cables);
}

void tutti_cabling_read_ibnetdiscover(struct tutti_cabling *cabling, char *text)
{
    struct reader reader = {.cabling = cabling, .wiring = cabling->wiring, .current = TUTTI_NONE};
    cabling->lists_nics = true;
    for (char *line; tutti_wiring_ok(reader.wiring) && (line = strsep(&text, "\n"));) {
        reader.line++;
        read_line(&reader, line);
    }
    struct device **sorted =
        tutti_wiring_allocate(reader.wiring, reader.device_count, sizeof(struct device *));
    if (sorted) {
        for (size_t i = 0; i < reader.device_count; i++)
            sorted[i] = &reader.devices[i];
        qsort(sorted, reader.device_count, sizeof(struct device *), compare_devices);
        add_switches(&reader, sorted);
        add_hosts(&reader, sorted);
        sort_cables(&reader, sorted);
    }
    for (size_t i = 0; i < reader.cable_count && tutti_wiring_ok(reader.wiring); i++)
        add_cable(&reader, &reader.cables[i]);
    free(sorted);
    free(reader.devices);
    free(reader.cables);
    tutti_counters_free(&reader.numbers);
    tutti_counters_free(&reader.plugged);
    tutti_counters_free(&reader.names);
}
