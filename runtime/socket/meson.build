runtime_sources += files(
  'address.c',
  'handshake.c',
  'interface.c',
  'listener.c',
  'paths.c',
  'route.c',
  'silence.c',
  'socket.c',
  'tie.c',
  'token.c',
)
