/* Each link or limit is an ifb device with a token bucket. A packet that is redirected to an ifb
 * comes back where it left off, so a route of several is a series of stages: stage k sends the
 * packet through its route's k-th bucket on the way out, and on the way in hands it to stage k + 1
 * if the route goes on. Stage 0 is the loopback device and the others are veth pairs. */
#include "tools/emulator/shaper.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/array.h"
#include "tools/emulator/policy.h"

/* One hardware address for all, so that a packet counts as ours wherever it ends up. */
#define DEVICE "address 02:00:00:00:00:01 mtu 9000"

/* Queues never overflow: the senders' windows are far smaller. */
#define QUEUE_BYTES (1 << 30)
#define BARE_ACK_BYTES 52
/* A match with no action ends the search and lets the packet go on. */
#define PASS "classid 1:1\n"

static const struct {
    const char *name, *value;
} sysctls[] = {
    {"conf/all/route_localnet", "1"},
    {"conf/all/accept_local", "1"},
    {"conf/all/rp_filter", "0"},
    {"conf/default/rp_filter", "0"},
    /* Nothing is ever lost here, so TCP should neither probe for losses nor start over. */
    {"tcp_slow_start_after_idle", "0"},
    {"tcp_early_retrans", "0"},
    {"tcp_timestamps", "1"},
    {"tcp_wmem", "4096 1048576 1048576"},
    {"tcp_rmem", "4096 4194304 4194304"},
};

static bool write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool written = write(fd, text, strlen(text)) >= 0;
    return close(fd) == 0 && written;
}

static bool enter_user_namespace(int more_flags, uid_t user, gid_t group)
{
    char users[48], groups[48];
    snprintf(users, sizeof users, "%u %u 1", user, geteuid());
    snprintf(groups, sizeof groups, "%u %u 1", group, getegid());
    return unshare(CLONE_NEWUSER | more_flags) == 0 && write_file("/proc/self/setgroups", "deny") &&
           write_file("/proc/self/uid_map", users) && write_file("/proc/self/gid_map", groups);
}

struct device_name {
    char text[16];
};

static struct device_name stage_device(int stage, const char *side)
{
    struct device_name name = {"lo"};
    if (stage > 0)
        snprintf(name.text, sizeof name.text, "%s%d", side, stage);
    return name;
}

/* The legs' stages follow each other. For LEG_COUNT this gives how many there are. */
static int first_stage(const struct paths *paths, enum leg leg)
{
    int stage = 0;
    for (enum leg before = LEG_WHOLE; before < leg; before++)
        stage += TUTTI_MAX(paths->longest[before], paths->longest[LEG_EXIT] > 0);
    return stage;
}

static void write_devices(const struct paths *paths, double slowdown, FILE *ip)
{
    (void)slowdown;
    fputs("link set lo " DEVICE " up\n"
          "route add local 127.1.0.0/16 dev lo table local congctl reno initcwnd 64 initrwnd 64 "
          "rto_min 10s\n"
          "link add nowhere type ifb\n",
          ip);
    for (int stage = 1; stage < first_stage(paths, LEG_COUNT); stage++)
        fprintf(ip,
                "link add out%d " DEVICE " type veth peer name in%d " DEVICE "\n"
                "link set out%d up\nlink set in%d up\n",
                stage, stage, stage, stage);
    for (int resource = 0; resource < tutti_resource_count(paths->routes->topology); resource++)
        if (paths->used[resource])
            fprintf(ip, "link add bucket%d mtu 9000 up type ifb\n", resource);
}

/* Each priority has a table of its own, whose rules are tried in the order given. */
static void write_match(const struct path *path, const char *device, const char *direction,
                        FILE *tc)
{
    const unsigned prefix = 0xffff0000;
    fprintf(tc,
            "filter add dev %s %s protocol ip prio %d u32 match u32 %#x %#x at 12 "
            "match u32 %#x %#x at 16 ",
            device, direction, 1 + path->priority, ADDRESS_PREFIX | path->source.value,
            prefix | path->source.mask, ADDRESS_PREFIX | path->destination.value,
            prefix | path->destination.mask);
}

