# Each subfolder adds to these three.
runtime_sources = files(
  'call.c',
  'clock.c',
  'comm/agent.c',
  'comm/algorithms.c',
  'comm/arguments.c',
  'comm/cache.c',
  'comm/collectives.c',
  'comm/comm.c',
  'comm/composed.c',
  'comm/composed_repeat.c',
  'comm/connect.c',
  'comm/create.c',
  'comm/difference.c',
  'comm/exchange.c',
  'comm/exchange_accept.c',
  'comm/exchange_matrix.c',
  'comm/failure.c',
  'comm/fingerprint.c',
  'comm/gpu.c',
  'comm/group.c',
  'comm/interface.c',
  'comm/launch.c',
  'comm/memory.c',
  'comm/planner.c',
  'comm/queue.c',
  'comm/request.c',
  'comm/scheduler.c',
  'comm/self_check.c',
  'comm/spans.c',
  'comm/waiting.c',
  'exchange/list.c',
  'exchange/list_call.c',
  'exchange/nics.c',
  'exchange/review.c',
  'exchange/spread.c',
  'exchange/spread_rounds.c',
  'exchange/stripes.c',
  'identity.c',
  'lower/blocks.c',
  'lower/draft.c',
  'lower/emit.c',
  'lower/flow.c',
  'lower/images.c',
  'lower/layout.c',
  'lower/lower.c',
  'lower/placement.c',
  'lower/sums.c',
  'lower/timetable.c',
  'nccl_conf.c',
  'operation.c',
  'select/ambiguity.c',
  'select/catalogue.c',
  'select/classics.c',
  'select/entry.c',
  'select/host_layout.c',
  'select/host_time.c',
  'select/invariant.c',
  'select/large_classics.c',
  'select/machine.c',
  'select/mapping.c',
  'select/roots.c',
  'select/selector.c',
  'select/snapshot.c',
  'select/synthesized.c',
  'select/tuning.c',
  'settings.c',
)
runtime_objects = []
runtime_dependencies = [ir, topologies, algorithms]

subdir('socket')
subdir('synthesis')
subdir('control')
subdir('bootstrap')
subdir('transport')
subdir('wiring')
subdir('host')
subdir('cuda')

# Tests and tools link this one, and so can reach what libtutti hides.
runtime_archive = static_library(
  'tutti-runtime',
  runtime_sources,
  objects: runtime_objects,
  dependencies: runtime_dependencies,
)
runtime = declare_dependency(link_with: runtime_archive, dependencies: runtime_dependencies)

libtutti_map = files('libtutti.map')
libtutti = shared_library(
  'tutti',
  link_whole: runtime_archive,
  dependencies: runtime_dependencies,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libtutti.map'],
  link_depends: libtutti_map,
  version: meson.project_version(),
  install: true,
)
install_headers('tutti.h')
import('pkgconfig').generate(
  libtutti,
  description: 'Collectives that follow synthesized algorithms',
)

subdir('public')
subdir('frontends/mpi')
subdir('frontends/nccl')
subdir('frontends/python')
