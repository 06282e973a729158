runtime_sources += files(
  'crowding.c',
  'failure.c',
  'history.c',
  'launcher.c',
  'link.c',
  'meet.c',
  'messages.c',
  'plane.c',
  'rendezvous_join.c',
  'rendezvous_serve.c',
  'stall.c',
)
