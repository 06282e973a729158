#include "synth/commands/commands.h"
#include "synth/convert/formats.h"
#include "synth/report.h"
#include "synth/session.h"

struct settings {
    struct tutti_common_settings common;
    const char *topology, *output;
};

static void print_notes(const struct tutti_algorithm *algorithm, bool topology_is_assumed)
{
    const json_t *notes = json_object_get(algorithm->provenance, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        tutti_cli_warn("%s", json_string_value(json_array_get(notes, i)));
    for (int i = 0; topology_is_assumed && i < algorithm->topology->note_count; i++)
        tutti_cli_warn("%s", algorithm->topology->notes[i]);
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    struct tutti_topology *topology = NULL;
    if (settings->topology)
        TUTTI_TRY(tutti_session_open_topology(call, settings->topology, &topology, err));
    for (const struct tutti_option *flag = tutti_source_flags; flag->name && !topology; flag++)
        if (tutti_cli_given(call, flag->name))
            return tutti_fail(err, TUTTI_ERR_INPUT, "--%s needs --topology", flag->name);

    struct tutti_algorithm *algorithm = NULL;
    enum tutti_status status = tutti_convert_import(call->operands[0], topology, &algorithm, err);
    if (status == TUTTI_OK) {
        print_notes(algorithm, !topology);
        status = tutti_report_found(call, algorithm, settings->output, NULL, err);
    }
    tutti_algorithm_destroy(algorithm);
    tutti_topology_release(topology);
    return status;
}

static const struct tutti_option OPTIONS[] = {
    {TUTTI_OPTION("topology", "TOPOLOGY", PATH, struct settings, topology,
                  "the machine to route it on; without one, pairs that talk get direct links")},
    {TUTTI_OPTION("output", "FILE", PATH, struct settings, output, "write the algorithm as JSON"),
     .letter = 'o'},
    {0},
};

const struct tutti_command tutti_import_command = {
    .name = "import",
    .operands = "FILE.xml",
    .summary = "read an MSCCL algorithm, or the rings of an NCCL graph",
    .description =
        "Runs MSCCL XML on symbols, as MSCCLang, TACCL, TE-CCL and ForestColl write it, and gives "
        "the same sends as an algorithm that can be verified, compared and run here. A file that "
        "leaves a wrong result, deadlocks or races is refused with exit code 1 and the first wrong "
        "chunk or step. A custom collective becomes the list of blocks that the file delivers. An "
        "NCCL_GRAPH_DUMP_FILE becomes the allreduce on its rings.",
    .examples =
        {
            {"synth import allreduce.xml -o allreduce.json", "Check and convert a file."},
            {"synth import allreduce.xml --topology dgx-a100 --hosts 2 -o allreduce.json",
             "Cost it on the machine that it was made for."},
        },
    .groups = {{"Options", OPTIONS, 0}, TUTTI_SOURCE_GROUP},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
