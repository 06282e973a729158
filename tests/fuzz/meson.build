# A target has a row here, and its seeds and kept findings under cases/NAME. Its source defines
# LLVMFuzzerTestOneInput(). tools/fuzz links libFuzzer; every other build replays the cases.
fuzz_targets = {
  'topology': [['topology.c', 'round_trip.c'], topologies],
  'paste': [['topology.c', 'round_trip.c'], topologies],
  'amd-smi-json': [['topology.c', 'round_trip.c'], topologies],
  'nccl': [['topology.c', 'round_trip.c'], topologies],
  'nccl-log': [['topology.c', 'round_trip.c'], topologies],
  'hwloc': [['topology.c', 'round_trip.c'], topologies],
  'msccl-tools': [['topology.c', 'round_trip.c'], topologies],
  'survey': [['survey.c'], topologies],
  'slurm': [['cluster.c', 'round_trip.c'], topologies],
  'ibnetdiscover': [['cluster.c', 'round_trip.c'], topologies],
  'flags': [['flags.c'], topologies],
  'algorithm': [['algorithm.c', 'exports.c'], synth_parts],
  'matrix': [['matrix.c'], matrix],
  'collective': [['collective.c'], algorithms],
  'symmetry': [['symmetry.c'], ir],
  'certificate': [['certificate.c'], encoders],
  'msccl': [['imports.c', 'exports.c'], synth_parts],
  'nccl-graph': [['imports.c', 'exports.c'], synth_parts],
  'results': [['results.c'], synth_parts],
  'trace': [['workload.c'], synth_parts],
  'workload-log': [['workload.c'], synth_parts],
  'tuning': [['tuning.c'], runtime],
  'index': [['index.c'], algorithms],
  'wire': [['wire.c'], runtime],
  'synthesis-result': [['synthesis_result.c'], runtime],
  'socket-map': [['socket_map.c'], runtime],
  'nccl-conf': [['nccl_conf.c'], runtime],
  'tune': [['tune.c'], tuner],
  'journal': [['journal.c'], trials],
}

is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_harness = static_library(
  'fuzz-harness',
  is_fuzzing ? ['fuzz.c'] : ['fuzz.c', 'replay.c'],
  include_directories: root_include,
)

foreach name, target : fuzz_targets
  program = executable(
    'fuzz-' + name,
    target[0],
    dependencies: target[1],
    link_whole: fuzz_harness,
    link_args: is_fuzzing ? ['-fsanitize=fuzzer'] : [],
  )
  if not is_fuzzing
    test('fuzz-' + name, program, args: meson.current_source_dir() / 'cases' / name, timeout: 300)
  endif
endforeach
