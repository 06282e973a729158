test(
  'pattern',
  executable('test-pattern', 'test_pattern.c', dependencies: [trials, fixtures]),
  suite: 'tools',
)
test(
  'perf',
  python,
  args: files('test_perf.py'),
  env: python_tests_env,
  depends: [synth, tutti_perf],
  suite: 'tools',
  timeout: 120,
)
test(
  'regression',
  python,
  args: [files('../../tools/regression'), '--build', meson.project_build_root()],
  depends: [synth, tutti_perf],
  suite: ['tools', 'slow'],
  timeout: 900,
  verbose: true,
)
test(
  'regression-fails',
  python,
  args: files('test_regression.py'),
  env: python_tests_env,
  depends: [synth, tutti_perf],
  suite: ['tools', 'slow'],
  timeout: 120,
)
test(
  'fit',
  python,
  args: files('test_fit.py'),
  env: python_tests_env,
  depends: tutti_fit_model,
  suite: ['tools', 'slow'],
  timeout: 300,
)
test(
  'emulate',
  python,
  args: files('test_emulate.py'),
  env: python_tests_env,
  depends: [tutti_emulate, tutti_perf],
  suite: 'tools',
  timeout: 300,
)
test(
  'contention',
  executable('test-contention', 'test_contention.c', profile_searches, dependencies: fixtures),
  suite: 'tools',
)
test(
  'profile',
  python,
  args: files('test_profile.py'),
  env: python_tests_env,
  depends: [tutti_profile, tutti_perf, synth, emulated_driver],
  suite: 'tools',
  timeout: 240,
)

test(
  'tuner',
  executable('test-tuner', 'test_tuner.c', dependencies: [tuner, fixtures]),
  suite: 'tools',
  timeout: 300,
)

test(
  'tune',
  python,
  args: files('test_tune.py'),
  env: python_tests_env,
  depends: [tutti_tune, tutti_perf, tutti_bench_tuner],
  suite: ['tools', 'thorough'],
  timeout: 600,
)
