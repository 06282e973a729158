#include <inttypes.h>
#include <string.h>

#include "ir/claims.h"
#include "ir/json.h"
#include "ir/maxima.h"
#include "ir/orbits.h"
#include "support/file.h"
#include "support/json.h"
#include "support/random.h"
#include "synth/commands/commands.h"
#include "synth/convert/formats.h"
#include "synth/convert/msccl_blocks.h"

enum format { MSCCL_XML, NCCL_GRAPH, EXPANDED };
static const char *const FORMATS[] = {"msccl-xml", "nccl-graph", "expanded", NULL};
static const char *const RUNTIMES[] = {"rccl", "msccl", NULL};

struct settings {
    enum format format;
    const char *output;
    struct tutti_msccl_options msccl;
};

#define MSCCL(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, msccl.field, help)

static const struct tutti_option MSCCL_OPTIONS[] = {
    {MSCCL("runtime", "NAME", CHOICE, runtime, "whose limits and spelling to follow"),
     .choices = RUNTIMES, .preset = "rccl"},
    {MSCCL("channels", "N", INT, channels, "channels for each pair, in place of as few as will do"),
     .least = 1, .most = TUTTI_MSCCL_MAX_CHANNELS},
    {MSCCL("protocol", "NAME", TEXT, protocol, "Simple, LL or LL128")},
    {MSCCL("min-bytes", "BYTES", SIZE, min_bytes, "the smallest message to use it for")},
    {MSCCL("max-bytes", "BYTES", SIZE, max_bytes, "the largest")},
    {MSCCL("out-of-place", NULL, FLAG, is_out_of_place,
           "only for calls out of place; MSCCL otherwise uses it only in place")},
    {MSCCL("fixed-root", NULL, FLAG, has_fixed_root,
           "every call of this collective has the algorithm's root, which no runtime checks")},
    {0},
};

static enum tutti_status check_usage(const struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (!tutti_cli_given(call, "to"))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "--to is missing: msccl-xml, nccl-graph or expanded");
    if (!settings->output)
        return tutti_fail(err, TUTTI_ERR_INPUT, "-o FILE is missing; - is standard output");
    for (const struct tutti_option *flag = MSCCL_OPTIONS; flag->name; flag++)
        if (settings->format != MSCCL_XML && tutti_cli_given(call, flag->name))
            return tutti_fail(err, TUTTI_ERR_INPUT, "--%s is only for --to msccl-xml", flag->name);
    return TUTTI_OK;
}

static enum tutti_status report(const struct tutti_invocation *call, const char *summary,
                                struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (!strcmp(settings->output, "-")) {
        tutti_cli_warn("exported %s", summary);
        return TUTTI_OK;
    }
    if (!call->json) {
        printf("exported %s\n", summary);
        return TUTTI_OK;
    }
    json_t *json = json_object();
    tutti_json_set(&json, "file", tutti_json_text(settings->output));
    tutti_json_set(&json, "to", json_string(FORMATS[settings->format]));
    tutti_json_set(&json, "summary", json_string(summary));
    return tutti_cli_print_json(json, err);
}

/* The bytes of all sends in a file, from one random image of each representative. */
static double estimate_expanded_bytes(const struct tutti_algorithm *algorithm)
{
    struct tutti_random random = {0};
    double bytes = 0;
    for (int step = 0; step < algorithm->step_count; step++)
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
            const struct tutti_send *send = &algorithm->steps[step].sends[i];
            int element = (int)tutti_random_below(&random, algorithm->shifts->order);
            struct tutti_chunk_position image =
                tutti_representative_image(algorithm, send->chunk, element);
            bytes +=
                snprintf(NULL, 0, "[%" PRId64 "],", image.block * algorithm->chunks + image.index);
            for (int position = 0; position <= send->via_count + 1; position++)
                bytes += snprintf(NULL, 0, ",%d",
                                  tutti_shifts_move(algorithm->shifts, element,
                                                    tutti_send_node(algorithm, send, position)));
        }
    return bytes * algorithm->shifts->order;
}

/* Expanding and verifying would take half a minute before the writer found the file too large. */
static enum tutti_status expand(struct tutti_algorithm **algorithm, struct tutti_error *err)
{
    double bytes = (*algorithm)->shifts ? estimate_expanded_bytes(*algorithm) : 0;
    if (bytes > TUTTI_MAX_FILE_BYTES)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "with every send listed it takes about %.0f MiB, past the limit of %d; "
                          "use it as it is, or synthesize it for fewer ranks",
                          bytes / (1 << 20), TUTTI_MAX_FILE_BYTES >> 20);
    return tutti_algorithm_expand(algorithm, err);
}

static enum tutti_status write_out(const struct settings *settings,
                                   const struct tutti_msccl_options *options,
                                   const struct tutti_algorithm *algorithm,
                                   struct tutti_export_summary *summary, struct tutti_error *err)
{
    if (settings->format == EXPANDED) {
        snprintf(summary->text, sizeof summary->text, "'%.100s' with all its %zu sends",
                 algorithm->name, algorithm->send_count);
        return tutti_algorithm_save(algorithm, settings->output, err);
    }
    return settings->format == MSCCL_XML
               ? tutti_msccl_export(algorithm, options, settings->output, summary, err)
               : tutti_nccl_graph_export(algorithm, settings->output, summary, err);
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    TUTTI_TRY(check_usage(call, err));
    struct tutti_msccl_options options = settings->msccl;
    options.min_bytes = tutti_cli_given(call, "min-bytes") ? options.min_bytes : -1;
    options.max_bytes = tutti_cli_given(call, "max-bytes") ? options.max_bytes : -1;

    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_load_compact(call->operands[0], &algorithm, err));
    struct tutti_export_summary summary;
    enum tutti_status status = expand(&algorithm, err);
    if (status == TUTTI_OK && settings->format == EXPANDED)
        status = tutti_claims_restate_for_routes(algorithm, err);
    if (status == TUTTI_OK)
        status = write_out(settings, &options, algorithm, &summary, err);
    tutti_algorithm_destroy(algorithm);
    if (status == TUTTI_ERR_UNSUPPORTED)
        tutti_error_prefix(err, "%s", tutti_file_origin(call->operands[0]));
    return status == TUTTI_OK ? report(call, summary.text, err) : status;
}

static const struct tutti_option OPTIONS[] = {
    {TUTTI_OPTION("to", "FORMAT", CHOICE, struct settings, format, "what to write"),
     .choices = FORMATS},
    {TUTTI_OPTION("output", "FILE", PATH, struct settings, output, "where to write it"),
     .letter = 'o'},
    {0},
};

const struct tutti_command tutti_export_command = {
    .name = "export",
    .operands = "FILE",
    .summary = "write an algorithm for MSCCL or RCCL, its rings for NCCL, or all its sends",
    .description =
        "msccl-xml has every attribute that RCCL and MSCCL demand and stays within their limits, "
        "or "
        "the limit that cannot be met is named. It is run on symbols before it is written. "
        "nccl-graph takes an algorithm made of rings, and is for NCCL_GRAPH_FILE. expanded lists "
        "every send of a symmetric algorithm, in version 1 of the format if that can hold it.",
    .examples =
        {
            {"synth export allgather.json --to msccl-xml --channels 4 -o allgather.xml",
             "For RCCL, with four channels for each pair of GPUs."},
            {"synth export rings.json --to nccl-graph -o graph.xml", "Rings for stock NCCL."},
        },
    .groups = {{"Options", OPTIONS, 0}, {"For msccl-xml", MSCCL_OPTIONS, 0}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
