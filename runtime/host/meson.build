runtime_sources += files(
  'binding.c',
  'braid.c',
  'direct.c',
  'executor.c',
  'instruction.c',
  'lane.c',
  'launch.c',
  'script.c',
)

# clang takes minutes to instrument these loops for a fuzzer, and no reader reaches them.
fold_args = '-fsanitize=fuzzer-no-link' in get_option('c_args') ? ['-fno-sanitize=all'] : []
instruction_sets = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {'avx2': ['-mavx2', '-mf16c', '-mprfchw']}
endif
foreach name, flags : instruction_sets
  runtime_objects += static_library(
    'tutti-fold-' + name,
    'fold_@0@.c'.format(name),
    c_args: flags + fold_args,
    include_directories: root_include,
  ).extract_all_objects(recursive: false)
endforeach
