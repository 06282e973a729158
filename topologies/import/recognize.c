#include "topologies/import/recognize.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/json.h"
#include "support/array.h"
#include "support/file.h"
#include "topologies/cluster/cluster.h"
#include "topologies/import/importers.h"
#include "topologies/import/other_tools.h"
#include "topologies/import/unwrap.h"

#define MOST_MACHINE_XML_BYTES (16 << 20)

static void refuse_algorithm(const struct tutti_element *root, struct tutti_machine *machine)
{
    tutti_wiring_refuse(&machine->wiring, "this is %s, not a topology; synth import reads it",
                        tutti_element_is(root, "algo")
                            ? "an MSCCL algorithm"
                            : "a file of NCCL's rings and trees (NCCL_GRAPH_DUMP_FILE, where "
                              "NCCL_TOPO_DUMP_FILE gives the machine)");
}

static const struct {
    const char *root;
    void (*read)(const struct tutti_element *root, struct tutti_machine *machine);
} xml_formats[] = {
    {"system", tutti_import_nccl},
    {"topology", tutti_import_hwloc},
    {"graphs", refuse_algorithm},
    {"algo", refuse_algorithm},
};

/* The key is "msccl_type", or "sccl_type" from before the tools were renamed. */
static bool is_from_msccl_tools(const char *json)
{
    return !strstr(json, "\"tutti-") &&
           (strstr(json, "sccl_type\"") || strstr(json, "\"switches\""));
}

static bool is_from_amd_smi(const char *json)
{
    return *json == '[' && json[1 + strspn(json + 1, " \t\n")] == '{' && strstr(json, "\"bdf\"") &&
           strstr(json, "\"links\"");
}

/* Where the first root element of those formats opens, or NULL. */
static const char *find_root(const char *text)
{
    const char *first = NULL;
    for (size_t i = 0; i < TUTTI_LENGTH(xml_formats); i++) {
        const char *root = tutti_xml_find(text, xml_formats[i].root);
        first = root && (!first || root < first) ? root : first;
    }
    return first;
}

static bool is_xml(const char *text)
{
    return find_root(text) || !strncmp(text, "<?xml", strlen("<?xml"));
}

static enum tutti_status parse_xml(const char *text, size_t length, struct tutti_element **out,
                                   struct tutti_error *err)
{
    const char *root = find_root(text);
    if (!root || !tutti_xml_is_wrapped(text, root))
        return tutti_xml_parse(text, length, out, err);
    char *copy = strdup(text);
    if (!copy)
        return tutti_fail_memory(err, "reading XML");
    tutti_xml_unwrap(copy, copy + (root - text));
    enum tutti_status status = tutti_xml_parse(copy, strlen(copy), out, err);
    free(copy);
    return status;
}

/* These two return whether the text seemed to be in a format that we read. */
static bool read_xml(const char *text, size_t length, struct tutti_machine *machine)
{
    if (length > MOST_MACHINE_XML_BYTES) {
        tutti_wiring_refuse(&machine->wiring, "a machine's XML past the limit of %d MiB",
                            MOST_MACHINE_XML_BYTES >> 20);
        return true;
    }
    struct tutti_element *root;
    machine->wiring.status = parse_xml(text, length, &root, machine->wiring.err);
    if (!tutti_wiring_ok(&machine->wiring))
        return true;
    size_t i = 0;
    while (i < TUTTI_LENGTH(xml_formats) && !tutti_element_is(root, xml_formats[i].root))
        i++;
    if (i < TUTTI_LENGTH(xml_formats))
        xml_formats[i].read(root, machine);
    else
        tutti_wiring_refuse(&machine->wiring,
                            "line %d: <%s> is neither NCCL's <system> nor hwloc's <topology>",
                            root->line, root->strings);
    tutti_xml_destroy(root);
    return i < TUTTI_LENGTH(xml_formats);
}

static bool read_paste(const char *text, size_t length, struct tutti_machine *machine)
{
    if (length > TUTTI_PASTE_MAX_BYTES && tutti_import_nccl_log(text, length, machine))
        return true;
    struct tutti_paste paste;
    machine->wiring.status = tutti_paste_read(text, length, &paste, machine->wiring.err);
    if (paste.count == 0)
        tutti_wiring_refuse(&machine->wiring, "it is empty");
    bool is_known =
        !tutti_wiring_ok(&machine->wiring) || tutti_import_nvidia_smi(&paste, machine) ||
        tutti_import_amd_tables(&paste, machine) || tutti_import_nccl_log(text, length, machine);
    if (!is_known)
        tutti_wiring_refuse(
            &machine->wiring,
            "line %d: no topology starts here or below; expected a JSON object, the "
            "table of nvidia-smi topo -m, amd-smi topology or rocm-smi --showtopo, NCCL's or "
            "hwloc's XML, NCCL's log, Slurm's topology.conf, or the output of ibnetdiscover",
            paste.tokens[0].line);
    tutti_paste_destroy(&paste);
    return is_known;
}

