/* wiring-member [cuda DEVICE]: a rank under a launcher, which takes commands from standard input.
 * After it has started, and after each command, it prints its communicator's topology as a line of
 * JSON.
 *
 *   split COLOR KEY     shrink [RANK]     again (a new communicator)     sum (host buffers) */
#include <stdio.h>
#include <string.h>

#include "ir/json.h"
#include "runtime/comm/comm.h"
#include "runtime/wiring/wiring.h"

static void require(bool condition)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", tutti_last_error());
    exit(1);
}

static void show(struct tutti_comm *comm)
{
    const struct tutti_topology *topology;
    json_t *json = json_null();
    struct tutti_error *err = tutti_thread_error();
    require(tutti_comm_wiring_topology(comm->wiring, &topology, err) == TUTTI_OK);
    require(!topology || tutti_topology_to_json(topology, &json, err) == TUTTI_OK);
    json_dumpf(json, stdout, JSON_ENCODE_ANY);
    json_decref(json);
    putchar('\n');
    fflush(stdout);
}

static void sum(struct tutti_comm *comm)
{
    enum { COUNT = 1 << 18 };
    static int32_t values[COUNT];
    int ranks = tutti_comm_size(comm);
    for (int i = 0; i < COUNT; i++)
        values[i] = i + tutti_comm_rank(comm);
    require(tutti_allreduce(comm, values, values, COUNT, TUTTI_INT32, TUTTI_SUM, NULL) ==
            TUTTI_SUCCESS);
    for (int i = 0; i < COUNT; i++)
        require(values[i] == i * ranks + ranks * (ranks - 1) / 2);
}

static void obey(char *line, const struct tutti_config *config, struct tutti_comm **comm)
{
    struct tutti_comm *next = NULL;
    char *arguments = line + strcspn(line, " \n"), *rest;
    int first = (int)strtol(arguments, &rest, 10), second = (int)strtol(rest, NULL, 10);
    if (strncmp(line, "sum", 3) == 0) {
        sum(*comm);
        return;
    }
    require((strncmp(line, "split", 5) == 0 ? tutti_comm_split(*comm, first, second, &next)
             : strncmp(line, "shrink", 6) == 0
                 ? tutti_comm_shrink(*comm, &first, rest != arguments, &next)
                 : tutti_comm_create(config, &next)) == TUTTI_SUCCESS);
    tutti_comm_destroy(*comm);
    *comm = next;
}

int main(int argc, char **argv)
{
    struct tutti_config config = TUTTI_CONFIG_INIT;
    struct tutti_comm *comm;
    if (argc > 2 && strcmp(argv[1], "cuda") == 0) {
        config.device = TUTTI_DEVICE_CUDA;
        config.device_index = (int)strtol(argv[2], NULL, 10);
    }
    require(tutti_comm_create(&config, &comm) == TUTTI_SUCCESS);
    show(comm);
    for (char line[64]; fgets(line, sizeof line, stdin); show(comm))
        obey(line, &config, &comm);
    tutti_comm_destroy(comm);
    return 0;
}
