#include "topologies/import/other_tools.h"

#include <string.h>

#include "support/array.h"

#define ADVISE_OWN_FILE "describe the machine in a tutti-topology file"
#define ADVISE_NVIDIA "give the output of nvidia-smi topo -m"
#define ADVISE_AMD "give the output of amd-smi topology, or of rocm-smi --showtopo --shownodesbw"
#define ADVISE_HWLOC "give the file that lstopo machine.xml writes"
#define ADVISE_LOG                                                            \
    "run the job with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,GRAPH, or with " \
    "NCCL_TOPO_DUMP_FILE=topo.xml"
#define ADVISE_XML "synth import reads MSCCL's XML"

struct format {
    const char *marks[2]; /* the text has both; the second may be NULL */
    const char *what, *advice;
};

/* These resemble a format that we read, and so may get as far as its reader. */
static const struct format look_alikes[] = {
    {{"NPU0", "NPU1"}, "the output of Huawei's npu-smi", ADVISE_OWN_FILE},
    {{"HCCS", "Phy-ID"}, "the output of Huawei's npu-smi", ADVISE_OWN_FILE},
    {{"GPU 0/0"}, "the output of Intel's xpu-smi", ADVISE_OWN_FILE},
    {{"XPU0", "XPU1"}, "the output of Kunlunxin's xpu-smi", ADVISE_OWN_FILE},
    {{"MetaX"}, "the output of MetaX's mx-smi", ADVISE_OWN_FILE},
    {{"GPU0", " MX "}, "the output of MetaX's mx-smi", ADVISE_OWN_FILE},
    {{"GPU0", "MTLink"}, "the output of Moore Threads' mthreads-gmi", ADVISE_OWN_FILE},
    {{"MLU0", "MLU1"}, "the output of Cambricon's cnmon", ADVISE_OWN_FILE},
    {{"DCU[0]"}, "the output of Hygon's hy-smi", ADVISE_OWN_FILE},
    {{"HCU[0]"}, "the output of Hygon's hy-smi", ADVISE_OWN_FILE},
    {{"\"node_betas_list\""}, "a topology of TACCL", ADVISE_OWN_FILE},
    {{"\"node_invbws_list\""}, "a topology of TACCL", ADVISE_OWN_FILE},
    {{"\"gpus_per_node\"", "\"remote_invbw\""}, "a topology of TACCL", ADVISE_OWN_FILE},
    {{"\"intranode_sketch\""}, "a sketch of TACCL", ADVISE_OWN_FILE},
    {{"\"invbws\"", "sccl_type\""}, "an algorithm or a topology of TACCL", ADVISE_XML},
};

