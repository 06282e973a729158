support_dependencies = [dependency('jansson'), libm, threads, cc.find_library('dl', required: false)]

support_sources = files(
  'array.c',
  'cli/help.c',
  'cli/main.c',
  'cli/value.c',
  'counters.c',
  'expat.c',
  'file.c',
  'fraction.c',
  'json.c',
  'json_cursor.c',
  'json_keys.c',
  'json_tree.c',
  'parallel.c',
  'process.c',
  'progress.c',
  'standard_streams.c',
  'status.c',
  'text.c',
  'xml.c',
)

support = declare_dependency(
  link_with: static_library(
    'tutti-support',
    support_sources,
    include_directories: root_include,
    dependencies: support_dependencies,
  ),
  include_directories: root_include,
  dependencies: support_dependencies,
)

# Apart, so that only what reads tables needs libcsv.
table_dependencies = [support, cc.find_library('csv', has_headers: 'csv.h', kwargs: for_synth)]
table = declare_dependency(
  link_with: static_library('tutti-table', 'table.c', dependencies: table_dependencies),
  dependencies: table_dependencies,
)
