/* compare-wiring MATRIX TOPOLOGY: checks a topology of one host, such as `local`, against each cell
 * of a GPU's row in the output of `nvidia-smi topo -m`. It reads the cells itself, so that no
 * assumption of an importer's can hide a difference. */
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/file.h"
#include "topologies/source.h"

#define MOST_COLUMNS 128

struct comparison {
    const struct tutti_topology *topology;
    const char *legend;
    int cells, differences;
    int64_t link_kb_per_s; /* of one NVLink, by the first cell that has any */
};

/* A column is GPU0, or a NIC's name, or NIC0 with a line such as "NIC0: mlx5_0" below. */
static int node_of(const struct comparison *comparison, const char *label)
{
    char key[80], name[64];
    snprintf(key, sizeof key, " %s: ", label);
    const char *entry = strstr(comparison->legend, key);
    const char *start = entry ? entry + strlen(key) : label;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, " \n"), start);
    for (int i = 0; i < comparison->topology->node_count; i++) {
        const struct tutti_node *node = &comparison->topology->nodes[i];
        snprintf(key, sizeof key, "GPU%d", node->index);
        if (node->kind == TUTTI_NODE_RANK ? strcmp(key, label) == 0
                                          : node->device && strcmp(node->device, name) == 0)
            return i;
    }
    return TUTTI_NONE;
}

/* Follows the slots up to the CPU, and lists the nodes on the way, with the CPU last. */
static int climb(const struct tutti_topology *topology, int node, int from, int *path)
{
    *path = node;
    if (tutti_node_is_cpu(&topology->nodes[node]))
        return 1;
    for (int at = topology->out_start[node]; at < topology->out_start[node + 1]; at++) {
        int next = topology->links[topology->out_links[at]].to;
        enum tutti_node_role role = topology->nodes[next].role;
        int length = next != from && (role == TUTTI_ROLE_PCIE || role == TUTTI_ROLE_CPU)
                         ? climb(topology, next, node, path + 1)
                         : 0;
        if (length)
            return length + 1;
    }
    return 0;
}

/* The cells that may stand for the PCIe path between the two. */
static const char *cells_of_path(const struct tutti_topology *topology, int a, int b)
{
    int one[MOST_COLUMNS], other[MOST_COLUMNS];
    int i = climb(topology, a, TUTTI_NONE, one), j = climb(topology, b, TUTTI_NONE, other);
    if (i < 2 || j < 2)
        return "none";
    return one[i - 1] != other[j - 1] ? "SYS" : one[i - 2] == other[j - 2] ? "PIX PXB" : "PHB NODE";
}

static int64_t nvlink_kb_per_s(const struct tutti_topology *topology, int a, int b)
{
    int direct = tutti_topology_find_link(topology, a, b);
    int fabric = tutti_topology_find_node(topology, "nvswitch");
    if (direct != TUTTI_NONE)
        return topology->links[direct].kb_per_s;
    if (fabric == TUTTI_NONE)
        return 0;
    int up = tutti_topology_find_link(topology, a, fabric);
    int down = tutti_topology_find_link(topology, fabric, b);
    return up == TUTTI_NONE || down == TUTTI_NONE
               ? 0
               : TUTTI_MIN(topology->links[up].kb_per_s, topology->links[down].kb_per_s);
}

static void compare_cell(struct comparison *comparison, const char *row, const char *column,
                         const char *cell)
{
    int a = node_of(comparison, row), b = node_of(comparison, column);
    if (a == TUTTI_NONE || b == TUTTI_NONE)
        return;
    int64_t found = a == b ? 0 : nvlink_kb_per_s(comparison->topology, a, b);
    long links = strncmp(cell, "NV", 2) == 0 ? strtol(cell + 2, NULL, 10) : 0;
    const char *path = a == b ? "X" : cells_of_path(comparison->topology, a, b);
    if (links > 0 && !comparison->link_kb_per_s)
        comparison->link_kb_per_s = found / links;
    comparison->cells++;
    if (links ? found && found == links * comparison->link_kb_per_s : !found && strstr(path, cell))
        return;
    comparison->differences++;
    printf("%s to %s is %s, but discovery has %g GB/s of NVLink and the path %s\n", row, column,
           cell, (double)found / TUTTI_KB_PER_GB, path);
}

static int split(char *line, char **words)
{
    int count = 0;
    for (char *rest; count < MOST_COLUMNS && (words[count] = strtok_r(line, " \t", &rest));
         line = NULL)
        count++;
    return count;
}

/* Returns how many rows are of GPUs that the topology has. */
static int compare_rows(struct comparison *comparison, char *text)
{
    char *columns[MOST_COLUMNS], *words[MOST_COLUMNS], *rest;
    char *header = strstr(text, "GPU0");
    int rows = 0, column_count = header ? split(strtok_r(header, "\n", &rest), columns) : 0;
    for (char *line; header && (line = strtok_r(NULL, "\n", &rest));) {
        int count = split(line, words);
        if (count == 0 || strncmp(words[0], "GPU", 3) != 0)
            continue;
        rows += node_of(comparison, words[0]) != TUTTI_NONE;
        for (int i = 0; i < column_count && i + 1 < count; i++)
            compare_cell(comparison, words[0], columns[i], words[i + 1]);
    }
    return rows;
}

int main(int argc, char **argv)
{
    struct tutti_error err = {"usage: compare-wiring MATRIX TOPOLOGY"};
    struct tutti_topology *topology;
    char *text = NULL;
    size_t length;
    if (argc != 3 || tutti_file_read_text(argv[1], 1 << 20, &text, &length, &err) != TUTTI_OK ||
        tutti_topology_open(argv[2], NULL, &topology, &err) != TUTTI_OK) {
        fprintf(stderr, "%s\n", err.message);
        free(text);
        return 2;
    }
    char *legend = strdup(text);
    struct comparison comparison = {.topology = topology, .legend = legend ? legend : ""};
    int rows = compare_rows(&comparison, text), ranks = topology->rank_count;
    printf("%d of %d GPUs are in the matrix; %d of %d cells differ\n", rows, ranks,
           comparison.differences, comparison.cells);
    free(legend);
    free(text);
    tutti_topology_release(topology);
    return rows != ranks || comparison.differences > 0;
}
