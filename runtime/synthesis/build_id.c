#include "runtime/synthesis/build_id.h"

#include <link.h>
#include <stdbool.h>

#include "support/random.h"

static size_t padded(size_t bytes, size_t alignment)
{
    return alignment > 1 ? (bytes + alignment - 1) / alignment * alignment : bytes;
}

static uint64_t hash_notes(uint64_t hash, const unsigned char *notes, const ElfW(Phdr) * segment)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t start = padded(at + sizeof *note + note->n_namesz, segment->p_align);
        for (size_t i = 0; note->n_type == NT_GNU_BUILD_ID && i < note->n_descsz; i++)
            hash = tutti_hash_add(hash, notes[start + i]);
        at = padded(start + note->n_descsz, segment->p_align);
    }
    return hash;
}

static int hash_if_own(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    const ElfW(Phdr) *end = object->dlpi_phdr + object->dlpi_phnum;
    uintptr_t own = (uintptr_t)hash_if_own - object->dlpi_addr;
    bool is_own = false;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < end; segment++)
        is_own |= segment->p_type == PT_LOAD && own - segment->p_vaddr < segment->p_memsz;
    uint64_t *hash = context;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; is_own && segment < end; segment++)
        if (segment->p_type == PT_NOTE)
            *hash = hash_notes(*hash, (const unsigned char *)(object->dlpi_addr + segment->p_vaddr),
                               segment);
    return is_own;
}

uint64_t tutti_build_id(void)
{
    uint64_t hash = tutti_hash_text(0, TUTTI_VERSION);
    dl_iterate_phdr(hash_if_own, &hash);
    return hash;
}
