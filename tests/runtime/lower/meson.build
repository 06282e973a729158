test(
  'lower',
  executable('test-lower', 'interpreter.c', 'test_lower.c', dependencies: [runtime, fixtures]),
  suite: 'runtime',
)
test(
  'large-classics',
  executable(
    'test-large-classics',
    'interpreter.c',
    'test_large_classics.c',
    dependencies: [runtime, fixtures],
  ),
  suite: 'runtime',
  timeout: 120,
)