static void write_path(const struct paths *paths, const struct path *path, FILE *tc)
{
    int first = first_stage(paths, path->leg), end = first + path->resource_count;
    int onward = first_stage(paths, path->next);
    if (first == end) {
        write_match(path, stage_device(first, "out").text, "egress", tc);
        fprintf(tc, "action mirred egress redirect dev %s\n",
                path->next == LEG_COUNT ? "nowhere" : stage_device(onward, "out").text);
    }
    for (int stage = first; stage < end; stage++) {
        write_match(path, stage_device(stage, "out").text, "egress", tc);
        fprintf(tc, "action mirred egress redirect dev bucket%d\n",
                paths->resources[path->first_resource + stage - first]);
        write_match(path, stage_device(stage, "in").text, "ingress", tc);
        if (stage + 1 < end || path->next != LEG_COUNT)
            fprintf(tc, "action mirred egress redirect dev out%d\n",
                    stage + 1 < end ? stage + 1 : onward);
        else
            fputs(PASS, tc);
    }
}

static void write_rules(const struct paths *paths, double slowdown, FILE *tc)
{
    const struct tutti_topology *topology = paths->routes->topology;
    fputs("qdisc add dev lo clsact\n", tc);
    for (int stage = 1; stage < first_stage(paths, LEG_COUNT); stage++)
        fprintf(tc, "qdisc add dev out%d clsact\nqdisc add dev in%d clsact\n", stage, stage);
    for (int resource = 0; resource < tutti_resource_count(topology); resource++) {
        double bytes_per_s = 1e3 * tutti_resource_kb_per_s(topology, resource) / slowdown;
        if (paths->used[resource])
            fprintf(tc, "qdisc add dev bucket%d root tbf rate %.0fbps burst %.0f limit %d\n",
                    resource, bytes_per_s,
                    EMULATOR_BURST_BYTES + fmin(EMULATOR_BURST_S * bytes_per_s, 1e8), QUEUE_BYTES);
    }
    /* The model has no acknowledgements, and a one-way link could not carry them. */
    fprintf(tc, "filter add dev lo egress protocol ip prio 1 u32 match u16 %d 0xffff at 2 " PASS,
            BARE_ACK_BYTES);
    for (size_t i = 0; i < paths->count; i++)
        write_path(paths, &paths->items[i], tc);
}

static enum tutti_status run_batch(const char *program,
                                   void (*write)(const struct paths *, double, FILE *),
                                   const struct paths *paths, double slowdown,
                                   struct tutti_error *err)
{
    char line[96];
    snprintf(line, sizeof line, "PATH=$PATH:/usr/sbin:/sbin %s -batch -", program);
    FILE *stream = popen(line, "w");
    if (stream)
        write(paths, slowdown, stream);
    if (stream && pclose(stream) == 0)
        return TUTTI_OK;
    return tutti_fail(err, TUTTI_ERR_SYSTEM,
                      "'%s' could not build the links: this needs iproute2, and the kernel's veth, "
                      "ifb, sch_tbf, sch_ingress, cls_u32 and act_mirred",
                      program);
}

enum tutti_status shaper_enter(const struct paths *paths, double slowdown, struct tutti_error *err)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    bool privileged = unshare(CLONE_NEWNET) == 0;
    if (!privileged && !enter_user_namespace(CLONE_NEWNET, 0, 0))
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot create a network namespace: %s",
                          strerror(errno));
    for (size_t i = 0; i < TUTTI_LENGTH(sysctls); i++) {
        char path[96];
        snprintf(path, sizeof path, "/proc/sys/net/ipv4/%s", sysctls[i].name);
        if (!write_file(path, sysctls[i].value))
            return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot set %s: %s", path, strerror(errno));
    }
    TUTTI_TRY(run_batch("ip", write_devices, paths, slowdown, err));
    TUTTI_TRY(run_batch("tc", write_rules, paths, slowdown, err));
    /* The command runs as the user, and not as the root that `ip` and `tc` needed. */
    if (!privileged && !enter_user_namespace(0, user, group))
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot return to user %u: %s", user,
                          strerror(errno));
    return TUTTI_OK;
}

enum tutti_status shaper_count(uint64_t *bytes, int resources, struct tutti_error *err)
{
    FILE *stream = fopen("/proc/self/net/dev", "re");
    if (!stream)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot count traffic: %s", strerror(errno));
    for (char line[512]; fgets(line, sizeof line, stream);) {
        char *name = strstr(line, "bucket"), *colon;
        long resource = name ? strtol(name + strlen("bucket"), &colon, 10) : TUTTI_NONE;
        if (resource >= 0 && resource < resources)
            bytes[resource] = strtoull(colon + 1, NULL, 10);
    }
    fclose(stream);
    return TUTTI_OK;
}
