runtime_sources += files(
  'failure.c',
  'history.c',
  'messages.c',
  'oversubscription.c',
  'plane.c',
  'sockets.c',
  'split.c',
  'stall.c',
  'survivors.c',
  'uneven.c',
)
