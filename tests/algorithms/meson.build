test(
  'classics',
  executable('test-classics', 'test_classics.c', dependencies: [algorithms, fixtures]),
  suite: 'algorithms',
  timeout: 300,
)

test(
  'allocation',
  executable('test-allocation', 'test_allocation.c', dependencies: [algorithms, fixtures, failing_allocations]),
  suite: 'algorithms',
  timeout: 300,
)

test(
  'trees',
  executable('test-trees', 'test_trees.c', dependencies: [encoders, fixtures]),
  suite: 'algorithms',
  timeout: 300,
)

# It links no solver, as libtutti would not.
test(
  'search',
  executable('test-search', 'test_search.c', dependencies: [algorithms, fixtures]),
  suite: 'algorithms',
  timeout: 300,
)

test(
  'quick',
  executable('test-quick', 'test_quick.c', dependencies: [algorithms, fixtures, failing_allocations]),
  suite: 'algorithms',
  timeout: 300,
)

test(
  'quotient',
  executable('test-quotient', 'test_quotient.c', dependencies: [algorithms, fixtures, failing_allocations]),
  suite: 'algorithms',
  timeout: 300,
)
