subdir('conformance')

test_host = executable('test-host', 'test_host.c', dependencies: conformance)
foreach platform, suites : {'processes': ['thorough'], 'threads': ['tsan'], 'no-cross-memory': []}
  test('host-' + platform, test_host, args: platform, suite: ['runtime'] + suites, timeout: 600)
endforeach

foreach name, suites : {
  'huge': ['slow'],
  'interleaver': ['tsan'],
  'mapping': [],
  'reduce_copy': [],
  'requests': ['tsan'],
  'selection': ['tsan'],
  'shared_memory': [],
  'snapshot': ['tsan'],
  'spread': [],
  'store_choice': [],
  'synthesis': ['tsan'],
  'synthesis_cache': [],
}
  program = executable('test-' + name, 'test_' + name + '.c', dependencies: conformance)
  test(name, program, suite: ['runtime'] + suites, timeout: 600)
endforeach

same_bits = executable('same-bits', 'same_bits.c', dependencies: conformance)
test(
  'symmetry',
  python,
  args: files('test_symmetry.py'),
  env: python_tests_env,
  depends: [synth, tutti_perf, same_bits],
  suite: 'runtime',
  timeout: 300,
)

test_comm = executable(
  'test-comm',
  'test_comm.c',
  dependencies: conformance,
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc',
)
test('comm', test_comm, suite: 'runtime', timeout: 600)

test_ordering = executable('test-ordering', 'test_ordering.c', dependencies: conformance)
test('ordering', test_ordering, args: '100002', suite: ['runtime', 'tsan'], timeout: 900)

# These load the libraries into programs that no sanitizer has built.
test(
  'library',
  python,
  args: files('test_library.py'),
  env: python_tests_env,
  depends: [libtutti, synth],
  suite: ['runtime', 'slow'],
  timeout: 300,
)
if mpi.found()
  test(
    'mpi',
    python,
    args: files('frontends/mpi/test_mpi.py'),
    env: python_tests_env,
    depends: [libtutti_mpi, synth],
    suite: ['runtime', 'slow'],
    timeout: 600,
  )
  # The test builds these with each MPI's own compiler. This shows them to the warnings and linters.
  static_library('mpi-programs', 'frontends/mpi/client.c', 'frontends/mpi/families.c', 'frontends/mpi/requests.c', 'frontends/mpi/fast_clock.c', 'frontends/mpi/gpu_aware.c', 'frontends/mpi/mixed.c', dependencies: mpi)
  foreach library : ['system', 'openmpi5', 'mpich5']
    test(
      'mpi-compatibility-' + library,
      python,
      args: [files('frontends/mpi/test_compatibility.py'), library],
      env: python_tests_env,
      depends: [libtutti_mpi, synth],
      suite: ['runtime', 'slow'],
      timeout: 900,
    )
  endforeach
endif

subdir('cuda')
subdir('invariant')
subdir('kernels')
subdir('lower')
subdir('network')
subdir('wiring')
subdir('frontends/nccl')
subdir('frontends/python')
subdir('frontends/pytorch')
