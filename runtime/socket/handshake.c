#include "runtime/socket/handshake.h"

#include <errno.h>

/* "tutti", and the version of everything on the wire. It also tells byte orders apart. */
#define MAGIC UINT64_C(0x0003006974747574)

#define CHALLENGE_END offsetof(struct tutti_transcript, client_nonce)
#define RESPONSE_SIGNED offsetof(struct tutti_transcript, client_signature)
#define RESPONSE_END offsetof(struct tutti_transcript, server_signature)

_Static_assert(sizeof(struct tutti_transcript) == 216, "the transcript is sent as it lies");

bool tutti_handshake_dial(struct tutti_handshake *handshake, const struct tutti_address *from,
                          const struct tutti_address *to, const struct tutti_hello *hello)
{
    *handshake =
        (struct tutti_handshake){.fd = tutti_socket_connect(from, to), .transcript.hello = *hello};
    return handshake->fd >= 0;
}

static enum tutti_io refuse(int code)
{
    errno = code;
    return TUTTI_IO_BROKEN;
}

static enum tutti_io read_until(struct tutti_handshake *handshake, size_t end)
{
    return tutti_socket_read(handshake->fd, &handshake->transcript, end, &handshake->done);
}

/* A new socket always has room for these few bytes. */
static enum tutti_io write_until(struct tutti_handshake *handshake, size_t end)
{
    enum tutti_io io =
        tutti_socket_write(handshake->fd, &handshake->transcript, end, &handshake->done);
    return io == TUTTI_IO_AGAIN ? refuse(ENOBUFS) : io;
}

bool tutti_handshake_serve(struct tutti_handshake *handshake, int fd,
                           const struct tutti_token *label)
{
    *handshake = (struct tutti_handshake){
        .fd = fd, .serving = true, .transcript = {.magic = MAGIC, .server_signature = *label}};
    return tutti_token_random(&handshake->transcript.server_nonce, NULL) == TUTTI_OK &&
           write_until(handshake, CHALLENGE_END) == TUTTI_IO_DONE;
}

static enum tutti_io advance_server(struct tutti_handshake *handshake,
                                    const struct tutti_token *token)
{
    struct tutti_transcript *text = &handshake->transcript;
    enum tutti_io io = read_until(handshake, RESPONSE_END);
    if (io != TUTTI_IO_DONE)
        return io;
    struct tutti_token expected = tutti_token_sign(token, text, RESPONSE_SIGNED);
    bool genuine = tutti_token_equal(&expected, &text->client_signature);
    /* A client with the wrong token gets the label. That lets it explain the refusal, and gives it
     * nothing to guess the token from. */
    if (genuine)
        text->server_signature = tutti_token_sign(token, text, RESPONSE_END);
    io = write_until(handshake, sizeof *text);
    return genuine ? io : refuse(EKEYREJECTED);
}

static enum tutti_io advance_client(struct tutti_handshake *handshake,
                                    const struct tutti_token *token)
{
    struct tutti_transcript *text = &handshake->transcript;
    enum tutti_io io = read_until(handshake, CHALLENGE_END);
    if (handshake->done >= sizeof text->magic && text->magic != MAGIC)
        return refuse(EPROTO);
    if (io == TUTTI_IO_DONE && handshake->done == CHALLENGE_END) {
        if (tutti_token_random(&text->client_nonce, NULL) != TUTTI_OK)
            return TUTTI_IO_BROKEN;
        text->client_signature = tutti_token_sign(token, text, RESPONSE_SIGNED);
        io = write_until(handshake, RESPONSE_END);
    }
    if (io == TUTTI_IO_DONE)
        io = read_until(handshake, sizeof *text);
    if (io != TUTTI_IO_DONE)
        return io;
    struct tutti_token expected = tutti_token_sign(token, text, RESPONSE_END);
    return tutti_token_equal(&expected, &text->server_signature) ? io : refuse(EKEYREJECTED);
}

enum tutti_io tutti_handshake_advance(struct tutti_handshake *handshake,
                                      const struct tutti_token *token)
{
    return handshake->serving ? advance_server(handshake, token) : advance_client(handshake, token);
}
