commands = []
foreach name, program : documented
  commands += program
endforeach

stable_client = executable('client', 'client.c', dependencies: [tutti_dep, threads])
test(
  'stable',
  python,
  args: files('test_stable.py'),
  env: python_tests_env,
  depends: [stable_client, libtutti_nccl, commands] + (mpi.found() ? [libtutti_mpi] : []),
  suite: ['stable', 'slow'],
  timeout: 300,
)
test(
  'stable-traffic',
  python,
  args: files('test_traffic.py'),
  env: python_tests_env,
  depends: commands,
  suite: ['stable', 'slow'],
  timeout: 300,
)
