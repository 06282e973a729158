#include "topologies/hardware_names.h"

#include <string.h>
#include <strings.h>

#include "support/array.h"
#include "topologies/devices.h"

/* AMD's display chips with lower ids are servers' consoles, or built into CPUs. */
#define FIRST_AMD_COMPUTE_ID 0x6600

enum {
    CLASS_VGA = 0x0300,
    CLASS_3D = 0x0302,
    CLASS_OTHER_DISPLAY = 0x0380,
    CLASS_OTHER_BRIDGE = 0x0680,
    CLASS_ACCELERATOR = 0x1200,
};

uint64_t tutti_pci_address_parse(const char *text)
{
    uint64_t address = 0;
    int fields = 0;
    for (char *end; text && fields < 4; text = *end ? end + 1 : NULL, fields++) {
        address = address << 12 | strtoul(text, &end, 16);
        if (end == text || (*end && *end != ':' && *end != '.'))
            return TUTTI_NO_PCI_ADDRESS;
    }
    return fields >= 3 ? address : TUTTI_NO_PCI_ADDRESS;
}

enum tutti_pci_role tutti_pci_role_of(long class, long vendor, long id)
{
    if (vendor == TUTTI_VENDOR_NVIDIA && class == CLASS_OTHER_BRIDGE)
        return TUTTI_PCI_NVSWITCH;
    if ((vendor == TUTTI_VENDOR_NVIDIA && (class == CLASS_VGA || class == CLASS_3D)) ||
        (vendor == TUTTI_VENDOR_AMD &&
         (class == CLASS_OTHER_DISPLAY || class == CLASS_ACCELERATOR)))
        return TUTTI_PCI_GPU;
    return vendor == TUTTI_VENDOR_AMD && class == CLASS_VGA && id >= FIRST_AMD_COMPUTE_ID
               ? TUTTI_PCI_MAYBE_GPU
               : TUTTI_PCI_OTHER;
}

bool tutti_host_names_match(const char *a, const char *b)
{
    size_t length = TUTTI_MIN(strlen(a), strlen(b));
    return length && strncasecmp(a, b, length) == 0 && (!a[length] || a[length] == '.') &&
           (!b[length] || b[length] == '.');
}
