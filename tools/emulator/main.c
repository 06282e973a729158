/* tutti-emulate, which tools/emulate runs: local ranks over links shaped like a topology. */
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/array.h"
#include "support/cli.h"
#include "support/json.h"
#include "tools/emulator/launch.h"
#include "tools/emulator/policy.h"
#include "tools/emulator/shaper.h"
#include "topologies/source.h"

struct settings {
    double slowdown;
    int agents;
    bool once, each;
    const char *traffic;
};

/* Rounded up to two digits. */
static double choose_slowdown(const struct paths *paths)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    double least =
        paths->kb_per_s / (EMULATOR_KB_PER_S_A_CORE * TUTTI_MIN(count, EMULATOR_MOST_CORES));
    if (least <= 1)
        return 1;
    double step = pow(10, fmax(0, floor(log10(least)) - 1));
    return ceil(least / step) * step;
}

static enum tutti_status check_rates(const struct paths *paths, double slowdown,
                                     struct tutti_error *err)
{
    const struct tutti_topology *topology = paths->routes->topology;
    char name[256];
    for (int resource = 0; resource < tutti_resource_count(topology); resource++)
        if (paths->used[resource] && 1e3 * tutti_resource_kb_per_s(topology, resource) / slowdown <
                                         EMULATOR_LEAST_BYTES_PER_S)
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "%.0f times slower, %s would carry less than 1 kB/s; give a smaller "
                              "--slowdown",
                              slowdown,
                              tutti_resource_describe(topology, resource, name, sizeof name));
    return TUTTI_OK;
}

static json_t *describe(const struct tutti_topology *topology, double slowdown)
{
    json_t *json = json_object();
    tutti_json_set(&json, "topology", tutti_json_text(topology->name));
    tutti_json_set(&json, "ranks", json_integer(topology->rank_count));
    tutti_json_set(&json, "slowdown", json_real(slowdown));
    tutti_json_set(&json, "unit_gb_per_s",
                   json_real((double)topology->unit_kb_per_s / TUTTI_KB_PER_GB / slowdown));
    return json;
}

static json_t *traffic_json(const struct tutti_topology *topology, double slowdown,
                            const uint64_t *bytes)
{
    json_t *links = json_array(), *limits = json_array();
    for (int i = 0; i < topology->link_count; i++) {
        const struct tutti_link *link = &topology->links[i];
        tutti_json_append(&links, json_pack("{so so sI}", "from",
                                            tutti_json_text(topology->nodes[link->from].name), "to",
                                            tutti_json_text(topology->nodes[link->to].name),
                                            "bytes", (json_int_t)bytes[i]));
    }
    for (int i = 0; i < topology->limit_count; i++)
        tutti_json_append(&limits,
                          json_pack("{so sI}", "name", tutti_json_text(topology->limits[i].name),
                                    "bytes", (json_int_t)bytes[topology->link_count + i]));
    json_t *json = json_pack("{ss si}", "format", "tutti-traffic", "version", 1);
    tutti_json_merge(&json, describe(topology, slowdown));
    tutti_json_set(&json, "links", links);
    tutti_json_set(&json, "limits", limits);
    return json;
}

static enum tutti_status save_traffic(const struct tutti_topology *topology, double slowdown,
                                      const char *path, struct tutti_error *err)
{
    int resources = tutti_resource_count(topology);
    uint64_t *bytes = tutti_array_create(resources, sizeof *bytes);
    enum tutti_status status =
        bytes ? shaper_count(bytes, resources, err) : tutti_fail_memory(err, "counting traffic");
    if (status == TUTTI_OK) {
        json_t *json = traffic_json(topology, slowdown, bytes);
        status = tutti_json_save(json, path, err);
        json_decref(json);
    }
    free(bytes);
    return status;
}

/* The map lives in a file with no name, so nothing can be left over. */
static enum tutti_status export_address_map(const struct paths *paths, double slowdown, FILE **map,
                                            struct tutti_error *err)
{
    char path[64], factor[32];
    *map = tmpfile();
    if (*map) {
        TUTTI_TRY(paths_write_map(paths, *map, err));
        snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), fileno(*map));
        snprintf(factor, sizeof factor, "%.10g", slowdown);
    }
    if (!*map || fflush(*map) != 0 || setenv("TUTTI_SOCKET_MAP", path, 1) != 0 ||
        setenv("TUTTI_SOCKET_IFNAME", "lo", 1) != 0 || unsetenv("TUTTI_SOCKET_ADDRESS") != 0 ||
        setenv("TUTTI_EMULATE_SLOWDOWN", factor, 1) != 0)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot write the map of addresses: %s",
                          strerror(errno));
    return TUTTI_OK;
}

