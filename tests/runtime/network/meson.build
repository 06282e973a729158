network_tests = declare_dependency(
  link_with: static_library('network-tests', 'bare.c', 'drill.c', dependencies: conformance),
  dependencies: conformance,
)

foreach name : ['socket', 'control', 'guest', 'soak']
  program = executable('test-' + name, 'test_@0@.c'.format(name), dependencies: network_tests)
  test(name, program, suite: name == 'soak' ? ['network', 'slow'] : 'network', timeout: 600)
endforeach

test_transports = executable('test-transports', 'test_transports.c', dependencies: conformance)
foreach platform : ['tcp', 'mixed']
  test('conformance-' + platform, test_transports, args: platform, suite: 'network', timeout: 600)
endforeach

test_faults = executable('test-faults', 'test_faults.c', dependencies: network_tests)
foreach transport : ['shm', 'tcp']
  test('faults-' + transport, test_faults, args: transport, suite: 'network', timeout: 600)
endforeach

foreach name : ['launch', 'mpirun']
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_tests_env,
    depends: [tutti_perf, libtutti, synth],
    suite: ['network', 'slow'],
    timeout: 600,
  )
endforeach

# Only the first of these also runs under the sanitizers.
foreach name, cases : {
  'silent-link': ['SilentLink'],
  'links': ['Routes', 'DeadLinks'],
  'live-links': ['LiveLinks'],
}
  test(
    name,
    python,
    args: [files('test_links.py'), cases],
    env: python_tests_env,
    depends: [tutti_bench_recovery, synth],
    suite: name == 'silent-link' ? 'network' : ['network', 'slow'],
    timeout: 600,
  )
endforeach

test('stripes', python, args: files('test_stripes.py'), env: python_tests_env, depends: tutti_perf,
     suite: 'network', timeout: 300)

# The test builds it with each MPI. This shows it to the warnings and linters.
if mpi.found()
  static_library('beside-mpi', 'beside_mpi.c', include_directories: root_include, dependencies: mpi)
endif

if verbs.found()
  test_verbs = executable('test-verbs', 'test_verbs.c', dependencies: [network_tests, verbs])
  test_nics = executable('test-nics', 'test_nics.c', dependencies: [network_tests, verbs])
  test('nics', test_nics, suite: 'network')
  test(
    'softroce',
    find_program('softroce.sh'),
    args: [test_transports, test_verbs, test_cuda_conformance, emulated_driver_dir],
    depends: emulated_driver,
    suite: 'softroce',
    timeout: 900,
    priority: 10,
  )
endif
