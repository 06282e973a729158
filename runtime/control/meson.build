runtime_sources += files(
  'failover.c',
  'failure.c',
  'history.c',
  'links.c',
  'messages.c',
  'oversubscription.c',
  'plane.c',
  'sockets.c',
  'split.c',
  'stall.c',
  'survivors.c',
  'uneven.c',
)
