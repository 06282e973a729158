/* Opens the TOPOLOGY of a command. */
#include "synth/session.h"

enum tutti_status tutti_session_open_topology(const struct tutti_invocation *call,
                                              const char *source, struct tutti_topology **out,
                                              struct tutti_error *err)
{
    const struct tutti_common_settings *settings = call->settings;
    TUTTI_TRY(tutti_topology_open(source, &settings->source, out, err));
    for (int note = (*out)->saved_note_count; note < (*out)->note_count; note++)
        tutti_cli_warn("%s", (*out)->notes[note]);
    return TUTTI_OK;
}