static enum tutti_status emulate(struct tutti_invocation *call, const struct paths *paths,
                                 FILE **map, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    const struct tutti_topology *topology = paths->routes->topology;
    char **command = call->operands + 1;
    double slowdown = settings->slowdown > 0 ? settings->slowdown : choose_slowdown(paths);
    TUTTI_TRY(check_rates(paths, slowdown, err));
    if (call->json && !*command)
        return tutti_cli_print_json(describe(topology, slowdown), err);
    double unit_gb_per_s = (double)topology->unit_kb_per_s / TUTTI_KB_PER_GB;
    tutti_cli_warn("%s on %d ranks, %.10g times slower: %g GB/s becomes %.4g MB/s", topology->name,
                   topology->rank_count, slowdown, unit_gb_per_s, 1e3 * unit_gb_per_s / slowdown);
    if (!*command)
        return TUTTI_OK;

    signal(SIGPIPE, SIG_IGN); /* `ip` or `tc` may give up before reading everything */
    TUTTI_TRY(shaper_enter(paths, slowdown, err));
    TUTTI_TRY(export_address_map(paths, slowdown, map, err));
    bool once = settings->once || (!settings->each && launch_starts_own_ranks(command));
    int code;
    TUTTI_TRY(
        launch_command(command, once ? 0 : topology->rank_count + settings->agents, &code, err));
    call->exit = code;
    return settings->traffic ? save_traffic(topology, slowdown, settings->traffic, err) : TUTTI_OK;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (settings->once && settings->each)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--once and --each exclude each other");
    struct tutti_topology *topology;
    TUTTI_TRY(tutti_topology_open(call->operands[0], NULL, &topology, err));
    struct paths paths = {0};
    FILE *map = NULL;
    enum tutti_status status = paths_create(topology, &paths, err);
    if (status == TUTTI_OK)
        status = emulate(call, &paths, &map, err);
    if (map)
        fclose(map);
    paths_release(&paths);
    tutti_topology_release(topology);
    return status;
}

static const struct tutti_option options[] = {
    {TUTTI_OPTION("slowdown", "FACTOR", NUMBER, struct settings, slowdown,
                  "divide every bandwidth by this (default: what the cores can carry)"),
     .least = 1, .most = 1e12},
    {TUTTI_OPTION("once", NULL, FLAG, struct settings, once,
                  "run the command once: it starts its own ranks")},
    {TUTTI_OPTION("each", NULL, FLAG, struct settings, each, "run the command once for each rank")},
    {TUTTI_OPTION("agents", "N", INT, struct settings, agents,
                  "run it N more times, for agents, numbered after the ranks"),
     .most = PATHS_MOST_HOLDERS},
    {TUTTI_OPTION("traffic", "FILE", PATH, struct settings, traffic,
                  "save the bytes that crossed each link and limit, as JSON")},
    {0},
};

static const struct tutti_command command = {
    .name = "tutti-emulate",
    .operands = "TOPOLOGY [COMMAND...]",
    .summary = "run local ranks over rate-limited links shaped like a topology",
    .description =
        "Puts a token bucket on every link and limit, in a private network namespace, and sends "
        "each transfer through those of its route. Write -- before the command. It runs once for "
        "each rank, with RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT set, or just once if it "
        "has --ranks, mpirun or torchrun among its words. The exit code is the command's.\n"
        "All bandwidths are divided by one factor, which the command finds in "
        "TUTTI_EMULATE_SLOWDOWN. Without a command, this only prints that factor.",
    .examples =
        {{"tutti-emulate dgx1 -- tutti-perf allgather --algorithm allgather.json -b 64M -e 64M",
          "Time a file on a DGX-1's links."},
         {"tutti-emulate --json dgx1", "Print the factor."}},
    .groups = {{"Options", options, 0}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};

int main(int argc, char **argv)
{
    return tutti_cli_main(&command, argc, argv);
}
