runtime_sources += files(
  'address.c',
  'handshake.c',
  'interface.c',
  'listener.c',
  'route.c',
  'socket.c',
  'token.c',
)
