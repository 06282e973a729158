test('claims', executable('test-claims', 'test_claims.c', dependencies: fixtures), suite: 'ir')

foreach name : ['algorithm', 'repeats', 'routes']
  test(
    name,
    executable('test-' + name, 'test_@0@.c'.format(name), dependencies: [algorithms, fixtures]),
    suite: 'ir',
    timeout: 300,
  )
endforeach
test(
  'who-checks',
  python,
  args: files('test_who_checks.py'),
  env: python_tests_env,
  depends: [synth, tutti_perf, libtutti],
  suite: 'ir',
  timeout: 300,
)
