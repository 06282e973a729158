runtime_sources += files(
  'named.c',
  'placement.c',
  'probe.c',
  'report.c',
  'wiring.c',
)