/* A report may hold several tools' output, so the more specific formats come first. */
static const struct format others[] = {
    {{"\"gpus\"", "\"threadblocks\""}, "an execution plan of MSCCL++", ADVISE_XML},
    {{"\"TopologyParams\""}, "an input of TE-CCL", ADVISE_OWN_FILE},
    {{"\"7-Flows\""}, "a schedule of TE-CCL", ADVISE_XML},
    {{"npus_count"}, "a network of ASTRA-sim or TACOS", ADVISE_OWN_FILE},
    {{"npus-count"}, "a network of ASTRA-sim", ADVISE_OWN_FILE},
    {{"topology:", "cluster_default:"},
     "a topology.yaml of Slurm",
     "give the output of scontrol show topology"},
    {{"Name=gpu", "File=/dev/"}, "a gres.conf of Slurm", ADVISE_HWLOC},
    {{"NodeName=", "Gres="}, "a node of Slurm", ADVISE_HWLOC},
    {{" - SW ", "( '"}, "the output of ibnetdiscover --ports", "leave that flag out"},
    {{"==(", "LinkUp)==>"}, "the output of iblinkinfo", "give that of ibnetdiscover"},
    {{"CA type:"}, "the output of ibstat", ADVISE_HWLOC},
    {{"hca_id:"}, "the output of ibv_devinfo", ADVISE_HWLOC},
    {{"HL-SMI"}, "the output of Intel Gaudi's hl-smi", ADVISE_OWN_FILE},
    {{"npu-smi"}, "the output of Huawei's npu-smi", ADVISE_OWN_FILE},
    {{"NEURON", "CONNECTED"}, "the output of AWS's neuron-ls", ADVISE_OWN_FILE},
    {{"LINK METRIC TABLE"}, "the output of amd-smi xgmi", ADVISE_AMD},
    {{"link_type_gpu_0"}, "the output of amd-smi topology --csv", "leave --csv out"},
    {{"\"numa_bandwidth\"", "\"gpu_0\""},
     "the JSON of an early amd-smi topology",
     "leave --json out"},
    {{"between DRM devices"}, "the output of rocm-smi --json or --csv", "leave that flag out"},
    {{"GPU models and configuration"},
     "a collect_env report with no topology table",
     ADVISE_NVIDIA},
    {{"CPU Core Affinity", "To GPU"}, "the output of dcgmi topo", ADVISE_NVIDIA},
    {{"P2P Connectivity Matrix"}, "the output of p2pBandwidthLatencyTest", ADVISE_NVIDIA},
    {{"nvbandwidth Version"}, "the output of nvbandwidth", ADVISE_NVIDIA},
    {{"algbw", "busbw"}, "the output of nccl-tests without NCCL's GRAPH lines", ADVISE_LOG},
    {{"NCCL INFO"}, "a log of NCCL without its GRAPH lines", ADVISE_LOG},
    {{"(UUID: GPU-", "Link 0:"}, "the output of nvidia-smi nvlink", ADVISE_NVIDIA},
    {{"(UUID: GPU-"}, "the output of nvidia-smi -L", ADVISE_NVIDIA " with it"},
    {{"NVSMI LOG"}, "the output of nvidia-smi -q", ADVISE_NVIDIA},
    {{"<nvidia_smi_log"}, "the output of nvidia-smi -q -x", ADVISE_NVIDIA},
    {{"NVIDIA-SMI", "Driver Version"}, "the summary of nvidia-smi", ADVISE_NVIDIA " with it"},
    {{"HSA Agents"}, "the output of rocminfo", ADVISE_AMD},
    {{"ROCm System Management"}, "an output of rocm-smi with no topology", ADVISE_AMD},
    {{"AMD-SMI"}, "the summary of amd-smi", ADVISE_AMD},
    {{"Machine (", "L#0"}, "the text of hwloc's lstopo", ADVISE_HWLOC},
    {{"[0000:00]-"}, "the output of lspci -t", ADVISE_HWLOC},
    {{"PCI bridge: "}, "the output of lspci", ADVISE_HWLOC},
    {{" controller: NVIDIA"}, "the output of lspci", ADVISE_HWLOC},
    {{"node distances:"}, "the output of numactl", ADVISE_HWLOC},
    {{"Architecture:", "CPU(s):"}, "the output of lscpu", ADVISE_HWLOC},
    {{"digraph ", "->"}, "a graph of Graphviz", ADVISE_OWN_FILE},
    {{"<graphml"}, "a graph in GraphML", ADVISE_OWN_FILE},
};

static const struct format *find_format(const char *text, const struct format *formats,
                                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(text, formats[i].marks[0]) &&
            (!formats[i].marks[1] || strstr(text, formats[i].marks[1])))
            return &formats[i];
    return NULL;
}

bool tutti_explain_other_tool(const char *text, bool seemed_known, struct tutti_error *err)
{
    const struct format *format = find_format(text, look_alikes, TUTTI_LENGTH(look_alikes));
    if (!format && !seemed_known)
        format = find_format(text, others, TUTTI_LENGTH(others));
    if (format)
        tutti_error_set(err, "this is %s, which Tutti does not read; %s", format->what,
                        format->advice);
    return format != NULL;
}
