/* How every socket begins: both ends prove that they hold a token, without sending it.
 *
 *   server: challenge (magic, nonce)
 *   client: response (nonce, hello, signature of all so far)
 *   server: signature of all so far
 *
 * The server speaks first, so a client that reaches some other service sends it nothing. All sizes
 * are fixed, so nothing is allocated for an unknown client. */
#ifndef TUTTI_RUNTIME_SOCKET_HANDSHAKE_H
#define TUTTI_RUNTIME_SOCKET_HANDSHAKE_H

#include "runtime/socket/paths.h"
#include "runtime/socket/socket.h"
#include "runtime/socket/token.h"

/* What the client says of itself. Each kind of listener reads the fields that it needs, and checks
 * them. */
struct tutti_hello {
    int32_t endpoint, endpoints, ranks;
    int32_t retrying;                 /* it has been told to ask again */
    struct tutti_addresses addresses; /* where the caller listens */
    struct tutti_address local;       /* where it would listen in a job on one host */
    int32_t padding;
    uint64_t network_space; /* 0 if it has no such address */
    uint64_t session;       /* at a bootstrap server, which of its sessions */
    int64_t timeout_ns;     /* how long it will wait */
};

struct tutti_transcript {
    uint64_t magic;
    struct tutti_token server_nonce;
    struct tutti_token client_nonce;
    struct tutti_hello hello;
    struct tutti_token client_signature;
    struct tutti_token server_signature;
};

struct tutti_handshake {
    int fd;
    bool serving;
    size_t done; /* bytes of the transcript that have passed */
    struct tutti_transcript transcript;
};

/* False with errno, and `fd` is then -1. */
bool tutti_handshake_dial(struct tutti_handshake *handshake, const struct tutti_address *from,
                          const struct tutti_address *to, const struct tutti_hello *hello);
/* Sends the challenge, or returns false. A client with another token will get `label` in place of
 * the server's signature, so it must be no secret. */
bool tutti_handshake_serve(struct tutti_handshake *handshake, int fd,
                           const struct tutti_token *label);

/* Call it whenever `fd` is readable. When it breaks, errno is
 * EPROTO if the peer is not one of us and EKEYREJECTED if it has another token. */
enum tutti_io tutti_handshake_advance(struct tutti_handshake *handshake,
                                      const struct tutti_token *token);

#endif
