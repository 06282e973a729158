stand_in_nvml = shared_library('nvidia-ml', 'nvml.c', soversion: '1', include_directories: root_include)
# tools/check-gpu runs it on real GPUs.
compare_wiring = executable('compare-wiring', 'compare.c', dependencies: topologies)

test('discover-survey', executable('test-survey', 'test_survey.c', dependencies: fixtures))
test(
  'discover-local',
  python,
  args: files('test_local.py'),
  env: python_tests_env,
  depends: [synth, stand_in_nvml, compare_wiring],
  timeout: 300,
)
