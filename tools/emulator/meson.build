tutti_emulate = executable(
  'tutti-emulate',
  'far_nics.c',
  'launch.c',
  'main.c',
  'shaper.c',
  'paths.c',
  dependencies: [runtime, topologies],
  install: true,
)