struct name {
    char text[256];
};

static struct name name_of(const struct tutti_source_request *request)
{
    const char *slash = strrchr(request->origin, '/'), *stem = slash ? slash + 1 : request->origin;
    size_t length = strcspn(stem, ".");
    struct name name = {"machine"};
    if (length > 0 && length < 200 && strcmp(stem, tutti_file_origin("-")) != 0)
        snprintf(name.text, sizeof name.text, "%.*s", (int)length, stem);
    return name;
}

static struct tutti_machine begin_machine(struct tutti_source_request *request,
                                          struct tutti_error *err)
{
    request->is_imported = true;
    return tutti_machine_begin(name_of(request).text, request->nvlink, &request->figures, err);
}

static enum tutti_status end_machine(struct tutti_machine *machine,
                                     struct tutti_source_request *request,
                                     struct tutti_topology **out)
{
    request->knows_peer_access = tutti_machine_knows_peer_access(machine);
    return tutti_machine_end(machine, out);
}

static enum tutti_status name_origin(enum tutti_status status,
                                     const struct tutti_source_request *request,
                                     struct tutti_error *err)
{
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", request->origin);
    return status;
}

static enum tutti_status import_text(const char *text, size_t length,
                                     struct tutti_source_request *request, bool *seemed_known,
                                     struct tutti_topology **out, struct tutti_error *err)
{
    const char *start = text + strspn(text, " \t\n");
    if (*start == '{')
        return tutti_import_msccl_tools(text, length, &request->figures, out, err);
    if (!is_xml(start) && tutti_text_is_cluster(text))
        return tutti_cluster_import(text, length, name_of(request).text, request, out, err);
    struct tutti_machine machine = begin_machine(request, err);
    if (tutti_wiring_ok(&machine.wiring) && is_from_amd_smi(start))
        tutti_import_amd_json(text, length, &machine);
    else if (tutti_wiring_ok(&machine.wiring))
        *seemed_known = (is_xml(start) ? read_xml : read_paste)(text, length, &machine);
    return end_machine(&machine, request, out);
}

static enum tutti_status read_text(const char *text, size_t length,
                                   struct tutti_source_request *request,
                                   struct tutti_topology **out, struct tutti_error *err)
{
    bool is_own_json = text[strspn(text, " \t\n")] == '{' && !is_from_msccl_tools(text);
    bool seemed_known = !is_own_json;
    enum tutti_status status = is_own_json
                                   ? tutti_topology_parse(text, length, request->origin, out, err)
                                   : import_text(text, length, request, &seemed_known, out, err);
    bool is_blamed = status == TUTTI_ERR_INPUT && !strstr(text, "\"tutti-") &&
                     tutti_explain_other_tool(text, seemed_known, err);
    return is_own_json && !is_blamed ? status : name_origin(status, request, err);
}

enum tutti_status tutti_recognize(const char *text, size_t length,
                                  struct tutti_source_request *request, struct tutti_topology **out,
                                  struct tutti_error *err)
{
    const char *json = length <= TUTTI_PASTE_MAX_BYTES ? tutti_json_find(text) : NULL;
    bool is_wrapped = json && json != text + strspn(text, " \t\n") &&
                      (strstr(json, "\"tutti-topology\"") || strstr(json, "sccl_type\"") ||
                       is_from_amd_smi(json));
    if (!is_wrapped)
        return read_text(text, length, request, out, err);
    char *copy = strdup(text);
    if (!copy)
        return tutti_fail_memory(err, "reading JSON");
    tutti_json_unwrap(copy, copy + (json - text));
    enum tutti_status status = read_text(copy, strlen(copy), request, out, err);
    free(copy);
    return status;
}

enum tutti_status tutti_recognize_local(struct tutti_source_request *request,
                                        struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_machine machine = begin_machine(request, err);
    tutti_import_local(&machine);
    return name_origin(end_machine(&machine, request, out), request, err);
}
