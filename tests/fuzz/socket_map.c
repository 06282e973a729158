/* A socket map, read and searched as the TCP transport does. */
#include "runtime/transport/tcp/map.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tutti_error err = {""};
    struct tutti_socket_map map = {0};
    if (fuzz_accepted(tutti_socket_map_read(fuzz_input_file(data, size), &map, &err), &err))
        for (size_t i = 0; i < map.count; i++)
            fuzz_expect(tutti_socket_map_find(&map, map.entries[i].key), "an entry is lost");
    tutti_socket_map_release(&map);
    return 0;
}
