#include "topologies/source_options.h"

#include <stdio.h>
#include <string.h>

#include "support/array.h"

#define SPACES " \t\r\n"
#define QUOTES "'\""

#define SOURCE(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct tutti_source_options, field, help)

const struct tutti_option tutti_source_flags[] = {
    {SOURCE("hosts", "N|NAMES", TEXT, host_list,
            "copies of the machine, joined by their NICs: a count, or names such as gpu[01-04]; "
            "of a cluster's file, the hosts to keep")},
    {SOURCE("machine", "HOSTS=TOPOLOGY", LIST, machines,
            "what is inside those hosts of a cluster's file, or without HOSTS= inside the rest; "
            "may be repeated")},
    {SOURCE("network", "KIND", TEXT, network,
            "what joins them: flat, rail or oversubscribed; or with no switch, ring, mesh or "
            "torus:4x4")},
    {SOURCE("oversubscribe", "RATIO", TEXT, oversubscribe,
            "how much narrower the spine is than its leaves or rails, such as 4")},
    {SOURCE("nics", "LIST", LIST, nics, "the NICs on that network, in place of the fast ones")},
    {SOURCE("ranks", "LIST", LIST, ranks, "keep only these ranks, such as 0,1,4-7")},
    {SOURCE("without", "A-B", LIST, without, "take out a link or a node; may be repeated")},
    {SOURCE("assume", "KEY=VALUE", LIST, assume,
            "override a figure: nvlink, xgmi, pcie, socket, package, memory, nic, link or unit in "
            "GB/s; nvlinks, nics or leaf-hosts as a count; p2p=1")},
    {SOURCE("nvlink", "KIND", TEXT, nvlink,
            "read NV12 as per GPU (switch) or per pair (bridge), or leave NVLink out (none)")},
    {SOURCE("no-p2p", NULL, FLAG, no_p2p, "GPUs reach one another only through host memory")},
    {SOURCE("no-gpudirect", NULL, FLAG, no_gpudirect, "GPUs reach NICs only through host memory")},
    {SOURCE("host-memory", NULL, FLAG, host_memory, "add host memory as a relay")},
    {SOURCE("aggregators", "LIST", LIST, aggregators,
            "these switches, or all, reduce and multicast; NAME@200 takes in at most 200 GB/s")},
    {0},
};

const char *tutti_source_line_split(const char *line, char source[PATH_MAX])
{
    line += strspn(line, SPACES QUOTES);
    const char *flags = line;
    while (*flags && !(strchr(SPACES, *flags) && strncmp(flags + 1, "--", 2) == 0))
        flags++;
    int length = (int)(flags - line);
    while (length > 0 && strchr(SPACES QUOTES, line[length - 1]))
        length--;
    snprintf(source, PATH_MAX, "%.*s", length, line);
    return flags;
}

struct opening {
    struct tutti_invocation call;
    const char *source;
    int hosts;
    const char *job_hosts;
    struct tutti_topology **out;
};

static enum tutti_status open_source(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct opening *opening = (const struct opening *)call;
    struct tutti_source_options *options = call->settings;
    options->hosts = opening->hosts;
    options->job_hosts = opening->job_hosts;
    return tutti_topology_open(opening->source, options, opening->out, err);
}

/* No value has a space, so the quotes that were copied from a shell's command are dropped. */
static int split_words(char *text, char **words)
{
    char *end = text, *rest;
    for (const char *at = text; *at; at++)
        if (!strchr(QUOTES, *at))
            *end++ = *at;
    *end = '\0';
    int count = 0;
    while ((words[count] = strtok_r(count ? NULL : text, SPACES, &rest)))
        count++;
    return count;
}

enum tutti_status tutti_topology_open_with_flags(const char *source, const char *flags, int hosts,
                                                 const char *job_hosts, struct tutti_topology **out,
                                                 struct tutti_error *err)
{
    static const struct tutti_command command = {
        .name = "a topology",
        .groups = {{"Topology", tutti_source_flags, 0}},
        .settings_bytes = sizeof(struct tutti_source_options),
        .run = open_source,
    };
    struct opening opening = {{.command = &command}, source, hosts, job_hosts, out};
    char *text = strdup(flags), **words = tutti_array_create(strlen(flags) + 1, sizeof *words);
    enum tutti_status status =
        text && words ? tutti_cli_run(&opening.call, words, split_words(text, words), err)
                      : tutti_fail_memory(err, "reading a topology's flags");
    free(text);
    free(words);
    return status;
}
