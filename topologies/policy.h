/* The defaults and tuned thresholds of topologies/, each with its reason. Bandwidths are GB/s in
 * one direction. Figures for known models of GPU and CPU are in devices.c. */
#ifndef TUTTI_TOPOLOGIES_POLICY_H
#define TUTTI_TOPOLOGIES_POLICY_H

/* What is assumed where neither the source nor the model of a device says. A note reports each use,
 * and --assume overrides it. They describe a typical host with A100s. */
#define TUTTI_DEFAULT_PCIE_GB_PER_S 25    /* what PCIe 4.0 x16 delivers */
#define TUTTI_DEFAULT_NVLINK_GB_PER_S 25  /* one link, from V100 to H100 */
#define TUTTI_DEFAULT_NVLINK_COUNT 12     /* from an A100 to the NVSwitches */
#define TUTTI_DEFAULT_XGMI_GB_PER_S 50    /* one link of the MI200 series */
#define TUTTI_DEFAULT_NIC_GB_PER_S 25     /* 200 Gb/s */
#define TUTTI_DEFAULT_MEMORY_GB_PER_S 100 /* from a CPU to its memory */
#define TUTTI_DEFAULT_CORE_GB_PER_S 10    /* what one core copies through shared memory */
/* For generators and the files of msccl-tools, which count in NVLinks. */
#define TUTTI_DEFAULT_LINK_GB_PER_S 25
/* Traffic between two CPUs of unknown model gets half the PCIe bandwidth, but at least this, which
 * is what PCIe 3.0 x16 delivers. */
#define TUTTI_MIN_SOCKET_GB_PER_S 12.5
/* For --network oversubscribed without a ratio: the smallest whole ratio that has an effect. */
#define TUTTI_DEFAULT_OVERSUBSCRIPTION 2

/* A NIC this many times slower than the host's fastest is taken for a management port, and is left
 * off the network. */
#define TUTTI_MANAGEMENT_NIC_RATIO 4
/* Up to this many NICs in a job, each probes all the others. Beyond it that would overflow the
 * kernel's table of neighbours, so a NIC probes those of the hosts this near in the job's order,
 * which still works past a host that has lost one, and its subnet if that is as small as a cable's.
 */
#define TUTTI_PROBE_ALL_NICS 64
#define TUTTI_PROBE_NEAR_HOSTS 2
#define TUTTI_PROBE_SMALL_SUBNET 8
/* Up to this many ranks, each gets a staging buffer of its own. Routes grow with the square of the
 * buffers, so on a larger machine the GPUs of one CPU share a buffer. */
#define TUTTI_MAX_STAGING_BUFFERS 32
/* Finding the switches that a job's traffic crosses may look at this many cables, which takes a
 * tenth of a second. Past that, all switches are kept. */
#define TUTTI_MAX_PRUNING_EFFORT 50000000

/* A pasted table has ended if more words than this follow a row. That leaves room for the affinity
 * columns and for a log's prefix on each line. */
#define TUTTI_MAX_WORDS_BETWEEN_ROWS 40
/* The title of one of AMD's tables is looked for this many words before its header. */
#define TUTTI_MAX_TITLE_WORDS 24
/* The name of a GPU is looked for in this many words, which is more than any product's has. */
#define TUTTI_MAX_GPU_NAME_WORDS 8
/* Looking up a name is slow, so names past this many are ignored. No real report comes close. */
#define TUTTI_MAX_GPU_NAMES 20000

#endif
