# Starting a job, and timing and checking calls in it: what the runtime's tools share.
trials = declare_dependency(
  link_with: static_library(
    'tutti-trials',
    'job/hardware.c',
    'job/job.c',
    'job/journal.c',
    'job/member.c',
    'perf/listed.c',
    'perf/pattern.c',
    'perf/trial.c',
    dependencies: runtime,
  ),
  dependencies: runtime,
)

tutti_perf = executable(
  'tutti-perf',
  'perf/main.c',
  'perf/report.c',
  dependencies: [trials, matrix],
  install: true,
)

subdir('bench/gpu')
subdir('emulator')
subdir('fit')
subdir('profile')

# bench/mpi/compare builds this with each MPI's own compiler. This shows it to the warnings.
if mpi.found()
  static_library('mpi-benchmark', 'bench/mpi/collectives.c', dependencies: mpi)
endif

executable('tutti-bench-choice', 'bench/choice/main.c', dependencies: trials)
executable('tutti-bench-spread', 'bench/spread/main.c', dependencies: [runtime, topologies])
tutti_bench_recovery = executable('tutti-bench-recovery', 'bench/recovery/main.c', dependencies: runtime)
executable(
  'tutti-bench-scaling',
  'bench/scaling/main.c',
  'bench/scaling/measure.c',
  'bench/scaling/planning.c',
  dependencies: [runtime, topologies],
)
executable('tutti-bench-first-call', 'bench/first_use/calls.c', dependencies: trials)
executable('tutti-bench-search', 'bench/first_use/search.c', dependencies: runtime)

tuner = declare_dependency(
  link_with: static_library(
    'tutti-tuner',
    'tune/conditions.c',
    'tune/forest.c',
    'tune/process.c',
    'tune/timings.c',
    'tune/runs.c',
    'tune/search.c',
    'tune/space.c',
    'tune/study.c',
    dependencies: trials,
  ),
  dependencies: trials,
)

nccl_space = configuration_data()
nccl_space.set_quoted('NCCL_SPACE', import('fs').read('tune/nccl-space.json').replace('\n', ' '))
configure_file(output: 'nccl_space.h', configuration: nccl_space)
install_data('tune/nccl-space.json', install_dir: data_dir)

tutti_tune = executable(
  'tutti-tune',
  'tune/main.c',
  'tune/nccl.c',
  'tune/runtime.c',
  'tune/table.c',
  dependencies: [tuner, topologies],
  install: true,
)

tutti_bench_tuner = executable('tutti-bench-tuner', 'bench/tuner/main.c', dependencies: tuner)
