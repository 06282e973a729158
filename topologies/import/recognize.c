#include "topologies/import/recognize.h"

#include <stdio.h>
#include <string.h>

#include "ir/json.h"
#include "ir/support/array.h"
#include "ir/support/file.h"
#include "topologies/import/importers.h"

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

static bool is_xml(const char *text)
{
    for (size_t i = 0; i < TUTTI_LENGTH(xml_formats); i++)
        if (tutti_xml_find(text, xml_formats[i].root))
            return true;
    return !strncmp(text, "<?xml", strlen("<?xml"));
}

static void read_xml(const char *text, size_t length, struct tutti_machine *machine)
{
    if (length > MOST_MACHINE_XML_BYTES) {
        tutti_wiring_refuse(&machine->wiring, "a machine's XML past the limit of %d MiB",
                            MOST_MACHINE_XML_BYTES >> 20);
        return;
    }
    struct tutti_element *root;
    machine->wiring.status = tutti_xml_parse(text, length, &root, machine->wiring.err);
    if (!tutti_wiring_ok(&machine->wiring))
        return;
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
}

static void read_paste(const char *text, size_t length, struct tutti_machine *machine)
{
    struct tutti_paste paste;
    machine->wiring.status = tutti_paste_read(text, length, &paste, machine->wiring.err);
    if (paste.count == 0)
        tutti_wiring_refuse(&machine->wiring, "it is empty");
    if (tutti_wiring_ok(&machine->wiring) && !tutti_import_nvidia_smi(&paste, machine) &&
        !tutti_import_rocm_smi(&paste, machine))
        tutti_wiring_refuse(
            &machine->wiring,
            "line %d: no topology starts here or below; expected a JSON object, the "
            "table of nvidia-smi topo -m or rocm-smi --showtopo, or NCCL's or "
            "hwloc's XML",
            paste.tokens[0].line);
    tutti_paste_destroy(&paste);
}

static struct tutti_machine begin_machine(struct tutti_source_request *request,
                                          struct tutti_error *err)
{
    const char *slash = strrchr(request->origin, '/'), *stem = slash ? slash + 1 : request->origin;
    size_t length = strcspn(stem, ".");
    char name[256] = "machine";
    if (length > 0 && length < 200 && strcmp(stem, tutti_file_origin("-")) != 0)
        snprintf(name, sizeof name, "%.*s", (int)length, stem);
    request->is_imported = true;
    return tutti_machine_begin(name, request->nvlink, &request->figures, err);
}

static enum tutti_status name_origin(enum tutti_status status,
                                     const struct tutti_source_request *request,
                                     struct tutti_error *err)
{
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", request->origin);
    return status;
}

enum tutti_status tutti_recognize(const char *text, size_t length,
                                  struct tutti_source_request *request, struct tutti_topology **out,
                                  struct tutti_error *err)
{
    const char *start = text + strspn(text, " \t\n");
    if (*start == '{' && !is_from_msccl_tools(start))
        return tutti_topology_parse(text, length, request->origin, out, err);
    if (*start == '{')
        return name_origin(tutti_import_msccl_tools(text, length, &request->figures, out, err),
                           request, err);

    struct tutti_machine machine = begin_machine(request, err);
    if (tutti_wiring_ok(&machine.wiring))
        (is_xml(start) ? read_xml : read_paste)(text, length, &machine);
    return name_origin(tutti_machine_end(&machine, out), request, err);
}

enum tutti_status tutti_recognize_local(struct tutti_source_request *request,
                                        struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_machine machine = begin_machine(request, err);
    tutti_import_local(&machine);
    return name_origin(tutti_machine_end(&machine, out), request, err);
}
