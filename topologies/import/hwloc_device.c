#include "topologies/import/hwloc_device.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "support/array.h"
#include "topologies/hardware_names.h"
#include "topologies/words.h"

enum { CLASS_ETHERNET = 0x0200, CLASS_INFINIBAND = 0x0207 };
enum { V2_NETWORK = 2, V2_RDMA = 3, V3_NETWORK_BIT = 1 << 4, V3_RDMA_BIT = 1 << 5 };

bool tutti_hwloc_has_type(const struct tutti_element *element, const char *type)
{
    return tutti_element_is(element, "object") &&
           !strcmp(tutti_element_text(element, "type"), type);
}

/* "nvml3" is 3. TUTTI_NONE for any other name. */
static int number_after(const char *name, const char *prefix)
{
    int number = TUTTI_NONE;
    if (tutti_word_starts(name, prefix))
        tutti_word_to_int(name + strlen(prefix), 0, INT_MAX, &number);
    return number;
}

int tutti_hwloc_os_device_number(const struct tutti_element *element, const char *prefix)
{
    return tutti_hwloc_has_type(element, "OSDev")
               ? number_after(tutti_element_text(element, "name"), prefix)
               : TUTTI_NONE;
}

const char *tutti_hwloc_find_info(const struct tutti_element *element, const char *name)
{
    if (tutti_element_is(element, "info") && !strcmp(tutti_element_text(element, "name"), name))
        return tutti_element_text(element, "value");
    const char *value = "";
    for (const struct tutti_element *child = element->first_child; child && !*value;
         child = child->next)
        value = tutti_hwloc_find_info(child, name);
    return value;
}

static void note_os_device(int version, const struct tutti_element *os_device,
                           struct tutti_hwloc_device *device)
{
    const char *name = tutti_element_text(os_device, "name");
    /* NVML and ROCm SMI number GPUs as the vendors' tools do, and CUDA may not. */
    int managed = TUTTI_MAX(number_after(name, "nvml"), number_after(name, "rsmi"));
    int computing = TUTTI_MAX(number_after(name, "cuda"), number_after(name, "ze"));
    if (managed != TUTTI_NONE || (computing != TUTTI_NONE && device->index == TUTTI_NONE)) {
        device->gpu = TUTTI_EVIDENCE_DRIVER;
        device->index = TUTTI_MAX(managed, computing);
    }
    long type = strtol(tutti_element_text(os_device, "osdev_type"), NULL, 10);
    bool is_old = version < 3;
    if (is_old ? type == V2_RDMA : type & V3_RDMA_BIT) {
        device->nic = TUTTI_EVIDENCE_DRIVER;
        device->interface = name;
    } else if ((is_old ? type == V2_NETWORK : type & V3_NETWORK_BIT) && !device->interface) {
        device->nic = TUTTI_MAX(device->nic, TUTTI_EVIDENCE_WEAK);
        device->interface = name;
    }
}

struct tutti_hwloc_device tutti_hwloc_identify(int version, const struct tutti_element *pci)
{
    char *rest;
    long class = strtol(tutti_element_text(pci, "pci_type"), &rest, 16);
    long vendor = strtol(rest + strspn(rest, " ["), &rest, 16);
    long id = *rest == ':' ? strtol(rest + 1, NULL, 16) : 0;
    struct tutti_hwloc_device device = {
        .vendor = vendor, .model = tutti_gpu_model_of_id(vendor, id), .index = TUTTI_NONE};
    if (!device.model)
        device.model = tutti_gpu_model_of_name(vendor, tutti_hwloc_find_info(pci, "GPUModel"));
    enum tutti_pci_role role = tutti_pci_role_of(class, vendor, id);
    device.is_nvswitch =
        role == TUTTI_PCI_NVSWITCH || !strcmp(tutti_element_text(pci, "subtype"), "NVSwitch");
    if (role == TUTTI_PCI_GPU)
        device.gpu = TUTTI_EVIDENCE_PCI_CLASS;
    else if (role == TUTTI_PCI_MAYBE_GPU)
        device.gpu = TUTTI_EVIDENCE_WEAK;
    device.nic = class == CLASS_INFINIBAND ? TUTTI_EVIDENCE_PCI_CLASS
                 : class == CLASS_ETHERNET ? TUTTI_EVIDENCE_WEAK
                                           : TUTTI_EVIDENCE_NONE;
    TUTTI_EACH_CHILD (child, pci)
        if (tutti_hwloc_has_type(child, "OSDev"))
            note_os_device(version, child, &device);
    return device;
}

/* hwloc states a link's present rate, and an idle GPU's link falls back to generation 1 or 2. Such
 * rates are marked as doubtful. Those generations have 8b/10b coding, so their rates are powers of
 * two, except that through AMD SMI an x16 link comes out as 4.8. Other rates arrive rounded in
 * several ways, and are replaced by the nearest real PCIe rate. */
void tutti_hwloc_read_slot(double raw_gb_per_s, struct tutti_part *part)
{
    if (!(raw_gb_per_s > 0 && raw_gb_per_s < 1e4))
        return;
    const double third_generation_lane = 128.0 / 130, slowest_of_amd_smi = 2500.0 / 8 / 1024;
    double lanes = raw_gb_per_s / third_generation_lane;
    part->is_slot_doubtful = raw_gb_per_s < 0.9 ||
                             (raw_gb_per_s <= 8 && fabs(remainder(log2(raw_gb_per_s), 1)) < 1e-3) ||
                             fabs(remainder(log2(lanes / slowest_of_amd_smi), 1)) < 1e-3;
    if (!part->is_slot_doubtful)
        raw_gb_per_s = exp2(round(log2(lanes))) * third_generation_lane;
    part->slot_gb_per_s = tutti_pcie_gb_per_s(raw_gb_per_s);
}
