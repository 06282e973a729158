#include "topologies/source.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ir/json.h"
#include "ir/maxima.h"
#include "support/file.h"
#include "topologies/generators.h"
#include "topologies/import/recognize.h"
#include "topologies/load.h"
#include "topologies/presets.h"
#include "topologies/words.h"

static enum tutti_status read_file(const char *path, struct tutti_source_request *request,
                                   struct tutti_topology **out, struct tutti_error *err)
{
    char *text;
    size_t length;
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err));
    enum tutti_status status = tutti_recognize(text, length, request, out, err);
    free(text);
    return status;
}

static enum tutti_status read_preset(const struct tutti_preset *preset,
                                     struct tutti_source_request *request,
                                     struct tutti_topology **out, struct tutti_error *err)
{
    const struct tutti_source_options *options = request->options;
    if (preset->with_pcie && (request->network.hosts > 1 || options->no_p2p ||
                              options->no_gpudirect || options->host_memory))
        preset = tutti_preset_find(preset->with_pcie);
    TUTTI_TRY(tutti_topology_parse(preset->json, strlen(preset->json), preset->name, out, err));
    /* A patched driver gives GeForce cards peer access. */
    double p2p = request->figures.given[TUTTI_FIGURE_P2P];
    for (struct tutti_node *node = (*out)->nodes; node < (*out)->nodes + (*out)->node_count;
         node++) {
        if (p2p > 0 && node->no_p2p) {
            node->no_p2p = false;
            request->figures.noted[TUTTI_FIGURE_P2P] = p2p;
        }
    }
    return TUTTI_OK;
}

static enum tutti_status generate(const struct tutti_generator *generator,
                                  struct tutti_source_request *request, struct tutti_topology **out,
                                  struct tutti_error *err)
{
    double oversubscription = 1;
    if (!strcmp(generator->name, "fat-tree") && request->network.hosts <= 1) {
        oversubscription = fmax(request->network.oversubscription, 1);
        request->network.oversubscription = 0;
    }
    enum tutti_status status = tutti_generator_run(generator, request->origin, oversubscription,
                                                   &request->figures, out, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", request->origin);
    return status;
}

static enum tutti_status refuse_name(const char *source, struct tutti_error *err)
{
    char name[TUTTI_WORD_BYTES], names[640] = "local";
    snprintf(name, sizeof name, "%.*s", (int)strcspn(source, ":"), source);
    struct tutti_suggestion suggestion = {.typed = name};
    tutti_suggestion_consider(&suggestion, "local");
    for (int i = 0; i < tutti_preset_count; i++) {
        tutti_suggestion_consider(&suggestion, tutti_presets[i].name);
        tutti_words_append(names, sizeof names, tutti_presets[i].name);
    }
    for (int i = 0; i < tutti_generator_count; i++) {
        tutti_suggestion_consider(&suggestion, tutti_generators[i].name);
        tutti_words_append(names, sizeof names, tutti_generators[i].example);
    }
    return tutti_fail(err, TUTTI_ERR_INPUT, "%s: no such file, preset or generator%s%s", source,
                      suggestion.best ? "" : "; there are ",
                      suggestion.best ? tutti_suggestion_text(&suggestion, "") : names);
}

/* A file takes precedence over a preset of the same name. A folder does not, since results are
 * often saved in one that is named after the preset. */
enum tutti_status tutti_source_load(const char *source, struct tutti_source_request *request,
                                    struct tutti_topology **out, struct tutti_error *err)
{
    struct stat about;
    bool exists = stat(source, &about) == 0;
    if (!strcmp(source, "-") || (exists && !S_ISDIR(about.st_mode)))
        return read_file(source, request, out, err);
    if (tutti_names_match(source, "local"))
        return tutti_recognize_local(request, out, err);
    const struct tutti_preset *preset = tutti_preset_find(source);
    if (preset)
        return read_preset(preset, request, out, err);
    const struct tutti_generator *generator = tutti_generator_find(source);
    if (generator)
        return generate(generator, request, out, err);
    if (exists || strchr(source, '/') || (strchr(source, '.') && !strchr(source, ':')))
        return read_file(source, request, out, err);
    return refuse_name(source, err);
}

enum tutti_status tutti_topology_open(const char *source,
                                      const struct tutti_source_options *options,
                                      struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_source_request request;
    struct tutti_topology *topology = NULL;
    enum tutti_status status =
        tutti_source_request_parse(tutti_file_origin(source), options, &request, err);
    if (status == TUTTI_OK)
        status = tutti_source_load(source, &request, &topology, err);
    if (status == TUTTI_OK && request.options->machines && !request.is_cluster) {
        tutti_topology_release(topology);
        status = tutti_fail(err, TUTTI_ERR_INPUT,
                            "--machine is for Slurm's topology.conf or the output of "
                            "ibnetdiscover, and %s is neither",
                            request.origin);
    }
    if (status == TUTTI_OK)
        status = tutti_source_request_apply(&request, topology, out, err);
    tutti_source_request_clear(&request);
    return status;
}
