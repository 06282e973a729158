runtime_sources += files(
  'anonymous.c',
  'build_id.c',
  'disk.c',
  'recent.c',
  'result.c',
  'synthesis.c',
)
runtime_dependencies += declare_dependency(link_args: '-Wl,--build-id')
