/* Compiles only if topologies/discover/nvml.h agrees with NVIDIA's nvml.h: in each constant, in the
 * fields that we use, and in the number, size and kind of each function's parameters. */
#include <cstddef>
#include <type_traits>

#include <nvml.h>

#include "topologies/discover/nvml.h"

/* Our `void *` stands for a handle, which points to a type that is never defined. */
template <typename Ours, typename Theirs> constexpr bool pass_alike()
{
    if constexpr (std::is_same_v<Ours, void *>)
        return std::is_same_v<Theirs, nvmlDevice_t>;
    else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
        return pass_alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
    else
        return sizeof(Ours) == sizeof(Theirs) && std::is_class_v<Ours> == std::is_class_v<Theirs>;
}

template <typename... Ours, typename... Theirs>
constexpr bool agree(int (*)(Ours...), nvmlReturn_t (*)(Theirs...))
{
    return (pass_alike<Ours, Theirs>() && ...);
}

#define CHECK_CALL(name, parameters) \
    static_assert(agree(decltype(tutti_nvml::name){}, decltype(&name){}), #name);
#define CHECK_CONSTANT(name, value) static_assert((name) == (value), #name);

TUTTI_NVML_CALLS(CHECK_CALL)
TUTTI_NVML_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FIELD(ours, our_field, theirs, their_field)                         \
    static_assert(sizeof(ours) == sizeof(theirs) &&                               \
                      offsetof(ours, our_field) == offsetof(theirs, their_field), \
                  #their_field)

CHECK_FIELD(tutti_nvml_pci, domain, nvmlPciInfo_t, domain);
CHECK_FIELD(tutti_nvml_pci, bus, nvmlPciInfo_t, bus);
CHECK_FIELD(tutti_nvml_pci, device, nvmlPciInfo_t, device);
CHECK_FIELD(tutti_nvml_pci, bus_id, nvmlPciInfo_t, busId);
CHECK_FIELD(tutti_nvml_field, field, nvmlFieldValue_t, fieldId);
CHECK_FIELD(tutti_nvml_field, scope, nvmlFieldValue_t, scopeId);
CHECK_FIELD(tutti_nvml_field, result, nvmlFieldValue_t, nvmlReturn);
CHECK_FIELD(tutti_nvml_field, value, nvmlFieldValue_t, value.uiVal);
